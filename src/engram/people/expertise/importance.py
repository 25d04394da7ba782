"""CO_CHANGES, and how much each module matters.

importance = size × (0.1 + 0.3 × users + 0.1 × PageRank over CO_CHANGES + 0.3 × changes + 0.2 × fixes)

Each is a share of the largest. Counts enter by their square root, so that one huge module does not flatten the
others. Changes and fixes are those of the last two years. Tooling beside the product counts a quarter.
"""

import re
from collections.abc import Callable
from itertools import permutations
from statistics import median
from typing import Any

from engram.core.answer import Row
from engram.core.clock import YEAR
from engram.history.changes.modules import SWEEP_FILES
from engram.history.windows import changes_affected
from engram.people.expertise.knows import FILES_OF_MODULES, IN_PLACE, THESE_MODULES, modules_reached
from engram.store.graph import bulk
from engram.store.graph.client import Graph
from engram.store.graph.context import QueryContext
from engram.store.graph.layer import Derivation, Edges, GraphDelta, Nodes

# The topic passed to `Store.mark_changed` when the measurements of modules change.
SURVEYS = "surveys"


_TOOLING = re.compile(r"(?:hack|scripts?|tools|contrib|misc)/|(?:.*/)?experimental/")
_TOOLING_WEIGHT = 0.25
# Two modules that changed together only once may have done so by chance.
_FEWEST_CO_CHANGES = 2

_WORK = f"""{FILES_OF_MODULES} WHERE NOT file.hub
MATCH (file)<-[touch:TOUCHES]-(change) WHERE touch.weight > 0 AND change.at <= $as_of"""

_PAIRS = f"""{_WORK} AND 1 < change.size AND change.size <= {SWEEP_FILES}
WITH change, collect(DISTINCT module) AS modules
UNWIND modules AS one UNWIND modules AS other
WITH one, other WHERE id(one) < id(other)
WITH one, other, count(*) AS n WHERE n >= {_FEWEST_CO_CHANGES}"""

# Like _PAIRS, but only the pairs that include one of $modules, each once.
_PAIRS_OF_THESE = f"""{THESE_MODULES}{_WORK} AND 1 < change.size AND change.size <= {SWEEP_FILES}
WITH change, collect(DISTINCT module) AS these
MATCH (change)-[touch:TOUCHES]->(file:File) WHERE touch.weight > 0 AND NOT file.hub
WITH change, these, file
MATCH (file)-[place:IN]->(module:Module) WHERE {IN_PLACE}
WITH change, these, collect(DISTINCT module) AS modules
UNWIND these AS one UNWIND modules AS other
WITH one, other WHERE id(one) < id(other) OR NOT other IN these
WITH one, other, count(*) AS n WHERE n >= {_FEWEST_CO_CHANGES}"""

_CREATE = "\nCREATE (one)-[:CO_CHANGES {n: n}]->(other), (other)-[:CO_CHANGES {n: n}]->(one)"

_NAMED_PAIRS = "\nRETURN one.id AS one, other.id AS other"
_CACHED_PAIRS = "MATCH (one:Module)-[:CO_CHANGES]->(other:Module) WHERE id(one) < id(other)"

_PAGE_RANK = """
CALL algo.pageRank('Module', 'CO_CHANGES') YIELD node, score
WITH node, score WHERE outdegree(node, 'CO_CHANGES') > 0
RETURN node.id AS module, score AS value"""

# A fix closes an issue, or calls itself one. A changelog is in every change, which does not make it matter.
_PERIOD = 2 * YEAR
_IS_RECENT = f"$as_of - {_PERIOD} < change.at AND change.at <= $as_of"
_IS_FIX = "outdegree(change, 'FIXES') > 0 OR ((' ' + toLower(change.title)) CONTAINS ' fix') AS is_fix"
_COUNTS = "touch.weight > 0 AND (NOT file.hub OR file.kind = 'code')"
_RECENT_WORK = f"""
MATCH (change:Change) WHERE {_IS_RECENT} WITH change, {_IS_FIX}
MATCH (change)-[touch:TOUCHES]->(file:File) WHERE {_COUNTS}
WITH change, is_fix, touch, file
MATCH (file)-[place:IN]->(module:Module) WHERE {IN_PLACE}
WITH module, change, is_fix, max(touch.weight) AS weight"""
# The same for only $modules.
_RECENT_WORK_ON_THESE = f"""{THESE_MODULES}{FILES_OF_MODULES}
MATCH (file)<-[touch:TOUCHES]-(change) WHERE {_COUNTS} AND {_IS_RECENT}
WITH module, change, max(touch.weight) AS weight WITH module, change, weight, {_IS_FIX}"""
_SUMS = "\nWITH module, sum(weight) AS changes, sum(CASE WHEN is_fix THEN weight ELSE 0 END) AS fixes"
_AS_ROWS = "\nRETURN module.id AS module, changes, fixes"
_KEEP = "\nSET module.recent_changes = changes, module.recent_fixes = fixes"
_FORGET = "\nSET module.recent_changes = NULL, module.recent_fixes = NULL"
_KEPT = """
MATCH (module:Module) WHERE module.recent_changes IS NOT NULL
WITH module, module.recent_changes AS changes, module.recent_fixes AS fixes"""

_SURVEYS = """
MATCH (survey:Survey)
RETURN survey.id AS module, survey.lines AS lines, survey.users AS users, survey.explained AS explained"""

_MODULES = """
MATCH (module:Module) WHERE module.valid_from <= $as_of AND $as_of < module.valid_to
RETURN module.id AS id, module.name AS name, module.path AS path, module.kind AS kind,
       coalesce(module.importance, 0.0) AS importance"""


def module_surveys(ctx: QueryContext) -> dict[str, Row]:
    """The `lines`, `users` and `explained` share of each module of the newest commit that has code, by its id."""
    return {row["module"]: row for row in ctx.rows(_SURVEYS)}


def modules_by_importance(ctx: QueryContext) -> list[Row]:
    """The `id`, `name`, `path`, `kind` and `importance` of each module of that time, most important first."""
    modules = ctx.rows(_MODULES)
    if not ctx.is_now:
        pairs = ctx.rows(_PAIRS + _NAMED_PAIRS)
        page_rank = _page_rank(ctx.graph, pairs, lambda on: ctx.rows(_PAGE_RANK, on=on))
        importance = _blend(page_rank, ctx.rows(_RECENT_WORK + _SUMS + _AS_ROWS), ctx.rows)
        for module in modules:
            module["importance"] = importance.get(module["id"], 0.0)
    return sorted(modules, key=lambda module: (-module["importance"], module["name"]))


def _page_rank(graph: Graph, pairs: list[Row], run: Callable[[Graph], list[Row]]) -> list[Row]:
    """On a temporary graph of only these pairs, in sorted order.

    PageRank cannot filter by date, and its result depends a little on the order and number of a graph's nodes, which
    differ between a graph that was updated and one that was loaded afresh.
    """
    if not pairs:
        return []
    edges = sorted(each for row in pairs for each in permutations((row["one"], row["other"])))
    modules = Nodes("Module", (), sorted({(module,) for module, _ in edges}))
    with graph.scratch() as scratch:
        bulk.load(scratch, [modules, Edges("Module", "CO_CHANGES", "Module", (), edges)])
        return run(scratch)


def _blend(page_rank: list[Row], recent: list[Row], read: Callable[[str], list[Row]]) -> dict[str, float]:
    present = {row["id"]: _TOOLING_WEIGHT if _TOOLING.match(f"{row['path']}/") else 1 for row in read(_MODULES)}
    surveys = [row for row in read(_SURVEYS) if row["module"] in present]

    def shares(rows: list[Row], key: str, power: float) -> dict[str, float]:
        largest = max((row[key] for row in rows), default=0) or 1
        return {row["module"]: (row[key] / largest) ** power for row in rows}

    sizes = shares(surveys, "lines", 0.5)
    # For a module that is not code, or is gone by now.
    usual_size = median([size for size in sizes.values() if size] or [1.0])
    activity = dict.fromkeys(sizes, 0.1)
    for weight, values in (
        (0.3, shares(surveys, "users", 0.5)),
        (0.1, shares(page_rank, "value", 1)),
        (0.3, shares(recent, "changes", 0.5)),
        (0.2, shares(recent, "fixes", 0.5)),
    ):
        for module, value in values.items():
            activity[module] = activity.get(module, 0.1) + weight * value
    return {key: round(sizes.get(key, usual_size) * value * present.get(key, 1), 4) for key, value in activity.items()}


def _cache_co_changes(graph: Graph, now: int) -> None:
    graph.write("MATCH (:Module)-[together:CO_CHANGES]->(:Module) DELETE together")
    graph.write(_PAIRS + _CREATE, {"as_of": now})


def _refresh_co_changes(graph: Graph, now: int, growth: GraphDelta) -> None:
    reached = {"modules": modules_reached(graph, growth), "as_of": now}
    for direction in ("-[together:CO_CHANGES]->", "<-[together:CO_CHANGES]-"):
        graph.write(f"{THESE_MODULES} MATCH (module){direction}(:Module) DELETE together", reached)
    graph.write(_PAIRS_OF_THESE + _CREATE, reached)


def _cache_importance(graph: Graph, now: int) -> None:
    graph.write(f"MATCH (module:Module){_FORGET}")
    graph.write(_RECENT_WORK + _SUMS + _KEEP, {"as_of": now})
    _rank_modules(graph, now)


def _refresh_importance(graph: Graph, now: int, growth: GraphDelta) -> None:
    changes = [*changes_affected(graph, now, growth, _PERIOD), *(change for change, _ in growth.edges["FIXES"])]
    reached = {"modules": modules_reached(graph, growth, changes), "as_of": now}
    graph.write(THESE_MODULES + _FORGET, reached)
    graph.write(_RECENT_WORK_ON_THESE + _SUMS + _KEEP, reached)
    _rank_modules(graph, now)


def _rank_modules(graph: Graph, now: int) -> None:
    page_rank = _page_rank(graph, graph.read(_CACHED_PAIRS + _NAMED_PAIRS), lambda on: on.read(_PAGE_RANK))
    importance = _blend(page_rank, graph.read(_KEPT + _AS_ROWS), lambda query: graph.read(query, {"as_of": now}))
    rows: list[Any] = list(importance.items())
    graph.write("MATCH (module:Module) SET module.importance = 0.0")
    graph.write("UNWIND $rows AS row MATCH (module:Module {id: row[0]}) SET module.importance = row[1]", {"rows": rows})


_READS = ("Module", "IN", "File", "Change", "TOUCHES")
CO_CHANGES = Derivation("co-changes", _READS, _cache_co_changes, refresh=_refresh_co_changes)
IMPORTANCE = Derivation(
    "importance", (*_READS, "FIXES", "Survey"), _cache_importance, version=5, refresh=_refresh_importance
)
