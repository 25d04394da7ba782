"""The open store: connections, transactions and the count of writes."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from itertools import batched, chain
from pathlib import Path
from typing import Any

from engram.core.errors import BadInput, EngramError
from engram.core.locks import announced, is_announced
from engram.core.settings import cache_folder, private_folder
from engram.store import schema

# A writer waits this long for another, which may be building a large repository.
_LOCK_WAIT_SECONDS = 600
_ROWS_PER_INSERT = 500
_META = "SELECT value FROM meta WHERE key = ?"
_REVISIONS = "SELECT topic, writes || '-' || token FROM revisions WHERE project_id = ?"

type Parameters = Sequence[Any] | Mapping[str, Any]
# What a step's result depends on, by name. Values are compared as text.
type Inputs = Mapping[str, object]
# The inputs that differ from those that a step last ran with, each with its earlier value, if it had one.
type Changed = Mapping[str, str | None]


class Store:
    """One SQLite file, opened on first use. Each thread gets its own connection."""

    def __init__(self, path: Path, on_connect: Callable[["Store"], None] = lambda _: None) -> None:
        """`on_connect` runs before a new connection's first use, for upgrades that a SQL migration cannot express."""
        self.path = path.absolute()
        self._on_connect = on_connect
        self._connections: dict[threading.Thread, sqlite3.Connection] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type["Store"], tuple[Path]]:
        """A worker process opens the file for itself, and so sees only what is committed."""
        return Store, (self.path,)

    def exists(self) -> bool:
        return self.path.exists()

    def is_read_only(self) -> bool:
        """SQLite writes beside the file too, so its folder counts."""
        return not (os.access(self.path, os.W_OK) and os.access(self.path.parent, os.W_OK))

    @property
    def connection(self) -> sqlite3.Connection:
        thread = threading.current_thread()
        if thread not in self._connections:
            connection = self._open()
            with self._lock:
                for ended in [other for other in self._connections if not other.is_alive()]:
                    self._connections.pop(ended).close()
                self._connections[thread] = connection
            try:
                self._on_connect(self)
                if self.is_read_only():
                    connection.execute("PRAGMA query_only = ON")
            except BaseException:
                self._connections.pop(thread, connection).close()
                raise
        return self._connections[thread]

    def close(self) -> None:
        vars(self).pop("id", None)
        with self._lock:
            while self._connections:
                self._connections.popitem()[1].close()

    @cached_property
    def id(self) -> str:
        return self.meta("store_id")

    def meta(self, key: str) -> str:
        return str(self.value(_META, (key,)) or "")

    def rows(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        """The result as plain tuples."""
        return self.connection.execute(sql, parameters).fetchall()

    def records(self, sql: str, parameters: Parameters = ()) -> list[dict[str, Any]]:
        """The result as dictionaries keyed by column."""
        cursor = self.connection.execute(sql, parameters)
        columns = [column[0] for column in cursor.description]
        return [dict(zip(columns, row, strict=True)) for row in cursor]

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None."""
        with closing(self.connection.execute(sql, parameters)) as cursor:
            row = cursor.fetchone()
        return row[0] if row else None

    def execute(self, sql: str, parameters: Parameters = ()) -> int:
        """Run one write, and return the id of the row it inserted, if any."""
        return self.connection.execute(sql, parameters).lastrowid or 0

    def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        with self.writing():
            self.connection.executemany(sql, rows)

    def insert_many(self, table: str, rows: Iterable[Sequence[Any]]) -> None:
        """For a table with a full-text index, which SQLite writes out after each statement: this makes few of them."""
        for batch in batched(rows, _ROWS_PER_INSERT):
            values = ", ".join([f"({', '.join('?' * len(batch[0]))})"] * len(batch))
            self.execute(f"INSERT INTO {table} VALUES {values}", list(chain.from_iterable(batch)))

    def replace_rows(
        self, table: str, scope: str, owner: int, rows: Iterable[tuple[Any, ...]], key: Sequence[str]
    ) -> bool:
        """Make the rows of `table` whose `scope` column is `owner` equal `rows`, writing only the difference.

        Rows hold every column in the table's order. Returns whether anything changed.
        """
        cursor = self.connection.execute(f"SELECT * FROM {table} WHERE {scope} = ?", (owner,))
        columns = [column[0] for column in cursor.description]
        stored = set(cursor)
        wanted = dict.fromkeys(rows)
        stale = stored - wanted.keys()
        fresh = [row for row in wanted if row not in stored]
        positions = [columns.index(column) for column in key]
        with self.writing():
            self.execute_many(
                f"DELETE FROM {table} WHERE {' AND '.join(f'{column} = ?' for column in key)}",
                ([row[position] for position in positions] for row in stale),
            )
            self.execute_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})", fresh)
        return bool(stale or fresh)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction: all of it is stored, or none. An inner one is part of the outer."""
        with _transaction(self.connection, "BEGIN IMMEDIATE"):
            yield

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """A part of a transaction that is undone by itself if it fails with an `EngramError`."""
        self.execute("SAVEPOINT attempt")
        try:
            yield
        except EngramError:
            self.execute("ROLLBACK TO attempt")
            raise
        self.execute("RELEASE attempt")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Several reads that see one state of the store, whatever others write meanwhile."""
        with _transaction(self.connection, "BEGIN"):
            yield

    def mark_changed(self, project_id: int, *topics: str, repository_id: int | None = None) -> None:
        """Count a write, so that graphs projected from these topics catch up. Call it in the same transaction.

        Without `repository_id`, the write counts for each of the project's repositories.
        """
        self.execute_many(
            "INSERT INTO revisions VALUES (?, ?, 1, lower(hex(randomblob(6))))"
            " ON CONFLICT DO UPDATE SET writes = writes + 1, token = excluded.token",
            [(project_id, name) for topic in topics for name in (topic, _topic_of(repository_id, topic))],
        )

    def revisions(self, project_id: int) -> dict[str, str]:
        """For each topic, a stamp that differs after every write to it."""
        return dict(self.rows(f"{_REVISIONS} AND topic < '~'", (project_id,)))

    def repository_revision(self, project_id: int, repository_id: int, *topics: str) -> str:
        """A stamp that differs after every write to these topics that may concern one repository."""
        names = [_topic_of(owner, topic) for topic in topics for owner in (repository_id, None)]
        found = dict(self.rows(f"{_REVISIONS} AND topic IN ({', '.join('?' * len(names))})", (project_id, *names)))
        return " ".join(found.get(name, "0") for name in names)

    def scrub(self) -> None:
        """Rewrite the file and its full-text indexes, which keep traces of deleted rows, and give the space back."""
        for (index,) in self.rows("SELECT name FROM pragma_table_list WHERE type = 'virtual'"):
            self.execute(f"INSERT INTO {index} ({index}) VALUES ('rebuild')")
        self.execute("VACUUM")
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def lock_path(self, name: str) -> Path:
        return cache_folder() / "locks" / self.id / name

    def building(self, project_id: int) -> AbstractContextManager[None]:
        """Marks a build, whose several transactions make sense only together."""
        return announced(self.lock_path(f"build-{project_id}"))

    def build_is_running(self, project_id: int) -> bool:
        return is_announced(self.lock_path(f"build-{project_id}"))

    def is_unfinished(self, project_id: int) -> bool:
        """Whether a build has begun to write, and has not reached its end."""
        return bool(self.meta(f"step:{project_id}:unfinished"))

    def explain(self, error: sqlite3.Error) -> EngramError:
        """A SQLite failure in words that say what to do."""
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_NOTADB":
            return schema.not_a_store(self.path)
        for prefixes, problem in (
            (("SQLITE_FULL",), "the disk is full: free some space and run this again"),
            (("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM"), "it or its folder is not writable: check --db"),
            (("SQLITE_BUSY", "SQLITE_LOCKED"), "another process keeps it locked: run this again when that has ended"),
            (("SQLITE_CORRUPT",), "it is damaged: restore it from a backup, or build into a new file with --db"),
            (("SQLITE_IOERR",), "the disk failed or is full: check it and run this again"),
        ):
            if code.startswith(prefixes):
                return EngramError(f"cannot use the store {self.path}, because {problem}")
        return EngramError(f"the store {self.path} failed: {error}")

    def _open(self) -> sqlite3.Connection:
        if self.path.is_dir():
            raise BadInput(f"{self.path} is a folder: --db names a file, such as {self.path / 'engram.db'}")
        if not self.exists():
            try:
                private_folder(self.path.parent)
                os.close(os.open(self.path, os.O_CREAT | os.O_WRONLY, 0o600))
            except OSError as error:
                raise EngramError(f"cannot create the store {self.path} ({error.strerror}): check --db") from None
        address, is_read_only = self.path.as_uri(), self.is_read_only()
        if is_read_only:
            # Without a log, no writer has it open, and SQLite need not make its files beside it.
            address += "?mode=ro" if Path(f"{self.path}-wal").exists() else "?immutable=1"
        connection = connect(address)
        try:
            if schema.pending_migrations(connection, self.path):
                if is_read_only:
                    # A temporary copy is upgraded in its place.
                    with closing(connection) as original:
                        original.backup(connection := connect(""))
                _use_write_ahead_log(connection)
                with _transaction(connection, "BEGIN IMMEDIATE"):
                    schema.migrate(connection, self.path)
            connection.execute("PRAGMA foreign_keys = ON")
            # What is forgotten or removed must leave the file, and only some builds of SQLite see to that.
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("PRAGMA cache_size = -65536")
        except BaseException:
            connection.close()
            raise
        return connection


def _topic_of(repository_id: int | None, topic: str) -> str:
    """The name that counts the writes to one repository, or to all. Its "~" sorts it after every plain topic."""
    return f"~{repository_id or 'all'} {topic}"


def connect(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, _LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True)


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    # This one statement ignores the busy timeout, and two first runs can collide on it.
    for attempts_left in reversed(range(100)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not attempts_left or not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
            time.sleep(0.05)


@contextmanager
def _transaction(connection: sqlite3.Connection, begin: str) -> Iterator[None]:
    if connection.in_transaction:
        yield
        return
    connection.execute(begin)
    try:
        yield
        connection.commit()
    except BaseException:
        connection.rollback()
        raise


def changed_inputs(store: Store, project_id: int, step: str, inputs: Inputs) -> Changed:
    recorded = {name: store.value(_META, (f"step:{project_id}:{step}:{name}",)) for name in inputs}
    return {name: recorded[name] for name, value in inputs.items() if recorded[name] != str(value)}


def record_inputs(store: Store, project_id: int, step: str, inputs: Inputs) -> None:
    """Call it in the transaction that stores the step's result."""
    rows = [(f"step:{project_id}:{step}:{name}", str(value)) for name, value in inputs.items()]
    store.execute_many("REPLACE INTO meta VALUES (?, ?)", rows)


def forget_inputs(store: Store, project_id: int) -> None:
    """Every step then runs again."""
    store.execute("DELETE FROM meta WHERE key GLOB ?", (f"step:{project_id}:*",))
