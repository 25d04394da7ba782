"""The file in the cache from which an engine starts: its dump, and then the rows that the graph was made from.

The dump comes first so that the engine can load the file itself, and ignore the rest.
"""

import mmap
import os
import struct
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

from engram.core.settings import cache_folder, private_folder
from engram.core.version import __version__
from engram.store.database import Store
from engram.store.files import replacing
from engram.store.projects import Project

type Bytes = bytes | memoryview

# The lengths of the first three parts, the checksum of the dump, and that of the others.
_FOOTER = struct.Struct("<QQQII")


class Snapshot(NamedTuple):
    dump: Bytes
    row_cache: Bytes
    # The values of `Derivation.shared`.
    shared: Bytes
    # Of the spec that made it.
    format: str


class SnapshotFile(NamedTuple):
    """Its dump has not been checked, since that is most of it and not every reader needs it."""

    path: Path
    status: os.stat_result
    content: Snapshot
    dump_checksum: int

    def has_sound_dump(self) -> bool:
        return _checksum(self.content.dump) == self.dump_checksum

    def is_replaced(self) -> bool:
        try:
            return not os.path.samestat(self.status, self.path.stat())
        except OSError:
            return True


def snapshot_folder(store: Store) -> Path:
    return cache_folder() / "graphs" / store.id


def snapshot_path(store: Store, project: Project) -> Path:
    return snapshot_folder(store) / f"{project.id}.snapshot"


def read_snapshot(path: Path) -> SnapshotFile | None:
    """None if it is missing, damaged, or made by another version."""
    try:
        with path.open("rb") as file:
            status = os.fstat(file.fileno())
            rest = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        *lengths, dump_checksum, checksum = _FOOTER.unpack(rest[-_FOOTER.size :])
    except (OSError, ValueError, struct.error):
        return None
    parts = []
    for length in (*lengths, -_FOOTER.size):
        parts.append(rest[:length])
        rest = rest[length:]
    if checksum != _checksum(*parts[1:]):
        return None
    return SnapshotFile(path, status, Snapshot(parts[0], parts[1], parts[2], str(parts[3], "utf-8")), dump_checksum)


def write_snapshot(path: Path, snapshot: Snapshot) -> None:
    """Replace the file in one step."""
    parts = [*snapshot[:3], snapshot.format.encode()]
    private_folder(path.parent)
    with replacing(path) as file:
        file.writelines([*parts, _FOOTER.pack(*map(len, parts[:3]), _checksum(parts[0]), _checksum(*parts[1:]))])


def discard_snapshots(store: Store, project: Project) -> None:
    """For either kind of engine, with the half-written copies that earlier releases left when they were killed."""
    for file in snapshot_folder(store).glob(f"**/{project.id}.*"):
        file.unlink(missing_ok=True)


def _checksum(*parts: Bytes) -> int:
    # The row cache's encoding belongs to one version of Engram and of Python.
    checksum = zlib.crc32(f"{__version__} {sys.version_info[:2]} {[len(part) for part in parts]}".encode())
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum
