"""KNOWS: how well a person knows some code, from their recent work on it and their lines in it. See `scores.py`."""

import math
from collections.abc import Iterable, Mapping
from itertools import batched

from engram.core.answer import Row
from engram.history.paths import Scope
from engram.people.expertise.scores import FEW_LINES, LINES_PER_POINT, fading
from engram.store.graph.client import Graph
from engram.store.graph.context import QueryContext
from engram.store.graph.layer import Derivation, GraphDelta

LOWEST_SCORE = 0.05
# Someone with at least this score on some code is one of its holders.
HOLDER_SCORE = 0.3

_ROLES = ("AUTHORED", "REVIEWED", "COMMENTED")
_TO_FILES = ("TOUCHES", "CARRIED_TO", "WROTE")

_WORTH = """weight * CASE type(act) WHEN 'AUTHORED' THEN coalesce(act.share, 1.0) WHEN 'REVIEWED' THEN 0.5 ELSE 0.2 END
       * exp((act.at - $as_of) / 31536000.0)"""
_SCORE = f"""recent + CASE WHEN standing * $fading > {FEW_LINES}
  THEN log(1 + (standing * $fading - {FEW_LINES}) / {LINES_PER_POINT}) ELSE 0 END"""

_ACTS = "\nMATCH (change)<-[act:AUTHORED|REVIEWED|COMMENTED]-(person) WHERE act.at <= $as_of"
# A change counts once, at the highest substance among the files it touched. No act is dated before its change. Node
# labels that an edge type implies are omitted, because checking them makes the query a third slower.
_CHANGES = f"""
MATCH (file)<-[touch:TOUCHES|CARRIED_TO]-(change) WHERE touch.weight > 0 OR touch.since <= $as_of
WITH change, max(coalesce(touch.substance, touch.weight)) AS weight{_ACTS}"""
_GIVEN_CHANGES = f"""
UNWIND $changes AS given MATCH (change:Change {{id: given[0]}}) WITH change, given[1] AS weight{_ACTS}"""

# Each binds `person`, and the `lines` and `weight` that they have in `file`. `layers.py` explains `history`.
_LINES_NOW = """
MATCH (file)<-[wrote:WROTE]-(person) WHERE wrote.lines > 0
WITH person, wrote.lines AS lines, wrote.weight AS weight"""
_LINES_THEN = """
MATCH (file)<-[wrote:WROTE]-(person) WHERE wrote.history < $later
WITH person, split(last([step IN split(wrote.history, ',') WHERE step < $later]), ' ') AS step
WITH person, toInteger(step[1]) AS lines, toInteger(step[2]) AS weight"""
_STANDING = "\nRETURN person.id AS id, sum(lines) AS lines, sum(weight) * $fading AS weight"

_KNOWERS = f"""
WITH person, change, act, {_WORTH} AS worth ORDER BY worth DESC
WITH person, sum(worth) AS score, max(act.at) AS last_seen, collect(type(act)) AS roles,
     collect([type(act), change.id])[..3] AS evidence
RETURN person.id AS id, person.handle AS person, person.name AS name, score, last_seen, evidence,
       person.last_active AS last_active,
       size([role IN roles WHERE role = 'AUTHORED']) AS authored,
       size([role IN roles WHERE role = 'REVIEWED']) AS reviewed,
       coalesce(person.departed_at <= $as_of, false) AS departed"""

IN_PLACE = """module.valid_from <= $as_of AND $as_of < module.valid_to
  AND place.valid_from <= $as_of AND $as_of < place.valid_to"""

FILES_OF_MODULES = f"""
MATCH (module:Module)<-[place:IN]-(file:File)
WHERE {IN_PLACE}
WITH module, file"""

_FILES_OF_MODULE = """
WITH module MATCH (module)<-[place:IN]-(file) WHERE place.valid_from <= $as_of AND $as_of < place.valid_to
WITH file"""


def _scores(lines: str) -> str:
    """Module by module, since many small groupings take less time and memory than one large one."""
    return f"""
MATCH (module:Module) WHERE module.valid_from <= $as_of AND $as_of < module.valid_to
CALL {{{_FILES_OF_MODULE}{_CHANGES}
RETURN person, sum({_WORTH}) AS recent, 0 AS standing, max(act.at) AS last_seen
UNION ALL{_FILES_OF_MODULE}{lines}
RETURN person, 0 AS recent, sum(weight) AS standing, null AS last_seen
}}
WITH module, person, sum(recent) AS recent, sum(standing) AS standing, max(last_seen) AS last_seen
WITH module, person, recent, standing, last_seen, {_SCORE} AS score
WHERE score > {LOWEST_SCORE} AND last_seen IS NOT NULL"""


_CREATE = f"""{_scores(_LINES_NOW)}
CREATE (person)-[:KNOWS {{score: score, recent: recent, standing: standing, last_seen: last_seen}}]->(module)"""

_MODULES = "MATCH (module:Module) RETURN collect(module.id) AS ids"
# The engine holds all that a query writes until it ends.
_MODULES_PER_QUERY = 1000

_FADE = f"""
MATCH (:Person)-[knows:KNOWS]->(:Module)
WITH knows, knows.recent * exp(-$elapsed / 31536000.0) AS recent, knows.standing AS standing
SET knows.recent = recent, knows.score = {_SCORE}
WITH knows WHERE knows.score <= {LOWEST_SCORE} DELETE knows"""

# Prefix this to FILES_OF_MODULES to restrict it to $modules.
THESE_MODULES = "UNWIND $modules AS key MATCH (module:Module {id: key}) WITH module"
_FILES_OF_CHANGES = """
UNWIND $changes AS key MATCH (change:Change {id: key}) WITH change MATCH (change)-[:TOUCHES|CARRIED_TO]->(file:File)
RETURN DISTINCT file.id AS id"""
_MODULES_OF_FILES = """
UNWIND $files AS key MATCH (file:File {id: key}) WITH file MATCH (file)-[:IN]->(module:Module)
RETURN DISTINCT module.id AS id"""

_CACHED_SCORES = """
MATCH (person:Person)-[knows:KNOWS]->(module:Module)
WITH module, person, knows.score AS score"""

# As columns, because rows are several times slower to send and decode.
_AS_COLUMNS = """
WITH module, person, score ORDER BY score DESC, person.handle
RETURN module.id AS module, collect(person.handle) AS people, collect(score) AS scores"""


def contributors(ctx: QueryContext, scope: Scope) -> list[Row]:
    """Everyone who worked on a scope, highest score first, including those below `LOWEST_SCORE`.

    `lines` counts their lines there at that time. `evidence` holds the (role, change id) pairs that contribute most.
    """
    rows = ctx.rows(scope.query(_CHANGES + _KNOWERS), scope=scope.id)
    query = scope.query((_LINES_NOW if ctx.is_now else _LINES_THEN) + _STANDING)
    standing = ctx.rows(query, scope=scope.id, **_times(ctx.as_of))
    return _ranked(rows, {row["id"]: (int(row["lines"]), row["weight"]) for row in standing})


def contributors_to(
    ctx: QueryContext, substance: Mapping[int, float], standing: Mapping[int, tuple[int, float]]
) -> list[Row]:
    """The same for any code, given the substance by change id, and the lines and their weight by person id."""
    return _ranked(ctx.rows(_GIVEN_CHANGES + _KNOWERS, changes=sorted(substance.items())), standing)


def _ranked(rows: list[Row], standing: Mapping[int, tuple[int, float]]) -> list[Row]:
    for row in rows:
        row["lines"], weight = standing.get(row["id"], (0, 0))
        row["score"] += math.log1p(max(weight - FEW_LINES, 0) / LINES_PER_POINT)
    return sorted(rows, key=lambda row: (-round(row["score"], 9), row["person"]))


def module_scores(ctx: QueryContext) -> dict[str, dict[str, float]]:
    """By module id and then by handle, highest first."""
    if ctx.is_now:
        rows = ctx.rows(_CACHED_SCORES + _AS_COLUMNS)
    else:
        rows = ctx.rows(_scores(_LINES_THEN) + _AS_COLUMNS, **_times(ctx.as_of))
    return {row["module"]: dict(zip(row["people"], row["scores"], strict=True)) for row in rows}


def _times(moment: int) -> Row:
    return {"as_of": moment, "later": f"{moment + 1:011}", "fading": fading(moment)}


def modules_reached(graph: Graph, growth: GraphDelta, more_changes: Iterable[int] = ()) -> list[str]:
    """The ids of the modules affected by an incremental update of the graph."""
    changes = growth.nodes["Change"].union(more_changes, (end for role in _ROLES for _, end in growth.edges[role]))
    files = growth.nodes["File"] | {file for edge in _TO_FILES for _, file in growth.edges[edge]}
    files |= {row["id"] for row in graph.read(_FILES_OF_CHANGES, {"changes": list(changes)})}
    modules = {row["id"] for row in graph.read(_MODULES_OF_FILES, {"files": list(files)})}
    return sorted(modules | growth.nodes["Module"] | {module for _, module in growth.edges["IN"]})


def _cache(graph: Graph, now: int) -> None:
    graph.write("MATCH (:Person)-[knows:KNOWS]->(:Module) DELETE knows")
    for modules in batched(graph.read(_MODULES)[0]["ids"], _MODULES_PER_QUERY):
        graph.write(THESE_MODULES + _CREATE, {"modules": modules, **_times(now)})


def _refresh(graph: Graph, now: int, growth: GraphDelta) -> None:
    """Decay is the same for everyone, so only the affected modules are recomputed."""
    reached = {"modules": modules_reached(graph, growth), **_times(now)}
    graph.write(f"{THESE_MODULES} MATCH (module)<-[knows:KNOWS]-(:Person) DELETE knows", reached)
    graph.write(_FADE, {"elapsed": now - growth.earlier_now, "fading": fading(now)})
    graph.write(THESE_MODULES + _CREATE, reached)


KNOWS = Derivation("knows", ("Module", "IN", "Change", *_TO_FILES, *_ROLES), _cache, version=2, refresh=_refresh)
