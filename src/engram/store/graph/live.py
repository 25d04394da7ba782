"""A project's graph on the embedded engine, kept level with the store for as long as a session lasts."""

import marshal
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from engram.store.database import Store
from engram.store.graph.client import EngineStopped, Graph
from engram.store.graph.engine import Engine
from engram.store.graph.layer import GraphSpec, Nodes, Table
from engram.store.graph.projection import current_stamps, fill_graph, format_of, load_graph, patch_graph, plan_update
from engram.store.graph.row_cache import RowCache
from engram.store.graph.snapshot import (
    Snapshot,
    SnapshotFile,
    discard_snapshots,
    read_snapshot,
    snapshot_path,
    write_snapshot,
)
from engram.store.projects import Project, Repository, has_several

if TYPE_CHECKING:
    from engram.core.workers import Workers

# A question that still runs after this long no longer holds up an update.
_PATIENCE_SECONDS = 60


class LiveGraph:
    def __init__(self, store: Store, project: Project, load_spec: Callable[[], GraphSpec]) -> None:
        """Loading the spec imports every subject, so it waits until the engine is on its way."""
        self._store = store
        self._project = project
        self._key = f"engram:{{{project.id}}}"
        self._load_spec = load_spec
        self._snapshot_path = snapshot_path(store, project)
        self._engine: Engine | None = None
        self._row_cache = RowCache()
        self._rows_format = ""
        # What the engine is loading, until it has.
        self._loading: SnapshotFile | None = None
        self._was_asked = False
        self._lock = threading.RLock()
        # The threads that are in the middle of a question. The graph changes only while there are none.
        self._askers: set[int] = set()
        self._asker_left = threading.Condition()

    @cached_property
    def _spec(self) -> GraphSpec:
        return self._load_spec()

    @cached_property
    def _format(self) -> str:
        return format_of(self._spec)

    def start(self) -> Engine:
        """Begin loading the snapshot without waiting for it, so that other work can overlap."""
        with self._lock:
            if self._engine is not None and not self._engine.running():
                self.close()
            if self._engine is None:
                return self._start_from(read_snapshot(self._snapshot_path))
            return self._engine

    def current(self, *, hold: bool = False, settled: bool = False, workers: "Workers | None" = None) -> Graph:
        """The graph, holding every write that the store has counted so far.

        With `hold`, it stays as it is until this thread calls `release`. With `settled`, the writes of
        a build that is still running are left for later.
        """
        self.release()
        with self._lock:
            engine = self._ready_engine()
            if not self._will_do(self._row_cache, settled):
                engine = self._catch_up(engine, workers)
            graph = Graph(engine.connect(), self._key, str(self._row_cache.stamps))
            if hold:
                with self._asker_left:
                    self._askers.add(threading.get_ident())
            return graph

    @property
    def is_unused(self) -> bool:
        return not (self._engine or self._was_asked)

    @contextmanager
    def part(self, members: Collection[Repository], layers: Collection[str]) -> Iterator[Graph | None]:
        """A temporary graph of some repositories and of some layers that are not sliced, without derivations.

        There is none without a current snapshot.
        """
        self._was_asked = True
        file = read_snapshot(self._snapshot_path)
        if not (file and self._will_do(rows := self._rows_in(file), settled=True)):
            yield None
            return
        with closing(Engine()) as engine:
            tables = rows.only({each.id for each in members}, layers).tables()
            graph = Graph(engine.connect(), self._key, only={each.name for each in members})
            load_graph(graph, _with_shared(tables, marshal.loads(file.content.shared)))
            yield graph

    def release(self) -> bool:
        """End this thread's question, and say whether it saw one graph throughout, as here it always does."""
        with self._asker_left:
            self._askers.discard(threading.get_ident())
            self._asker_left.notify_all()
        return True

    def discard(self) -> None:
        self.close()
        discard_snapshots(self._store, self._project)

    def close(self) -> None:
        with self._lock:
            if self._engine is not None:
                self._engine.close()
                self._engine = None

    def _rows_in(self, file: SnapshotFile) -> RowCache:
        return RowCache.unpack(file.content.row_cache) if file.content.format == self._format else RowCache()

    def _will_do(self, rows: RowCache, settled: bool) -> bool:
        if rows.stamps == current_stamps(self._store, self._project, self._spec):
            return True
        return settled and bool(rows.stamps) and self._store.build_is_running(self._project.id)

    def _start_from(self, file: SnapshotFile | None) -> Engine:
        self.close()
        engine = self._engine = Engine(file.path if file else None)
        # Checked while the engine loads it, and before anything is asked of it.
        if file and not file.has_sound_dump():
            return self._start_from(None)
        self._row_cache = RowCache.unpack(file.content.row_cache) if file else RowCache()
        self._rows_format, self._loading = file.content.format if file else "", file
        return engine

    def _ready_engine(self) -> Engine:
        engine = self.start()
        # The spec is imported before the wait.
        is_foreign, loading, self._loading = self._rows_format != self._format, self._loading, None
        try:
            engine.connect()
        except EngineStopped:
            if not loading:
                raise
            # An intact snapshot that this engine cannot load was written by another version of it.
            engine, loading = self._start_from(None), None
        if loading and loading.is_replaced():
            # The engine may have opened the newer file.
            self.close()
            return self._ready_engine()
        if is_foreign or not self._rows_format:
            # Other code made that graph, so none of it is kept.
            self._row_cache, self._rows_format = RowCache(), self._format
        return engine

    def _catch_up(self, engine: Engine, workers: "Workers | None") -> Engine:
        """From the snapshot where another process has done the work, and else from the store."""
        file = read_snapshot(self._snapshot_path)
        if file and self._will_do(self._rows_in(file), settled=False):
            self._wait_for_askers()
            self._start_from(file)
            engine = self._ready_engine()
        if not self._will_do(self._row_cache, settled=False):
            self._project_anew(engine, workers)
        return engine

    def _project_anew(self, engine: Engine, workers: "Workers | None") -> None:
        graph = Graph(engine.connect(), self._key)
        # If this fails part-way, the empty row cache makes the next call load everything anew.
        earlier, self._row_cache = self._row_cache, RowCache()
        row_cache, differences = plan_update(earlier, self._store, self._project, self._spec, workers)
        self._wait_for_askers()
        if differences is None:
            graph.command("DEL", graph.key)
            fill_graph(graph, row_cache, self._spec)
        else:
            patch_graph(graph, differences, self._spec)
        packed = row_cache.pack()
        # A cache that cannot be written only costs time.
        with suppress(OSError):
            # A dump takes every key, and a question that outlasted the wait may have a fork.
            if not self._askers and not graph.command("KEYS", f"{graph.key}:*"):
                write_snapshot(self._snapshot_path, Snapshot(engine.dump(), packed, self._shared(graph), self._format))
        self._row_cache = row_cache

    def _wait_for_askers(self) -> None:
        with self._asker_left:
            self._asker_left.wait_for(lambda: not self._askers, _PATIENCE_SECONDS)

    def _shared(self, graph: Graph) -> bytes:
        """By label and property, and then by id."""
        values = {}
        for label, name in filter(None, (each.shared for each in self._spec.derivations)):
            query = f"MATCH (node:{label}) RETURN node.id AS id, node.{name} AS value"
            rows = graph.read(query) if has_several(self._store, self._project.id) else []
            values[label, name] = {row["id"]: row["value"] for row in rows}
        return marshal.dumps(values)


def _with_shared(tables: Iterator[Table], shared: dict[tuple[str, str], dict[object, object]]) -> Iterator[Table]:
    for table in tables:
        for (label, name), values in shared.items():
            if isinstance(table, Nodes) and table.label == label:
                rows = [(*row, values.get(row[0])) for row in table.rows]
                table = table._replace(properties=(*table.properties, name), rows=rows)
        yield table
