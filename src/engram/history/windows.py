"""For derivations that look back over a fixed period: which changes count differently after a patch of the graph."""

from engram.store.graph.client import Graph
from engram.store.graph.layer import GraphDelta

THESE_CHANGES = "UNWIND $changes AS key MATCH (change:Change {id: key}) WITH change"
_BETWEEN = "MATCH (change:Change) WHERE $since < change.at AND change.at <= $until RETURN change.id AS id"


def changes_affected(graph: Graph, now: int, growth: GraphDelta, period: int, *acts: str) -> list[int]:
    """Those that were written, those on which one of these acts changed, and those that are now too old to count."""
    expired = graph.read(_BETWEEN, {"since": growth.earlier_now - period, "until": now - period})
    acted_on = {change for act in acts for _, change in growth.edges[act]}
    return list(growth.nodes["Change"] | acted_on | {row["id"] for row in expired})
