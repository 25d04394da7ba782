"""Memories: short statements that a person entered or that were drawn from conversations."""

import hashlib
from typing import Literal

from engram.core.text import fold
from engram.memory import index
from engram.memory.chunking import split
from engram.store.database import Store

type Origin = Literal["person", "rules", "model"]

TYPES = ("fact", "decision", "preference", "pattern", "solution", "convention")


def digest(*parts: object) -> int:
    """A hash that fits an SQLite integer."""
    joined = "\0".join(map(str, parts)).encode(errors="replace")
    return int.from_bytes(hashlib.blake2b(joined, digest_size=8).digest(), signed=True)


def wording(text: str) -> int:
    """The same for two texts that differ only in case, accents, spacing or a final stop."""
    return digest(*fold(text).rstrip(". \n").split())


def add_memory(
    store: Store,
    project_id: int,
    text: str,
    *,
    type: str,
    origin: Origin,
    at: int,
    importance: float = 0.5,
    pinned: bool = False,
) -> int:
    """Store and index a memory, whose text is already redacted. Its public id is `m` and the number returned."""
    with store.writing():
        number = store.execute(
            "INSERT INTO memories (project_id, type, text, importance, origin, pinned, at, confirmed_at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (project_id, type, text, importance, origin, pinned, at, at),
        )
        index.put(store, project_id, "memory", f"m{number}", at, [index.Piece(piece) for piece in split(text)])
    return number


def was_forgotten(store: Store, project_id: int, *texts: str) -> bool:
    """Whether one of the texts was a memory, or the quote of one, that its owner told Engram to forget."""
    sql = "SELECT 1 FROM forgotten WHERE project_id = ? AND digest = ?"
    return any(store.value(sql, (project_id, wording(text))) for text in texts)
