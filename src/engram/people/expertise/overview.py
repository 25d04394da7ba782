"""A project at a glance: its size, and who knows its most important modules."""

from engram.core import clock
from engram.core.answer import Answer, Node, Row
from engram.core.text import count
from engram.history.changes.kinds import CODE
from engram.history.limits import note_limits
from engram.history.people.roster import person_node
from engram.people.expertise.importance import modules_by_importance
from engram.people.expertise.knows import module_scores
from engram.store.graph.context import QueryContext

_CHANGES = "MATCH (change:Change) WHERE change.at <= $as_of RETURN count(change) AS changes, min(change.at) AS first"
_PEOPLE = """
MATCH (person:Person)-[act:AUTHORED|REVIEWED|COMMENTED|APPROVED|MERGED]->(:Change) WHERE act.at <= $as_of
RETURN count(DISTINCT person) AS people"""
# A faster form for the present: it uses node degrees, less the edges that lead to proposals.
_PEOPLE_BY_NOW = """
MATCH (person:Person)
OPTIONAL MATCH (person)-[named:AUTHORED|APPROVED]->(:Proposal)
WITH person, count(named) AS proposals
WHERE outdegree(person, 'AUTHORED', 'REVIEWED', 'COMMENTED', 'APPROVED', 'MERGED') > proposals
RETURN count(person) AS people"""
_DEPARTED = "MATCH (person:Person) WHERE person.departed_at <= $as_of RETURN person.handle AS person"
_MODULES = """
MATCH (module:Module) WHERE module.valid_from <= $as_of AND $as_of < module.valid_to RETURN count(module) AS modules"""
_FILES = """
MATCH (:File)-[place:IN]->(:Module) WHERE place.valid_from <= $as_of AND $as_of < place.gone_at
RETURN count(place) AS files"""


def project_size(ctx: QueryContext) -> Row:
    """The `changes`, `people`, `modules` and `files` of that time, and the date of the `first` change."""
    queries = (_CHANGES, _PEOPLE_BY_NOW if ctx.is_now else _PEOPLE, _MODULES, _FILES)
    return {key: value for query in queries for key, value in ctx.rows(query)[0].items()}


def describe_size(size: Row) -> str:
    people = count(size["people"], "person", "people")
    return f"{count(size['changes'], 'change')} by {people} in {count(size['modules'], 'module')}"


def overview(ctx: QueryContext, limit: int) -> Answer:
    totals = project_size(ctx)
    first = totals.pop("first")
    note_limits(ctx)
    if not totals["changes"]:
        return ctx.no_evidence(f"{ctx.project} had no changes by {clock.day(ctx.as_of)}.", totals)
    scores, departed = module_scores(ctx), {row["person"] for row in ctx.rows(_DEPARTED)}
    modules = modules_by_importance(ctx)
    # Code comes first, unless the project is mostly something else, such as documents.
    if sum(module["kind"] == CODE for module in modules[: 10 * limit]) >= min(len(modules), 10 * limit) / 10:
        modules.sort(key=lambda module: module["kind"] != CODE)
    rows = [
        {
            "module": each["name"],
            "kind": each["kind"],
            "importance": each["importance"],
            "knowers": [person for person in scores.get(each["id"], ()) if person not in departed][:3],
        }
        for each in modules[:limit]
    ]
    for row in rows[:3]:
        for person in row["knowers"][:1]:
            ctx.link(person_node(person), "KNOWS", Node("Module", row["module"]))
    for repository in ctx.repositories:
        ctx.cite(repository["name"], repository["url"])
    summary = f"{ctx.project} has {describe_size(totals)}, from {clock.day(first)} to {clock.day(ctx.as_of)}."
    return ctx.answer(summary, rows, totals)
