"""A project's graph, kept level with the store for as long as a session lasts."""

import threading

from engram.core import settings
from engram.graph.client import Graph
from engram.graph.engine import Engine, EngineStopped
from engram.graph.layer import Blueprint
from engram.graph.ledger import Ledger
from engram.graph.projection import catch_up, current_stamps, format_of
from engram.graph.snapshot import Snapshot, read_snapshot, write_snapshot
from engram.store.database import Store
from engram.store.projects import Project


class LiveGraph:
    def __init__(self, store: Store, project: Project, blueprint: Blueprint) -> None:
        self._store = store
        self._project = project
        self._blueprint = blueprint
        self._format = format_of(blueprint)
        self._snapshot_path = settings.cache_folder() / "graphs" / store.id / f"{project.id}.snapshot"
        # The braces keep a graph and its scratch copies on one shard of a cluster.
        self._key = f"engram:{{{project.id}}}"
        self._engine: Engine | None = None
        self._ledger = Ledger()
        self._lock = threading.RLock()

    def start(self) -> Engine:
        """Begin loading the snapshot without waiting for it, so that other work can overlap."""
        with self._lock:
            if self._engine is not None and not self._engine.running():
                self.close()
            if self._engine is None:
                snapshot = read_snapshot(self._snapshot_path, self._format)
                self._engine = Engine(snapshot.dump if snapshot else None)
                self._ledger = Ledger(snapshot.ledger if snapshot else None)
            return self._engine

    def current(self) -> Graph:
        """The graph, holding every write that the store has counted so far."""
        with self._lock:
            engine = self._ready_engine()
            graph = Graph(engine.connect(), self._key)
            if self._ledger.stamps != current_stamps(self._store, self._project, self._blueprint):
                earlier, self._ledger = self._ledger, Ledger()
                # If this fails part-way, the empty ledger makes the next call load everything anew.
                ledger = catch_up(graph, earlier, self._store, self._project, self._blueprint)
                write_snapshot(self._snapshot_path, self._format, Snapshot(engine.dump(), ledger.pack()))
                self._ledger = ledger
            return graph

    def close(self) -> None:
        with self._lock:
            if self._engine is not None:
                self._engine.close()
                self._engine = None

    def _ready_engine(self) -> Engine:
        engine = self.start()
        try:
            engine.connect()
        except EngineStopped:
            if not self._ledger.stamps:
                raise
            # An intact snapshot that this engine cannot load was written by another version of it.
            self.close()
            engine = self._engine = Engine()
            self._ledger = Ledger()
        return engine
