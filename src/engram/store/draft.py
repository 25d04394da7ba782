"""Lets another process do a step's writing in memory, for the one process that writes the store to copy in."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from engram.store.database import Store, connect

_DEFINITIONS = """
SELECT sql FROM store.sqlite_schema WHERE tbl_name = ? AND type IN ('table', 'index') AND sql NOT NULL
ORDER BY type DESC"""


class Draft(NamedTuple):
    # A SQLite database with only the tables that were filled.
    database: bytes
    # Those that the writer marked as changed.
    topics: list[str]


class DraftStore(Store):
    """Reads the store. Some tables are replaced by empty ones in memory, and only those can be written."""

    def __init__(self, path: Path, tables: Sequence[str]) -> None:
        super().__init__(path)
        self._tables = tables
        self._topics: list[str] = []

    def mark_changed(self, project_id: int, *topics: str, repository_id: int | None = None) -> None:
        self._topics += topics

    def draft(self) -> Draft:
        return Draft(self.connection.serialize(), self._topics)

    def _open(self) -> sqlite3.Connection:
        # SQLite looks for a table in the main database first.
        connection = connect(":memory:")
        connection.execute("ATTACH ? AS store", (f"{self.path.as_uri()}?mode=ro",))
        connection.execute("PRAGMA store.cache_size = -65536")
        for table in self._tables:
            for (definition,) in connection.execute(_DEFINITIONS, (table,)).fetchall():
                connection.execute(definition)
        return connection


def is_empty_for(store: Store, tables: Sequence[str], repository_id: int) -> bool:
    """A table without that column belongs to one with it."""
    sql = "SELECT 1 FROM pragma_table_info(?) WHERE name = 'repository_id'"
    return not any(
        store.value(f"SELECT 1 FROM {table} WHERE repository_id = ? LIMIT 1", (repository_id,))
        for table in tables
        if store.value(sql, (table,))
    )


@contextmanager
def attached(store: Store, draft: Draft) -> Iterator[None]:
    """For `copy_in`. SQLite attaches and detaches only outside a transaction."""
    store.execute("ATTACH ':memory:' AS draft")
    try:
        store.connection.deserialize(draft.database, name="draft")
        yield
    finally:
        store.execute("DETACH draft")


def copy_in(store: Store, tables: Sequence[str]) -> None:
    for table in tables:
        store.execute(f"INSERT INTO main.{table} SELECT * FROM draft.{table}")
