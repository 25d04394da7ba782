"""One graph on an engine, and the queries that run on it."""

import os
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from typing import Any, Protocol

from engram.core import settings
from engram.core.answer import Row
from engram.core.caching import ResultCache
from engram.core.errors import EngramError

# Loading and deriving a large graph takes longer than any question may.
LONGEST_WRITE_SECONDS = 900
# On a server, what a killed process left aside is removed after this long.
_SCRATCH_SECONDS = 3600

# Type codes of FalkorDB's compact replies. Decoding just the few that Engram returns needs no schema
# round trips, and so stays right when a graph is swapped.
_NULL, _STRING, _INTEGER, _BOOLEAN, _DOUBLE, _ARRAY, _MAP = 1, 2, 3, 4, 5, 6, 10


class EngineStopped(EngramError):
    """The engine ended, never came up, or cannot be reached."""


class Refused(EngramError):
    """The engine answered a command with an error."""

    def __init__(self, command: str, reason: object) -> None:
        super().__init__(f"the graph engine refused {command}: {reason}")


class NeedsWholeGraph(Exception):
    """A question that began on a part of a project's graph has led out of that part."""


class Connection(Protocol):
    # The number of rows at which the engine silently cuts a result off; negative for no limit.
    row_cap: int
    # The longest timeout that the engine is known to accept, in milliseconds.
    timeout_cap: int

    def call(self, *words: Any) -> Any:
        """Run a command whose first argument, if it has one, is its key. Safe to use from several threads."""

    def close(self) -> None: ...


def query_seconds() -> float:
    """How long one query of a question may take."""
    return settings.number("query_timeout", 60)


class Graph:
    """Queries are fixed text with parameters, and return values rather than whole nodes."""

    def __init__(self, connection: Connection, key: str, version: str = "", *, only: Collection[str] = ()) -> None:
        self.connection = connection
        self.key = key
        # Differs whenever the content does. Only a project's graph has one, and only then may there be a memo.
        self.version = version
        # The names of its repositories, where it has only some of the project's.
        self._only = only
        self.query_cache: ResultCache | None = None

    @cached_property
    def _timeout(self) -> int:
        return max(1, round(query_seconds() * 1000))

    def require(self, repository: str | None = None) -> None:
        """Call it before asking about a repository that no query has named, or with None about all of them."""
        if self._only and repository not in self._only:
            raise NeedsWholeGraph

    def read(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[Row]:
        ask = partial(self._query, "GRAPH.RO_QUERY", query, parameters, self._timeout)
        return (
            self.query_cache.result(f"{self.key} {hash(self.version)} {parameters} {query}", ask)
            if self.query_cache
            else ask()
        )

    def write(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[Row]:
        return self._query("GRAPH.QUERY", query, parameters, LONGEST_WRITE_SECONDS * 1000)

    def command(self, *words: Any) -> Any:
        return self.connection.call(*words)

    def exists(self) -> bool:
        return bool(self.command("EXISTS", self.key))

    @contextmanager
    def scratch(self) -> Iterator["Graph"]:
        """A graph of a name that nobody else uses, removed afterwards. It exists once it is written to."""
        # The tag in braces keeps all of a project's keys on one shard of a cluster.
        deadlines = self.key.partition("}")[0] + "}:scratch"
        aside = Graph(self.connection, f"{deadlines}:{os.urandom(6).hex()}")
        now = int(time.time())
        for abandoned in self.command("ZRANGEBYSCORE", deadlines, 0, now):
            self._discard(abandoned, deadlines)
        self.command("ZADD", deadlines, now + _SCRATCH_SECONDS, aside.key)
        try:
            yield aside
        finally:
            with suppress(EngineStopped):
                self._discard(aside.key, deadlines)

    def _discard(self, key: str, deadlines: str) -> None:
        self.command("DEL", key)
        self.command("ZREM", deadlines, key)

    def _query(self, command: str, query: str, parameters: Mapping[str, Any] | None, timeout: int) -> list[Row]:
        if parameters:
            values = " ".join(f"{name}={_literal(value)}" for name, value in parameters.items())
            # The engine refuses NUL, and a lone surrogate (from a file name in another encoding) cannot be sent.
            query = f"CYPHER {values.replace('\0', '').encode(errors='replace').decode()} {query}"
        reply = self._send(command, query, timeout)
        if len(reply) == 1:
            return []
        if len(reply[1]) == self.connection.row_cap:
            raise EngramError(
                f"the FalkorDB server cuts results off at {len(reply[1]):,} rows, which would make this answer "
                "wrong: start it with RESULTSET_SIZE -1"
            )
        columns = [name for _, name in reply[0]]
        return [dict(zip(columns, _values(row), strict=True)) for row in reply[1]]

    def _send(self, command: str, query: str, timeout: int) -> Any:
        allowed = min(timeout, self.connection.timeout_cap)
        try:
            reply = self.command(command, self.key, query, "--compact", "TIMEOUT", allowed)
            if isinstance(reply[-1], Exception):
                raise Refused(command, reply[-1])
        except Refused as refusal:
            # The server does not say what its limit is, and not every user may ask.
            if "TIMEOUT_MAX" in str(refusal) and allowed > 1:
                self.connection.timeout_cap = allowed * 2 // 3
                return self._send(command, query, timeout)
            if "Query timed out" in str(refusal):
                limit = "ENGRAM_QUERY_TIMEOUT" if allowed == timeout else "the FalkorDB server's TIMEOUT_MAX"
                raise EngramError(f"a query took too long: ask about less, or raise {limit}") from None
            raise
        return reply


def _literal(value: Any) -> str:
    """A parameter as the `CYPHER` prefix takes it."""
    if isinstance(value, str):
        return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
    if value is None:
        return "null"
    if isinstance(value, int | float):
        return str(value)
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_literal, value))}]"
    if isinstance(value, dict) and all(key and "`" not in key for key in value):
        return "{" + ",".join(f"`{key}`:{_literal(item)}" for key, item in value.items()) + "}"
    raise TypeError(f"a query cannot take {value!r}")


def _values(cells: list[list[Any]]) -> list[Any]:
    return [value if kind <= _INTEGER else _converted(kind, value) for kind, value in cells]


def _converted(kind: int, value: Any) -> Any:
    """Nulls, strings and integers need none of this."""
    if kind == _DOUBLE:
        return float(value)
    if kind == _BOOLEAN:
        return value == "true"
    if kind == _ARRAY:
        return _values(value)
    if kind == _MAP:
        return dict(zip(value[::2], _values(value[1::2]), strict=True))
    raise TypeError("a query returned a node, edge or path: return its properties instead")
