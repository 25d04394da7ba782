"""One graph on an engine, and the queries that run on it."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from engram.core.answer import Row
from engram.core.errors import EngramError
from engram.graph.engine import EngineStopped

if TYPE_CHECKING:
    from redis import Redis

_READ_TIMEOUT_MILLISECONDS = 120_000


class Graph:
    """Queries are fixed text with parameters, and return values rather than whole nodes."""

    def __init__(self, connection: "Redis", key: str) -> None:
        self.connection = connection
        self.key = key

    def read(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[Row]:
        return self._query("GRAPH.RO_QUERY", query, parameters, "TIMEOUT", _READ_TIMEOUT_MILLISECONDS)

    def write(self, query: str, parameters: Mapping[str, Any] | None = None) -> list[Row]:
        return self._query("GRAPH.QUERY", query, parameters)

    def command(self, *words: Any) -> Any:
        import redis

        try:
            return self.connection.execute_command(*words)  # type: ignore[no-untyped-call]
        except (redis.ConnectionError, redis.TimeoutError):
            raise EngineStopped("the graph engine stopped; nothing is lost: run this again") from None
        except redis.ResponseError as error:
            raise EngramError(f"the graph engine refused {words[0]}: {error}") from error

    @contextmanager
    def scratch(self) -> Iterator["Graph"]:
        """A graph of a name that nobody else uses, removed afterwards. It exists once it is written to."""
        aside = Graph(self.connection, f"{self.key}:scratch:{secrets.token_hex(6)}")
        try:
            yield aside
        finally:
            with suppress(EngineStopped):
                self.command("DEL", aside.key)

    @contextmanager
    def fork(self) -> Iterator["Graph"]:
        """A copy to change freely, removed afterwards."""
        with self.scratch() as copy:
            self.command("GRAPH.COPY", self.key, copy.key)
            yield copy

    def _query(self, command: str, query: str, parameters: Mapping[str, Any] | None, *options: Any) -> list[Row]:
        from falkordb.helpers import stringify_param_value

        if parameters:
            values = " ".join(f"{name}={stringify_param_value(value)}" for name, value in parameters.items())
            # The engine refuses NUL, and a lone surrogate (from a file name in another encoding) cannot be sent.
            query = f"CYPHER {values.replace('\0', '').encode(errors='replace').decode()} {query}"
        reply = self.command(command, self.key, query, "--compact", *options)
        if isinstance(reply[-1], Exception):
            raise EngramError(f"the graph engine refused a query: {reply[-1]}")
        if len(reply) == 1:
            return []
        columns = [name for _, name in reply[0]]
        return [dict(zip(columns, map(_value, row), strict=True)) for row in reply[1]]


# Type codes of FalkorDB's compact replies. Decoding the few that Engram returns here, rather than
# through the client's result class, needs no schema round trips and stays right when a graph is swapped.
_NULL, _STRING, _INTEGER, _BOOLEAN, _DOUBLE, _ARRAY, _MAP = 1, 2, 3, 4, 5, 6, 10


def _value(cell: list[Any]) -> Any:
    kind, value = cell
    if kind in (_STRING, _INTEGER, _NULL):
        return value
    if kind == _DOUBLE:
        return float(value)
    if kind == _BOOLEAN:
        return value == "true"
    if kind == _ARRAY:
        return [_value(item) for item in value]
    if kind == _MAP:
        return dict(zip(value[::2], map(_value, value[1::2]), strict=True))
    raise TypeError("a query returned a node, edge or path: return its properties instead")
