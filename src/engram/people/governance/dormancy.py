"""Who has approved recently in a repository, and whether the loaded data is complete enough to tell."""

from collections import defaultdict
from collections.abc import Callable

from engram.core.answer import Row
from engram.core.clock import DAY, YEAR
from engram.history.naming import path_id
from engram.history.windows import THESE_CHANGES, changes_affected
from engram.store.graph.client import Graph
from engram.store.graph.context import QueryContext
from engram.store.graph.layer import Derivation, GraphDelta

DORMANT_DAYS = 90
# A project counts as recording approvals if at least one change in this many has one.
_MOST_CHANGES_PER_APPROVAL = 5

_RECENT = f"change.at > $as_of - {DORMANT_DAYS * DAY}"

_ACTS = ("APPROVED", "SELF_APPROVED")

_EVERYONE = "MATCH (person:Person) WITH person"
_THESE_PEOPLE = "UNWIND $people AS key MATCH (person:Person {id: key}) WITH person"
_TALLIES = f"""
MATCH (person)-[act:APPROVED|SELF_APPROVED]->(change) WHERE change.at <= $as_of
WITH person, change.repository AS repository, max(change.at) AS last_at,
     sum(CASE WHEN {_RECENT} AND type(act) = 'APPROVED' THEN 1 ELSE 0 END) AS approvals,
     sum(CASE WHEN {_RECENT} AND type(act) = 'SELF_APPROVED' THEN 1 ELSE 0 END) AS self_approvals
RETURN repository, collect([person.id, toInteger(approvals), toInteger(self_approvals), last_at]) AS tallies"""
_COVERAGE = f"""
MATCH (change:Change) WHERE change.at <= $as_of AND (change.has_thread OR change.at > $as_of - {YEAR})
WITH change, indegree(change, 'APPROVED', 'SELF_APPROVED') > 0 AS approved, change.at > $as_of - {YEAR} AS this_year
RETURN change.repository AS repository,
       [count(change.has_thread), count(CASE WHEN approved THEN change.has_thread END),
        count(CASE WHEN this_year THEN 1 END), count(CASE WHEN this_year AND approved THEN 1 END),
        count(CASE WHEN {_RECENT} THEN change.number END), count(CASE WHEN {_RECENT} THEN change.has_thread END)]
       AS coverage"""
_APPROVERS = f"{THESE_CHANGES} MATCH (change)<-[:APPROVED|SELF_APPROVED]-(person) RETURN DISTINCT person.id AS id"
_ALL_CACHED = """
MATCH (root:Directory) WHERE root.tallies IS NOT NULL RETURN root.repository AS repository, root.tallies AS tallies"""
_KEEP = """
UNWIND $rows AS row MATCH (root:Directory {id: row.repository + ':'})
SET root.tallies = row.tallies, root.coverage = row.coverage"""

_CACHED = """
UNWIND $roots AS id
MATCH (root:Directory {id: id}) WHERE root.coverage IS NOT NULL
RETURN root.repository AS repository, root.coverage AS coverage,
       [tally IN root.tallies WHERE $people IS NULL OR tally[0] IN $people] AS tallies"""

_NONE: Row = {"approvals": 0, "self_approvals": 0, "last_at": None}


class Dormancy:
    def __init__(self, ctx: QueryContext, people: list[int] | None = None) -> None:
        """Load the counts for these person ids, or for everyone."""
        self._ctx = ctx
        roots = [path_id(each["name"], "") for each in ctx.repositories]
        if ctx.is_now:
            rows = ctx.rows(_CACHED, roots=roots, people=people)
        else:
            rows = _with_coverage(ctx.rows(_EVERYONE + _TALLIES), ctx.rows)
        verdicts = {each["name"]: each["threads"]["verdicts"] for each in ctx.repositories}
        self._known = {row["repository"] for row in rows if _is_recorded(verdicts[row["repository"]], *row["coverage"])}
        self._records = {
            (row["repository"], person): dict(zip(_NONE, tally, strict=True))
            for row in rows
            for person, *tally in row["tallies"]
        }

    def known(self, repository: str) -> bool:
        """Whether approvals are recorded well enough that having none means being dormant."""
        return repository in self._known

    def record(self, repository: str, person: int | None) -> Row:
        """Their recent `approvals` and `self_approvals`, and the time of their latest of either (`last_at`)."""
        return self._records.get((repository, person), _NONE)

    def dormant(self, repository: str, person: int | None) -> bool | None:
        record = self.record(repository, person)
        if record["approvals"] or record["self_approvals"]:
            return False
        return True if person is not None and self.known(repository) else None

    def note_if_unknown(self, repository: str) -> None:
        if not self.known(repository):
            self._ctx.note(
                f"Who is dormant is unknown: too few recent approvals are loaded for {repository}. "
                "Build it with its pull requests (a GitHub token, or --threads)."
            )


def _is_recorded(
    verdicts: bool,
    threaded: int,
    threaded_approved: int,
    year: int,
    year_approved: int,
    pulls: int,
    pulls_threaded: int,
) -> bool:
    """Whether threads have approvals and cover half the recent pull requests, or else trailers are common."""
    in_threads = threaded > 0 and (verdicts or _MOST_CHANGES_PER_APPROVAL * threaded_approved >= threaded)
    if in_threads:
        return 2 * pulls_threaded >= pulls
    return _MOST_CHANGES_PER_APPROVAL * year_approved >= year > 0


def _with_coverage(rows: list[Row], read: Callable[[str], list[Row]]) -> list[Row]:
    """One row for each repository that has `tallies` in any of these."""
    tallies: dict[str, list[list[int]]] = defaultdict(list)
    for row in rows:
        tallies[row["repository"]] += row["tallies"]
    coverage = {row["repository"]: row["coverage"] for row in read(_COVERAGE)} if any(tallies.values()) else {}
    return [
        {"repository": name, "tallies": sorted(each), "coverage": coverage.get(name, [0] * 6)}
        for name, each in tallies.items()
        if each
    ]


def _keep(graph: Graph, now: int, tallies: list[Row]) -> None:
    rows = _with_coverage(tallies, lambda query: graph.read(query, {"as_of": now}))
    graph.write("MATCH (root:Directory {path: ''}) SET root.tallies = NULL, root.coverage = NULL")
    graph.write(_KEEP, {"rows": rows})


def _cache(graph: Graph, now: int) -> None:
    _keep(graph, now, graph.read(_EVERYONE + _TALLIES, {"as_of": now}))


def _refresh(graph: Graph, now: int, growth: GraphDelta) -> None:
    rows = graph.read(_APPROVERS, {"changes": changes_affected(graph, now, growth, DORMANT_DAYS * DAY)})
    people = {row["id"] for row in rows} | {person for act in _ACTS for person, _ in growth.edges[act]}
    kept = [
        row | {"tallies": [each for each in row["tallies"] if each[0] not in people]} for row in graph.read(_ALL_CACHED)
    ]
    _keep(graph, now, kept + graph.read(_THESE_PEOPLE + _TALLIES, {"people": list(people), "as_of": now}))


TALLIES = Derivation("approval tallies", ("Directory", "Change", *_ACTS), _cache, refresh=_refresh)
