"""A FalkorDB server or cluster, named by `FALKORDB_URL` or by `FALKORDB_HOST` and its companions."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from engram.core.errors import BadInput, EngramError
from engram.core.locks import file_lock
from engram.store.database import Store
from engram.store.graph.client import LONGEST_WRITE_SECONDS, EngineStopped, Graph, Refused, query_seconds
from engram.store.graph.layer import GraphSpec
from engram.store.graph.projection import current_stamps, fill_graph, format_of, patch_graph, plan_update
from engram.store.graph.row_cache import RowCache
from engram.store.graph.snapshot import Snapshot, discard_snapshots, read_snapshot, snapshot_path, write_snapshot
from engram.store.projects import Project

_USES_TLS = {"redis": False, "falkor": False, "falkordb": False, "rediss": True, "falkors": True, "falkordbs": True}
_DEFAULT_PORT = 6379
_CONNECT_SECONDS = 5
_ATTEMPTS_WHEN_BUSY = 50
# The command was not run, so it is safe to send again.
_BUSY = ("Max pending queries exceeded", "could not fork")

_WRITER = "MATCH (writer:Writer) RETURN writer.store AS store, writer.format AS format, writer.stamps AS stamps"
_ANY_NODE = "MATCH (node) RETURN id(node) AS id LIMIT 1"
_SIGN = "MERGE (writer:Writer) SET writer.store = $store, writer.format = $format, writer.stamps = $stamps"


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    tls: bool
    username: str | None
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def configured_address() -> Address | None:
    """None where the embedded engine is to be used."""
    url, host = _variable("URL"), _variable("HOST")
    if not url and not host:
        return None
    tls = (_variable("TLS") or "").lower() in ("1", "true", "yes", "on")
    username, password = _variable("USERNAME"), os.environ.get("FALKORDB_PASSWORD") or None
    if host and not url:
        port = _variable("PORT") or str(_DEFAULT_PORT)
        if not port.isdecimal() or not 0 < int(port) < 2**16:
            raise BadInput(f"FALKORDB_PORT must be a port number, not '{port}'")
        return Address(host, int(port), tls, username, password)
    try:
        parts = urlsplit(url or "")
        if not parts.hostname or parts.path.strip("/0") or parts.query or parts.fragment:
            raise ValueError
        return Address(
            parts.hostname,
            parts.port or _DEFAULT_PORT,
            _USES_TLS[parts.scheme] or tls,
            unquote(parts.username or "") or username,
            unquote(parts.password or "") or password,
        )
    except (KeyError, ValueError):
        # Not quoted, since it may hold the password.
        raise BadInput(
            "FALKORDB_URL must look like falkor://user:password@host:6379 (falkors:// for TLS), "
            "with special characters percent-encoded"
        ) from None


class ServerConnection:
    """Connects on first use, and again on the next use after the server was down."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.row_cap, self.timeout_cap = -1, 2**31
        self._client: Any = None
        self._cluster = False
        self._lock = threading.Lock()

    def call(self, *words: Any) -> Any:
        for _ in range(_ATTEMPTS_WHEN_BUSY):
            try:
                return self._send(words)
            except Refused as refusal:
                if not any(sign in str(refusal) for sign in _BUSY):
                    raise
                time.sleep(0.05)
        return self._send(words)

    def keys(self, pattern: str) -> list[str]:
        """From every shard."""
        with self._explained("SCAN"):
            return sorted(set(self._connected().scan_iter(match=pattern, count=1000)))

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client is not None:
            client.close()

    def _send(self, words: tuple[Any, ...]) -> Any:
        with self._explained(words[0]):
            client = self._connected()
            if not self._cluster:
                return client.execute_command(*words)
            # The client cannot tell which argument of a module's command is the key.
            return client.execute_command(*words, target_nodes=client.get_node_from_key(words[1]))

    def _connected(self) -> Any:
        with self._lock:
            if self._client is None:
                self._client = self._connect()
            return self._client

    def _connect(self) -> Any:
        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        address = self.address
        options: dict[str, Any] = {
            "host": address.host, "port": address.port, "username": address.username, "password": address.password,
            "decode_responses": True, "protocol": 2, "socket_connect_timeout": _CONNECT_SECONDS,
            "socket_keepalive": True,
            # A write that may have arrived must not be sent twice.
            "retry": Retry(NoBackoff(), 0),
        }  # fmt: skip
        if address.tls:
            options |= {"ssl": True, "ssl_check_hostname": True, "ssl_ca_certs": _variable("CA_FILE")}
        with redis.Redis(**options, socket_timeout=_CONNECT_SECONDS) as probe:
            about = probe.info("server")
            self._cluster = "cluster" in (about.get("redis_mode"), about.get("server_mode"))
            self.row_cap = _row_cap(probe, address)
        patience = max(LONGEST_WRITE_SECONDS, 2 * query_seconds())
        return (redis.RedisCluster if self._cluster else redis.Redis)(**options, socket_timeout=patience)

    @contextmanager
    def _explained(self, command: str) -> Iterator[None]:
        from redis import exceptions

        where = f"the FalkorDB server at {self.address}"
        try:
            yield
        except (exceptions.RedisError, exceptions.RedisClusterException, OSError) as error:
            reason = str(error).replace(self.address.password or "\0", "…").rstrip(".")
            if isinstance(error, exceptions.AuthenticationError):
                raise EngramError(
                    f"{where} refused the user name or password: check FALKORDB_URL, or FALKORDB_USERNAME and "
                    "FALKORDB_PASSWORD"
                ) from None
            if isinstance(error, exceptions.ResponseError) and not isinstance(error, exceptions.ClusterError):
                raise Refused(command, reason) from None
            self.close()
            raise EngineStopped(f"cannot reach {where} ({reason}): check that it runs, and try again") from None


def _row_cap(probe: Any, address: Address) -> int:
    from redis import exceptions

    try:
        return int(probe.execute_command("GRAPH.CONFIG", "GET", "RESULTSET_SIZE")[1])
    except exceptions.NoPermissionError:
        return -1
    except exceptions.ResponseError:
        raise EngramError(f"the server at {address} does not have the FalkorDB module: check FALKORDB_URL") from None


def _variable(name: str) -> str | None:
    return os.environ.get(f"FALKORDB_{name}", "").strip() or None


class Writer(NamedTuple):
    store: str
    format: str
    stamps: dict[str, str]


def shared_projects(connection: ServerConnection) -> list[str]:
    return [unquote(key.removeprefix("engram:{").removesuffix("}")) for key in connection.keys("engram:{*}")]


class SharedGraph:
    """Offers what `LiveGraph` does. Without a store it can only be read."""

    def __init__(self, connection: ServerConnection, store: Store | None, project: Project, spec: GraphSpec) -> None:
        self._graph = Graph(connection, f"engram:{{{quote(project.name.lower(), safe='')}}}")
        self._where = f"the graph of {project.name} on {connection.address}"
        self._store = store
        self._project = project
        self._spec = spec
        self._format = format_of(spec)
        self._seen: dict[int, Writer | None] = {}

    def start(self) -> None:
        """A server runs already."""

    def current(self, *, hold: bool = False, settled: bool = False) -> Graph:
        writer = self.check_writer()
        if self._store is None:
            if writer is None or writer.format != self._format:
                state = "is gone" if writer is None else "was written by another version of Engram"
                raise EngramError(f"{self._where} {state}: build it again with this version")
        elif writer != self._wanted(self._store):
            usable = settled and writer and writer.format == self._format
            if not (usable and self._store.build_is_running(self._project.id)):
                writer = self._catch_up(self._store)
        if hold:
            self._seen[threading.get_ident()] = writer
        return Graph(self._graph.connection, self._graph.key, str(writer))

    def release(self) -> bool:
        """End this thread's question, and say whether it saw one graph throughout."""
        seen = self._seen.pop(threading.get_ident(), None)
        return seen is None or seen == self._writer()

    def check_writer(self) -> Writer | None:
        writer = self._writer()
        if self._store and writer and writer.store != self._store.id:
            raise self._taken()
        return writer

    def discard(self) -> None:
        """Delete the graph, unless it is another store's."""
        writer = self._writer()
        if self._store:
            discard_snapshots(self._store, self._project)
            if writer and writer.store == self._store.id:
                self._graph.command("DEL", self._graph.key)

    def close(self) -> None:
        """The connection belongs to the session."""

    def _wanted(self, store: Store) -> Writer:
        return Writer(store.id, self._format, current_stamps(store, self._project, self._spec))

    def _writer(self) -> Writer | None:
        """None if there is no graph, or only an empty one."""
        try:
            for row in self._graph.read(_WRITER):
                return Writer(row["store"], row["format"], json.loads(row["stamps"]))
            # A graph of this name that Engram did not write belongs to no store, and so is never replaced.
            return Writer("", "", {}) if self._graph.read(_ANY_NODE) else None
        except Refused as refusal:
            if "empty key" not in str(refusal):
                raise
            return None

    def _catch_up(self, store: Store) -> Writer:
        path = snapshot_path(store, self._project).with_suffix(".ledger")
        with file_lock(store.lock_path(f"graph-{self._project.id}")):
            writer = self.check_writer()
            if writer and writer == self._wanted(store):
                return writer
            earlier = _read_row_cache(path, self._format)
            if writer != Writer(store.id, self._format, earlier.stamps):
                earlier = RowCache()
            row_cache, differences = plan_update(earlier, store, self._project, self._spec)
            signed = Writer(store.id, self._format, row_cache.stamps)
            with self._graph.scratch() as aside:
                if differences is None:
                    fill_graph(aside, row_cache, self._spec)
                else:
                    aside.command("GRAPH.COPY", self._graph.key, aside.key)
                    patch_graph(aside, differences, self._spec)
                aside.write(
                    _SIGN, {"store": signed.store, "format": signed.format, "stamps": json.dumps(signed.stamps)}
                )
                # Of two stores that build a new project at once, the first keeps it.
                if writer or not aside.command("RENAMENX", aside.key, self._graph.key):
                    self.check_writer()
                    aside.command("RENAME", aside.key, self._graph.key)
            with suppress(OSError):
                write_snapshot(path, Snapshot(b"", row_cache.pack(), b"", self._format))
            return signed

    def _taken(self) -> BadInput:
        return BadInput(
            f"{self._where} is written by another store, and was left as it is: set ENGRAM_SERVER to that store's "
            "`engram serve`, or choose another name with --project"
        )


def _read_row_cache(path: Path, graph_format: str) -> RowCache:
    cached = read_snapshot(path)
    return RowCache.unpack(cached.content.row_cache) if cached and cached.content.format == graph_format else RowCache()
