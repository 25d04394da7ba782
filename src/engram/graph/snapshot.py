"""A project's graph and ledger in one cache file, so that a command need not project them again."""

import struct
import sys
import tempfile
import zlib
from pathlib import Path
from typing import NamedTuple

from engram.core.settings import cache_folder, private_folder
from engram.store.database import Store
from engram.store.projects import Project

# The checksum of what follows, then the length of the engine's dump.
_HEADER = struct.Struct("<IQ")


class Snapshot(NamedTuple):
    dump: bytes | memoryview
    ledger: bytes | memoryview


def snapshot_path(store: Store, project: Project) -> Path:
    return cache_folder() / "graphs" / store.id / f"{project.id}.snapshot"


def read_snapshot(path: Path, graph_format: str) -> Snapshot | None:
    """None if it is missing, damaged, or made by other code. The engine never sees a damaged dump."""
    try:
        content = memoryview(path.read_bytes())
        checksum, dump_length = _HEADER.unpack_from(content)
    except (OSError, struct.error):
        return None
    body = content[_HEADER.size :]
    snapshot = Snapshot(body[:dump_length], body[dump_length:])
    return snapshot if checksum == _checksum(snapshot, graph_format) else None


def write_snapshot(path: Path, graph_format: str, snapshot: Snapshot) -> None:
    """Replace the file in one step."""
    with tempfile.TemporaryDirectory(dir=private_folder(path.parent)) as aside:
        fresh = Path(aside) / path.name
        fresh.touch(mode=0o600)
        with fresh.open("wb") as file:
            file.writelines([_HEADER.pack(_checksum(snapshot, graph_format), len(snapshot.dump)), *snapshot])
        fresh.replace(path)


def _checksum(snapshot: Snapshot, graph_format: str) -> int:
    # The ledger's encoding belongs to one version of Python.
    seed = zlib.crc32(f"{graph_format} {sys.version_info[:2]} {len(snapshot.dump)}".encode())
    return zlib.crc32(snapshot.ledger, zlib.crc32(snapshot.dump, seed))
