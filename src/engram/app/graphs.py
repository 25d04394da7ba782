"""The graphs that a session has open: on the embedded engine, or on a server where one is configured."""

import os
import threading
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from engram.core.errors import EngramError
from engram.store.database import Store
from engram.store.projects import Project, Repository

if TYPE_CHECKING:
    from engram.core.caching import ResultCache
    from engram.core.workers import Workers
    from engram.store.graph.client import Graph
    from engram.store.graph.layer import GraphSpec
    from engram.store.graph.live import LiveGraph
    from engram.store.graph.server import ServerConnection, SharedGraph

# The id of a project that is on the server but not in this store.
NOT_STORED = 0
_ATTEMPTS = 5


def _spec() -> "GraphSpec":
    from engram.app.layers import GRAPH_SPEC

    return GRAPH_SPEC


class _CallState(threading.local):
    """Per-thread state of the running tool: the graphs that it has locked, and whether it only reads."""

    held: "list[LiveGraph | SharedGraph] | None" = None
    read_only = False
    # It stands in for the project's graph.
    part: "Graph | None" = None


class Graphs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._open: dict[Project, LiveGraph | SharedGraph] = {}
        self._lock = threading.Lock()
        self._call = _CallState()
        # Set by a long-running server, to answer repeated queries without the engine.
        self.query_cache: ResultCache | None = None

    @cached_property
    def server(self) -> "ServerConnection | None":
        if not any(name.startswith("FALKORDB_") for name in os.environ):
            return None
        from engram.store.graph.server import ServerConnection, configured_address

        address = configured_address()
        return ServerConnection(address) if address else None

    def projects_on_server(self) -> list[Project]:
        if self.server is None:
            return []
        from engram.store.graph.server import shared_projects

        return [Project(NOT_STORED, name, 0) for name in shared_projects(self.server)]

    def of(self, project: Project) -> "LiveGraph | SharedGraph":
        # Key by id and name only: a project keeps its graph when its settings change.
        project = Project(project.id, project.name, 0)
        with self._lock:
            if project not in self._open and self.server:
                from engram.store.graph.server import SharedGraph

                store = None if project.id == NOT_STORED else self._store
                self._open[project] = SharedGraph(self.server, store, project, _spec())
            elif project not in self._open:
                from engram.store.graph.live import LiveGraph

                self._open[project] = LiveGraph(self._store, project, _spec)
            return self._open[project]

    def current(self, project: Project) -> "Graph":
        if self._call.part:
            return self._call.part
        source, held = self.of(project), self._call.held
        if held is None:
            return source.current()
        if source not in held:
            held.append(source)
        graph = source.current(hold=True, settled=self._call.read_only)
        graph.query_cache = self.query_cache if self._call.read_only else None
        return graph

    def may_use_part(self, project: Project) -> bool:
        """Only for a session's first question: one that asks more is better served by loading the whole graph once."""
        from engram.store.graph.live import LiveGraph

        source = self.of(project)
        return isinstance(source, LiveGraph) and source.is_unused and self._call.held is None

    def on_part[T](
        self, project: Project, members: list[Repository], layers: tuple[str, ...], tool: Callable[[], T]
    ) -> T | None:
        """Run a tool on a graph of only some repositories, if one can be had."""
        from engram.store.graph.live import LiveGraph

        source = self.of(project)
        assert isinstance(source, LiveGraph)
        with source.part(members, layers) as graph:
            self._call.part = graph
            try:
                return tool() if graph else None
            finally:
                self._call.part = None

    def catch_up(self, project: Project, workers: "Workers") -> None:
        """Update an embedded graph from the store now, while the build's workers can help."""
        from engram.store.graph.live import LiveGraph

        source = self.of(project)
        if isinstance(source, LiveGraph):
            source.current(workers=workers)

    def check_writable(self, project: Project) -> None:
        """Raise if the project's graph on the server belongs to another store. Call this before writing."""
        from engram.store.graph.live import LiveGraph

        source = self.of(project)
        if not isinstance(source, LiveGraph):
            source.check_writer()

    def consistently[T](self, tool: Callable[[], T], *, read_only: bool) -> T:
        """Run a tool so that all its queries see one version of the graph. A read is retried if the graph changed."""
        if self._call.held is not None:
            return tool()
        for _ in range(_ATTEMPTS):
            self._call.held, self._call.read_only = [], read_only
            try:
                answer = tool()
            except BaseException as error:
                if self._release() or not read_only or not isinstance(error, Exception):
                    raise
            else:
                if self._release() or not read_only:
                    return answer
        raise EngramError("the project's graph kept changing during this question: ask it again")

    def close(self) -> None:
        with self._lock:
            while self._open:
                self._open.popitem()[1].close()
        if server := vars(self).pop("server", None):
            server.close()

    def _release(self) -> bool:
        held, self._call.held = self._call.held or [], None
        unchanged = [source.release() for source in held]
        return all(unchanged)
