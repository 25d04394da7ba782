"""Brings a graph level with the store: by a patch where little changed, else by loading it anew."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from engram.core.version import __version__
from engram.store.database import Store
from engram.store.graph import bulk
from engram.store.graph.client import Graph
from engram.store.graph.layer import Edges, GraphDelta, GraphSpec, Layer, Nodes, Rows, SlicedLayer, Table
from engram.store.graph.row_cache import RowCache, Slice, SliceKey
from engram.store.projects import Project, Repository, project_with_id, repositories

if TYPE_CHECKING:
    from engram.core.workers import Workers

# A patched row costs about twenty times a bulk-loaded one, so past this many a fresh load is faster.
_MOST_ROWS_TO_PATCH = 10_000

_NOW = "MATCH (project:Project) RETURN project.now AS now"
_INDEXES_UNDER_CONSTRUCTION = "CALL db.indexes() YIELD status WHERE status <> 'OPERATIONAL' RETURN status"

_ROWS_PER_QUERY = 2000


class Difference(NamedTuple):
    table: Table
    # The ids of nodes, or the pairs of ends of edges, to delete.
    removed: list[tuple[Any, ...]]
    written: list[tuple[Any, ...]]

    def size(self) -> int:
        return len(self.removed) + len(self.written)


def format_of(spec: GraphSpec) -> str:
    """Differs whenever a graph made by other code could differ."""
    parts = [f"{layer.name}.{layer.version}" for layer in spec.layers]
    parts += [f"{derivation.name}.{derivation.version}" for derivation in spec.derivations]
    return " ".join([__version__, *parts])


def current_stamps(store: Store, project: Project, spec: GraphSpec) -> dict[str, str]:
    revisions = store.revisions(project.id)
    return {layer.name: _stamp_of(layer, revisions) for layer in spec.layers}


def _stamp_of(layer: Layer | SlicedLayer, revisions: dict[str, str]) -> str:
    return " ".join(revisions.get(topic, "0") for topic in layer.topics)


class Update(NamedTuple):
    """What brings a graph that was made from an earlier row cache level with this one."""

    row_cache: RowCache
    # None where the graph is to be loaded anew.
    differences: list[Difference] | None


def plan_update(
    row_cache: RowCache, store: Store, project: Project, spec: GraphSpec, workers: "Workers | None" = None
) -> Update:
    from engram.core.workers import Job, Workers

    workers = Workers() if workers is None else workers
    with store.reading():
        project = project_with_id(store, project.id)
        stamps = current_stamps(store, project, spec)
        members, read = repositories(store, project.id), partial(workers.submit, _read_slice, store, stamps, project)
        found: dict[SliceKey, Slice | Job[Slice]] = {}
        for layer in spec.layers:
            if row_cache.stamps.get(layer.name) == stamps[layer.name]:
                found |= {key: each for key, each in row_cache.slices.items() if key[0] == layer.name}
                continue
            for key, stamp, arguments in _slices(layer, store, project, members):
                known = row_cache.slices.get(key)
                found[key] = known if known and stamp and known.stamp == stamp else read(layer, stamp, *arguments)
        for each in found.values():
            if isinstance(each, Job):
                each.take_over()
        slices = {key: each.result() if isinstance(each, Job) else each for key, each in found.items()}
    updated = RowCache(stamps, slices)
    return Update(updated, _differences(row_cache, updated))


def _slices(
    layer: Layer | SlicedLayer, store: Store, project: Project, members: list[Repository]
) -> Iterator[tuple[SliceKey, str, tuple[Any, ...]]]:
    """Each with its stamp, if it has one, and what the layer's `tables` takes after the store."""
    if isinstance(layer, Layer):
        yield (layer.name, 0, 0), layer.stamp(store, project) if layer.stamp else "", (project,)
        return
    for repository in members:
        for key, stamp in layer.slices(store, repository).items():
            # With a second repository, every name gets a prefix.
            yield (layer.name, repository.id, key), f"{len(members) > 1:d} {stamp}", (repository, key)


def _read_slice(
    store: Store, stamps: dict[str, str], project: Project, layer: Layer | SlicedLayer, stamp: str, *arguments: Any
) -> Slice:
    with store.reading():
        if _stamp_of(layer, store.revisions(project.id)) != stamps[layer.name]:
            # Only a worker can see another state of the store, and its failure leaves the slice to the caller.
            raise LookupError("the store has changed")
        return Slice.of(stamp, layer.tables(store, *arguments))


def patch_graph(graph: Graph, differences: list[Difference], spec: GraphSpec) -> None:
    earlier_now = _now(graph)
    _apply(graph, differences)
    now = _now(graph)
    growth = GraphDelta(earlier_now, defaultdict(set), defaultdict(set))
    only_grew = now >= earlier_now
    for table, removed, written in differences:
        if isinstance(table, Nodes):
            growth.nodes[table.label].update(row[0] for row in written)
            only_grew &= not removed
        else:
            growth.edges[table.type].update(row[:2] for row in (*removed, *written))
    changed = {*growth.nodes, *growth.edges}
    for derivation in spec.derivations:
        if changed.intersection(("Project", *derivation.reads)):
            if derivation.refresh and only_grew:
                derivation.refresh(graph, now, growth)
            else:
                derivation.run(graph, now)


def fill_graph(empty: Graph, row_cache: RowCache, spec: GraphSpec) -> None:
    load_graph(empty, row_cache.tables())
    now = _now(empty)
    for derivation in spec.derivations:
        derivation.run(empty, now)


def load_graph(empty: Graph, tables: Iterable[Table]) -> None:
    """With its indexes, and without derivations."""
    indexed: dict[str, tuple[str, ...]] = {}

    def noted() -> Iterator[Table]:
        for table in tables:
            if isinstance(table, Nodes):
                indexed[table.label] = table.indexed
            yield table

    bulk.load(empty, noted())
    for label, names in indexed.items():
        empty.write(f"CREATE INDEX FOR (n:{label}) ON ({', '.join(f'n.{name}' for name in ('id', *names))})")
    while empty.read(_INDEXES_UNDER_CONSTRUCTION):
        time.sleep(0.003)


def _now(graph: Graph) -> int:
    return int(graph.read(_NOW)[0]["now"])


def _differences(before: RowCache, after: RowCache) -> list[Difference] | None:
    """None where a patch is impossible or would be slower than a fresh load."""
    if before.parts.keys() != after.parts.keys():
        return None
    labels = [name for name, parts in after.parts.items() if "-" not in name and parts != before.parts[name]]
    grown = {label for label in labels if not after.ids(label) <= before.ids(label)}
    shrunk = {label for label in labels if not before.ids(label) <= after.ids(label)}
    differences = []
    rows_to_patch = 0
    for name, parts in after.parts.items():
        earlier_parts = before.parts[name]
        earlier_rows: list[tuple[Any, ...]] = []
        rows: list[tuple[Any, ...]] = []
        for key in earlier_parts | parts:
            earlier, part = earlier_parts.get(key), parts.get(key)
            # The edges of an unchanged part still come and go with the nodes at their ends.
            if part and part is earlier and not (shrunk | (grown if part.loose else set())).intersection(part.ends):
                continue
            was = (before.project(earlier) if earlier.loose else earlier.table.rows) if earlier else ()
            if was != (now := after.project(part) if part else ()):
                earlier_rows += was
                rows += now
        if not rows and not earlier_rows:
            continue
        difference = _compare([*parts.values()][-1].table._replace(rows=rows), earlier_rows)
        rows_to_patch += difference.size()
        if rows_to_patch > _MOST_ROWS_TO_PATCH:
            return None
        if difference.size():
            differences.append(difference)
    return differences


def _compare(table: Table, earlier: Rows) -> Difference:
    before, after = set(earlier), set(table.rows)
    if isinstance(table, Nodes):
        gone = {row[:1] for row in before - after}
        written = [row for row in table.rows if row not in before]
        return Difference(table, list(gone - {row[:1] for row in written}), written)
    # Edges have no id, so all those between two nodes are replaced together.
    pairs = {row[:2] for row in before ^ after}
    if not pairs:
        return Difference(table, [], [])
    removed = {row[:2] for row in earlier if row[:2] in pairs}
    return Difference(table, list(removed), [row for row in table.rows if row[:2] in pairs])


def _apply(graph: Graph, differences: list[Difference]) -> None:
    """Nodes go first, so that new edges find their ends."""
    for table, removed, written in sorted(differences, key=lambda difference: isinstance(difference.table, Edges)):
        remove, write = _node_queries(table) if isinstance(table, Nodes) else _edge_queries(table)
        _in_batches(graph.write, remove, removed)
        _in_batches(graph.write, write, written)


def _in_batches(run: Callable[[str, dict[str, Any]], object], query: str, rows: Rows) -> None:
    for start in range(0, len(rows), _ROWS_PER_QUERY):
        run(f"UNWIND $rows AS row {query}", {"rows": rows[start : start + _ROWS_PER_QUERY]})


def _node_queries(table: Nodes) -> tuple[str, str]:
    node = f"(n:{table.label} {{id: row[0]}})"
    assignments = ", ".join(f"n.`{name}` = row[{column}]" for column, name in enumerate(table.properties, 1))
    return f"MATCH {node} DETACH DELETE n", f"MERGE {node}" + (f" SET {assignments}" if assignments else "")


def _edge_queries(table: Edges) -> tuple[str, str]:
    ends = f"MATCH (a:{table.source} {{id: row[0]}}) WITH a, row MATCH (b:{table.target} {{id: row[1]}}) WITH a, b, row"
    values = ", ".join(f"`{name}`: row[{column}]" for column, name in enumerate(table.properties, 2))
    return (f"{ends} MATCH (a)-[e:{table.type}]->(b) DELETE e", f"{ends} CREATE (a)-[:{table.type} {{{values}}}]->(b)")
