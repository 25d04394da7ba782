"""When each person last did anything in the project."""

from engram.core.answer import Row
from engram.core.clock import YEAR
from engram.store.graph.client import Graph
from engram.store.graph.context import QueryContext
from engram.store.graph.layer import Derivation, GraphDelta

_ACTS = ("AUTHORED", "REVIEWED", "COMMENTED", "APPROVED", "MERGED")
_THESE = "UNWIND $people AS id MATCH (person:Person {id: id})"
_LATEST = f""" WITH person
OPTIONAL MATCH (person)-[act:{"|".join(_ACTS)}]->() WHERE act.at <= $as_of WITH person, max(act.at) AS at
"""


def mark_inactive(ctx: QueryContext, rows: list[Row]) -> None:
    """Adds `inactive_since`: a time for those who have done nothing in the whole project for a year, else None.

    Each row has a person's `id`, their `last_active` from the graph, and a time when they were seen, `last_seen`.
    """
    year_ago = ctx.as_of - YEAR
    last = {row["id"]: row["last_active"] for row in rows if row["last_seen"] <= year_ago}
    if last and not ctx.is_now:
        last = {
            row["id"]: row["at"] for row in ctx.rows(f"{_THESE}{_LATEST}RETURN person.id AS id, at", people=[*last])
        }
    for row in rows:
        row["inactive_since"] = at if (at := last.get(row["id"])) and at <= year_ago else None


def _cache(graph: Graph, now: int) -> None:
    graph.write(f"MATCH (person:Person){_LATEST}SET person.last_active = at", {"as_of": now})


def _refresh(graph: Graph, now: int, growth: GraphDelta) -> None:
    people = sorted({person for act in _ACTS for person, _ in growth.edges[act]})
    graph.write(f"{_THESE}{_LATEST}SET person.last_active = at", {"as_of": now, "people": people})


LAST_ACTIVE = Derivation("last active", _ACTS, _cache, refresh=_refresh, shared=("Person", "last_active"))
