"""Answers `central` by PageRank over RELIES_ON, which links authors to their approvers of the past year."""

from collections import defaultdict
from functools import partial

from engram.core.answer import Answer, Row
from engram.core.clock import YEAR
from engram.core.text import count, listing
from engram.history.limits import note_limits
from engram.history.people.roster import person_node
from engram.history.windows import THESE_CHANGES, changes_affected
from engram.people.remembering import remembered
from engram.store.graph import bulk
from engram.store.graph.client import Graph
from engram.store.graph.context import QueryContext
from engram.store.graph.layer import Derivation, Edges, GraphDelta, Nodes

# Binds `decider` and `act` for each `change`. With no recorded approval, merging another's change counts as one.
DECIDED = """
OPTIONAL MATCH (change)<-[approval:APPROVED|SELF_APPROVED]-() WITH {keep}change, count(approval) AS approvals
MATCH (change)<-[act:APPROVED|MERGED]-(decider:Person)
WHERE type(act) = 'APPROVED' OR (approvals = 0 AND NOT (change)<-[:AUTHORED]-(decider))"""
MERGE_NOTE = "Where a change has no approval on record, a merge by someone other than its author counts as one."

_ACTS = ("AUTHORED", "APPROVED", "SELF_APPROVED", "MERGED")
_IN_THE_YEAR = f"WHERE $as_of - {YEAR} < change.at AND change.at <= $as_of WITH DISTINCT change"
_EVERY_CHANGE = f"MATCH (change:Change) {_IN_THE_YEAR}"
_THESE_AUTHORS = "UNWIND $people AS key MATCH (author:Person {id: key}) WITH author"
_THEIR_CHANGES = f"{_THESE_AUTHORS} MATCH (author)-[:AUTHORED]->(change:Change) {_IN_THE_YEAR}"
_AUTHORS = f"{THESE_CHANGES} MATCH (change)<-[:AUTHORED]-(author) RETURN DISTINCT author.id AS id"

_PAIRS = f"""{DECIDED.format(keep="")}
WITH change, act, decider
MATCH (change)<-[:AUTHORED]-(author:Person) WHERE author <> decider
WITH author, decider, count(DISTINCT change) AS n, count(CASE type(act) WHEN 'MERGED' THEN 1 END) AS merges"""

# PageRank ignores edge weights, so an edge needs the approver to have decided at least 5% of the author's changes.
_RELIED_ON = f"""{_PAIRS}
WITH author, collect([decider, n]) AS deciders
MATCH (author)-[:AUTHORED]->(own:Change)
WHERE $as_of - {YEAR} < own.at AND own.at <= $as_of AND indegree(own, 'APPROVED', 'SELF_APPROVED', 'MERGED') > 0
WITH author, deciders, count(own) AS changes UNWIND deciders AS each
WITH author, changes, each[0] AS decider, each[1] AS n WHERE 20 * n >= changes"""

_SHOWN = """
MATCH (change:Change) WHERE change.repository IN $repositories AND $since < change.at AND change.at <= $as_of
WITH change.number AS number, indegree(change, 'APPROVED', 'SELF_APPROVED', 'MERGED') > 0 AS shown
RETURN count(CASE WHEN shown THEN 1 END) AS shown, count(CASE WHEN NOT shown THEN number END) AS hidden"""
_MOST_HIDDEN_FOR_EACH_SHOWN = 20

_PAIR_ROWS = f"""{_EVERY_CHANGE}{_PAIRS}
RETURN author.handle AS author, decider.handle AS decider, n, merges,
       coalesce(decider.departed_at <= $as_of, false) AS departed"""
_CREATE = "\nCREATE (author)-[:RELIES_ON {n: n}]->(decider)"
_RELIANCE = _EVERY_CHANGE + _RELIED_ON + "\nRETURN author.handle AS author, decider.handle AS decider"

_PAGE_RANK = """
CALL algo.pageRank('Person', 'RELIES_ON') YIELD node, score
WITH node, score WHERE indegree(node, 'RELIES_ON') + outdegree(node, 'RELIES_ON') > 0
RETURN node.handle AS person, score"""

_TOP = 3


def too_few_approvals(ctx: QueryContext, repositories: list[str], period: int) -> bool:
    """Whether too few pull requests have a known approver or merger to draw conclusions. If so, adds a note."""
    read = partial(ctx.rows, _SHOWN, repositories=repositories, since=ctx.as_of - period)
    counts = remembered(ctx, ("shown", period, *repositories), read)[0]
    if counts["hidden"] <= _MOST_HIDDEN_FOR_EACH_SHOWN * counts["shown"] or not counts["shown"]:
        return False
    ctx.note(
        f"An approver or merger is known for {counts['shown']:,} of {counts['shown'] + counts['hidden']:,} recent pull "
        "requests, which is too few to go by. Build with their reviews (a GitHub token, or --threads)."
    )
    return True


def _cache(graph: Graph, now: int) -> None:
    graph.write("MATCH (:Person)-[relies:RELIES_ON]->(:Person) DELETE relies")
    graph.write(_EVERY_CHANGE + _RELIED_ON + _CREATE, {"as_of": now})


def _refresh(graph: Graph, now: int, growth: GraphDelta) -> None:
    rows = graph.read(_AUTHORS, {"changes": changes_affected(graph, now, growth, YEAR, *_ACTS)})
    people = {row["id"] for row in rows} | {person for person, _ in growth.edges["AUTHORED"]}
    these = {"people": list(people), "as_of": now}
    graph.write(f"{_THESE_AUTHORS} MATCH (author)-[relies:RELIES_ON]->(:Person) DELETE relies", these)
    graph.write(f"{_THEIR_CHANGES}{_RELIED_ON} AND author.id IN $people{_CREATE}", these)


RELIES_ON = Derivation("relies_on", ("Change", *_ACTS), _cache, version=3, refresh=_refresh)


def central(ctx: QueryContext, limit: int) -> Answer:
    pairs = ctx.rows(_PAIR_ROWS)
    note_limits(ctx)
    if pairs and too_few_approvals(ctx, [each["name"] for each in ctx.repositories], YEAR):
        return ctx.no_evidence(f"The history does not show who approves in {ctx.project}.")
    if not pairs:
        return ctx.no_evidence("Nobody is on record as approving or merging another's change in the past year.")
    by_approver: dict[str, list[Row]] = defaultdict(list)
    for pair in sorted(pairs, key=lambda pair: (-pair["n"], pair["author"])):
        by_approver[pair["decider"]].append(pair)
    scores = _page_rank(ctx)
    rows = [
        {
            "person": person,
            "score": round(scores.get(person, 0.0), 4),
            "authors": len(found),
            "approvals": sum(pair["n"] for pair in found),
            "departed": found[0]["departed"],
        }
        for person, found in by_approver.items()
    ]
    rows.sort(key=lambda row: (-row["score"], -row["approvals"], row["person"]))
    for row in rows[: min(limit, _TOP)]:
        for pair in by_approver[row["person"]][:_TOP]:
            ctx.link(person_node(pair["author"]), "RELIES_ON", person_node(row["person"]))
    if any(pair["merges"] for pair in pairs):
        ctx.note(MERGE_NOTE)
    first, others = rows[0], [row["person"] for row in rows[1:_TOP]]
    summary = f"{ctx.project} leans most on {first['person']}, who approved for {count(first['authors'], 'author')}"
    summary += f" in the past year; then on {listing(others)}." if others else " in the past year."
    totals = {"approvers": len(rows), "authors": len({pair["author"] for pair in pairs})}
    return ctx.answer(summary, rows[:limit], totals)


def _page_rank(ctx: QueryContext) -> dict[str, float]:
    """Scores normalised over the people with a RELIES_ON edge, so that isolated people do not dilute them."""
    if ctx.is_now:
        rows = ctx.rows(_PAGE_RANK)
    else:
        ends = [(pair["author"], pair["decider"]) for pair in ctx.rows(_RELIANCE)]
        if not ends:
            return {}
        people = Nodes("Person", ("handle",), sorted({(name, name) for pair in ends for name in pair}))
        with ctx.graph.scratch() as scratch:
            bulk.load(scratch, [people, Edges("Person", "RELIES_ON", "Person", (), ends)])
            rows = ctx.rows(_PAGE_RANK, on=scratch)
    total = sum(row["score"] for row in rows)
    return {row["person"]: row["score"] / total for row in rows}
