"""The whole store as JSON Lines, and back.

After a header, each table is a line that names it and its columns, then one array per row. The last line counts
the rows, so that a file that was cut short is noticed.
"""

import base64
import gzip
import json
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import IO, Any

from engram.core.errors import BadInput, EngramError
from engram.store import schema
from engram.store.database import Store
from engram.store.files import replacing
from engram.store.graph.snapshot import snapshot_folder

_GZIP_SIGNATURE = b"\x1f\x8b"
# Longer than any row that Engram stores.
_LONGEST_LINE = 256 * 2**20
_ENCODER = json.JSONEncoder(default=lambda blob: {"base64": base64.b64encode(blob).decode()})
_SIGNS_OF_DAMAGE = (
    ValueError, TypeError, KeyError, OverflowError, RecursionError, EOFError, zlib.error, gzip.BadGzipFile,
    sqlite3.IntegrityError, sqlite3.ProgrammingError,
)  # fmt: skip


def write_export(store: Store, path: Path) -> int:
    """Write the file in one step, for its owner alone, and return the number of rows."""
    try:
        with (
            store.reading(),
            replacing(path) as raw,
            gzip.GzipFile("", "wb", 3, raw) if path.suffix == ".gz" else nullcontext(raw) as file,
        ):
            file.write(_line({"engram_store": store.value("PRAGMA user_version")}))
            rows = 0
            for table in _tables(store.connection):
                cursor = store.connection.execute(f'SELECT * FROM "{table}"')
                file.write(_line({"table": table, "columns": [column[0] for column in cursor.description]}))
                for row in cursor:
                    file.write(_line(row))
                    rows += 1
            file.write(_line({"rows": rows}))
    except OSError as error:
        raise EngramError(
            f"cannot write the export {path} ({error.strerror}): free some space, or name another place"
        ) from None
    return rows


def read_export(path: Path, store: Store) -> int:
    """Replace all that the store holds, in one step and only once the whole file was read."""
    with path.open("rb") as file:
        compressed = file.read(2) == _GZIP_SIGNATURE
    target = store.connection
    # A database without a name is a temporary file that not even a kill leaves behind.
    with (
        closing(sqlite3.connect("", isolation_level=None)) as staged,
        (gzip.open if compressed else open)(path, "rt", encoding="utf-8-sig") as text,
    ):
        try:
            rows = _stage(staged, _records(text), path)
        except _SIGNS_OF_DAMAGE as error:
            raise _damaged(path, str(error)) from None
        shutil.rmtree(snapshot_folder(store), ignore_errors=True)
        staged.backup(target)
    store.close()
    return rows


def _tables(connection: sqlite3.Connection, kind: str = "table") -> list[str]:
    """Full-text indexes are of another kind: they are made again rather than carried."""
    sql = (
        "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = ? ORDER BY name = 'sqlite_sequence', name"
    )
    return [name for (name,) in connection.execute(sql, (kind,)) if name != "sqlite_schema"]


def _line(value: object) -> bytes:
    return f"{_ENCODER.encode(value)}\n".encode()


def _records(file: IO[str]) -> Iterator[Any]:
    for number, line in enumerate(iter(lambda: file.readline(_LONGEST_LINE), ""), 1):
        if line.strip():
            try:
                yield json.loads(line, object_hook=lambda it: base64.b64decode(it["base64"]) if "base64" in it else it)
            except ValueError:
                raise ValueError(f"line {number} is not JSON") from None


def _stage(staged: sqlite3.Connection, records: Iterator[Any], path: Path) -> int:
    header = next(records, None)
    version = header.get("engram_store") if isinstance(header, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("it does not begin as one")
    if version > max(schema.migrations()):
        raise BadInput(f"{path} was exported by a newer version of Engram: upgrade Engram")
    staged.execute("BEGIN")
    schema.migrate(staged, path, up_to=version)
    # The rows already hold what the triggers would add.
    triggers = staged.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'trigger'").fetchall()
    for name, _ in triggers:
        staged.execute(f'DROP TRIGGER "{name}"')
    rows = _insert(staged, records)
    for _, sql in triggers:
        staged.execute(sql)
    for index in _tables(staged, "virtual"):
        staged.execute(f"INSERT INTO {index} ({index}) VALUES ('rebuild')")
    if orphan := staged.execute("PRAGMA foreign_key_check").fetchone():
        raise ValueError(f"a row of {orphan[0]} points at nothing")
    schema.migrate(staged, path)
    staged.execute("COMMIT")
    return rows


def _insert(staged: sqlite3.Connection, records: Iterable[Any]) -> int:
    awaited, rows, insert = set(_tables(staged)), 0, ""
    for record in records:
        if isinstance(record, list) and insert:
            staged.execute(insert, record)
            rows += 1
        elif "table" in record:
            if (table := record["table"]) not in awaited:
                raise ValueError(f"it has an unknown or repeated table, {table}")
            awaited.remove(table)
            staged.execute(f'DELETE FROM "{table}"')
            insert = f'INSERT INTO "{table}" VALUES ({", ".join("?" * _width(staged, table))})'
        elif record == {"rows": rows} and not awaited:
            return rows
        else:
            break
    raise ValueError("it is cut short, or lines are missing")


def _width(connection: sqlite3.Connection, table: str) -> int:
    return len(connection.execute(f'SELECT * FROM "{table}" LIMIT 0').description)


def _damaged(path: Path, reason: str) -> BadInput:
    return BadInput(f"{path} is not a whole Engram export ({reason}), and nothing was imported: export it again")
