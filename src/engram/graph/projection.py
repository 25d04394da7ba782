"""Brings a graph level with the store: by a patch where little changed, else by loading it anew."""

import time
from typing import NamedTuple

from engram.core.version import __version__
from engram.graph import bulk, patch
from engram.graph.client import Graph
from engram.graph.layer import Blueprint, Edges, Nodes
from engram.graph.ledger import Ledger
from engram.store.database import Store
from engram.store.projects import Project, project_with_id

# A patched row costs about twenty times a bulk-loaded one, so past this many a fresh load is faster.
_MOST_ROWS_TO_PATCH = 10_000

_NOW = "MATCH (project:Project) RETURN project.now AS now"
_INDEXES_UNDER_CONSTRUCTION = "CALL db.indexes() YIELD status WHERE status <> 'OPERATIONAL' RETURN status"


def format_of(blueprint: Blueprint) -> str:
    """Differs whenever a graph made by other code could differ."""
    parts = [f"{layer.name}.{layer.version}" for layer in blueprint.layers]
    parts += [f"{derivation.name}.{derivation.version}" for derivation in blueprint.derivations]
    return " ".join([__version__, *parts])


def current_stamps(store: Store, project: Project, blueprint: Blueprint) -> dict[str, str]:
    revisions = store.revisions(project.id)
    return {layer.name: " ".join(revisions.get(topic, "0") for topic in layer.topics) for layer in blueprint.layers}


class Update(NamedTuple):
    """What brings a graph that was made from an earlier ledger level with this one."""

    ledger: Ledger
    # None where the graph is to be loaded anew.
    differences: list[patch.Difference] | None


def plan_update(ledger: Ledger, store: Store, project: Project, blueprint: Blueprint) -> Update:
    with store.reading():
        project = project_with_id(store, project.id)
        stamps = current_stamps(store, project, blueprint)
        behind = [layer for layer in blueprint.layers if ledger.stamps.get(layer.name) != stamps[layer.name]]
        updated = ledger.with_layers({layer.name: layer.tables(store, project) for layer in behind}, stamps)
    return Update(updated, _differences(ledger, updated))


def patch_graph(graph: Graph, differences: list[patch.Difference], blueprint: Blueprint) -> None:
    patch.apply(graph, differences)
    changed = {each.table.label if isinstance(each.table, Nodes) else each.table.type for each in differences}
    _derive(graph, blueprint, changed)


def fill_graph(empty: Graph, ledger: Ledger, blueprint: Blueprint) -> None:
    tables = [ledger.projected(name) for name in ledger.names()]
    nodes = [table for table in tables if isinstance(table, Nodes)]
    bulk.load(empty, nodes, [table for table in tables if isinstance(table, Edges)])
    for table in nodes:
        properties = ", ".join(f"n.{name}" for name in ("id", *table.indexed))
        empty.write(f"CREATE INDEX FOR (n:{table.label}) ON ({properties})")
    while empty.read(_INDEXES_UNDER_CONSTRUCTION):
        time.sleep(0.003)
    _derive(empty, blueprint, None)


def _differences(before: Ledger, after: Ledger) -> list[patch.Difference] | None:
    """None where a patch is impossible or would be slower than a fresh load."""
    if set(before.names()) != set(after.names()):
        return None
    fresh = {name for name in after.names() if after.is_fresh(name)}
    # An edge row of an unchanged layer comes and goes with the nodes at its ends.
    resized = {name for name in fresh if "-" not in name and before.ids(name) != after.ids(name)}
    differences = []
    rows_to_patch = 0
    for name in after.names():
        if name in fresh or resized.intersection(name.split("-")[::2]):
            difference = patch.compare(after.projected(name), before.projected(name).rows)
            rows_to_patch += difference.size()
            if rows_to_patch > _MOST_ROWS_TO_PATCH:
                return None
            if difference.size():
                differences.append(difference)
    return differences


def _derive(graph: Graph, blueprint: Blueprint, changed: set[str] | None) -> None:
    now = graph.read(_NOW)[0]["now"]
    for derivation in blueprint.derivations:
        if changed is None or changed.intersection(("Project", *derivation.reads)):
            derivation.run(graph, now)
