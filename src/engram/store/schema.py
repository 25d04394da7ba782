"""Recognises Engram's file and brings it up to date through the numbered files in `migrations/`."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from engram.core.errors import BadInput

# "Engr", in the header field that SQLite keeps for telling applications' files apart.
APPLICATION_ID = 0x456E6772

_MIGRATIONS = Path(__file__).with_name("migrations")


def migrations() -> dict[int, Path]:
    return dict(sorted((int(file.name[:3]), file) for file in _MIGRATIONS.glob("[0-9][0-9][0-9]_*.sql")))


def not_a_store(path: Path) -> BadInput:
    return BadInput(f"{path} is not an Engram store, and was left as it is: choose another file with --db")


def pending_migrations(connection: sqlite3.Connection, path: Path) -> dict[int, Path]:
    """What the file still needs. Refuses, without writing, one that is foreign or from a newer Engram."""
    application, version, tables = connection.execute(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise not_a_store(path)
    known = migrations()
    if version > max(known):
        raise BadInput(
            f"{path} was written by a newer version of Engram (store format {version}; this one reads up to "
            f"{max(known)}): upgrade Engram"
        )
    return {number: file for number, file in known.items() if number > version}


def migrate(connection: sqlite3.Connection, path: Path, up_to: int | None = None) -> None:
    """Apply what is pending, inside the caller's transaction."""
    for number, file in pending_migrations(connection, path).items():
        if up_to is not None and number > up_to:
            break
        for statement in _statements(file.read_text(encoding="utf-8")):
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {number}")


def _statements(script: str) -> Iterator[str]:
    # `executescript` would commit the surrounding transaction.
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
