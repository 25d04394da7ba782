"""A dry run is a real run on a copy of the store, which the system deletes however the process ends."""

import sqlite3

from engram.store import schema
from engram.store.database import Store

_ONLY_MEMORIES = """
    CREATE TRIGGER not_embedded BEFORE INSERT ON unembedded
    WHEN (SELECT kind FROM chunks WHERE id = new.chunk_id) != 'memory' BEGIN SELECT RAISE(IGNORE); END"""


class Rehearsal(Store):
    def __init__(self, real: Store) -> None:
        super().__init__(real.path)
        self._real = real

    def exists(self) -> bool:
        return True

    def _open(self) -> sqlite3.Connection:
        # With no name, SQLite makes a private file and unlinks it at once.
        copy = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        if self._real.exists():
            self._real.connection.backup(copy)
        else:
            schema.migrate(copy, self.path)
        copy.execute("PRAGMA foreign_keys = ON")
        # The vectors of exchanges are the slow part of a run, and change none of its counts.
        copy.execute("DELETE FROM unembedded")
        copy.execute(_ONLY_MEMORIES)
        return copy
