"""Who is likely to take over a module: whoever is expected to do most of its work in the next year."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from engram.core import clock
from engram.core.text import some_of
from engram.people.ranking.data import WorkPath, folder_of
from engram.people.ranking.features import WorkItem
from engram.people.ranking.loading import data_around
from engram.people.ranking.model import rank
from engram.people.ranking.reasons import explain_candidate
from engram.people.ranking.standing import StandingLines, read_wrote
from engram.people.ranking.weights import HEIRS, fixed_weights
from engram.people.remembering import people_by_id
from engram.store.graph.context import QueryContext

if TYPE_CHECKING:
    from engram.code.view import CodeView

_NEWCOMER_DAYS = 180

_FIRST_SEEN = """
MATCH (person:Person) WHERE person.handle IN $people WITH person
MATCH (person)-[act:AUTHORED|REVIEWED|COMMENTED|APPROVED|MERGED]->(:Change)
RETURN person.handle AS person, min(act.at) AS at"""
_BEGAN = "MATCH (project:Project) RETURN project.first AS at"


class Heir(NamedTuple):
    person: str
    # The chance that they, rather than another candidate, do most of the module's work in the next year.
    score: float
    reasons: list[str]
    # They first took part in the last half year, in a project that is more than twice that old.
    newcomer: bool = False
    # The functions that both they and a leaver wrote in, as FILE::NAME, most shared first.
    functions: tuple[str, ...] = ()


def likely_heirs(
    ctx: QueryContext,
    modules: Sequence[str],
    leavers: Collection[str],
    limit: int = 3,
    *,
    explained: bool = True,
    views: Sequence["CodeView"] = (),
) -> dict[str, list[Heir]]:
    """Heirs by Module id, best first. Excludes the `leavers` (handles) and anyone who has departed.

    The order needs only the graph. With `views` of the code, the explanation also names the shared functions.
    """
    if not modules:
        return {}
    people, data = people_by_id(ctx), data_around(ctx, [folder_of(each) for each in modules], modules)
    leaving = {person for person, row in people.items() if row["person"] in leavers}
    gone = leaving | {person for person, row in people.items() if row["departed"]}
    known = data.module_parts(ctx.as_of)
    parts = {module: known.get(module) or WorkPath(module, folder_of(module), ()) for module in modules}
    files = [file for part in parts.values() for file in part.files]
    lines = StandingLines(read_wrote(ctx, files)) if explained else None
    works = {module: WorkItem(ctx.as_of, (part,), lines=lines) for module, part in parts.items()}
    rankings = {module: rank(data, work, fixed_weights(HEIRS), gone) for module, work in works.items()}
    chosen = {module: list(ranking.chances)[:limit] for module, ranking in rankings.items()}
    recently = ctx.as_of - _NEWCOMER_DAYS * clock.DAY
    veterans = {data.people[number] for number in set(data.act_person[data.act_at <= recently].tolist())}
    unsure = {person for each in chosen.values() for person in each} - veterans
    newcomers = find_newcomers(ctx, [people[person]["person"] for person in unsure])
    functions: dict[tuple[str, int], list[str]] = {}
    if explained and views:
        from engram.people.ranking.shared_functions import shared_functions

        functions = shared_functions(ctx, views, modules, leaving)

    def heir(module: str, person: int) -> Heir:
        ranking, shared = rankings[module], functions.get((module, person), [])
        reasons = explain_candidate(data, works[module], ranking.evidence, person).reasons if explained else []
        if shared:
            names = some_of(list(dict.fromkeys(each.rpartition("::")[2] for each in shared)), 3)
            reasons.insert(0, f"worked on the same functions: {names}")
        handle = people[person]["person"]
        if explained and handle in newcomers:
            reasons.append(first_seen(newcomers[handle]))
        return Heir(handle, round(ranking.chances[person], 4), reasons, handle in newcomers, tuple(shared))

    return {module: [heir(module, person) for person in each] for module, each in chosen.items()}


def first_seen(at: int) -> str:
    return f"is a newcomer, first seen on {clock.day(at)}"


def find_newcomers(ctx: QueryContext, people: Collection[str]) -> dict[str, int]:
    """By handle, when each of these people who is a newcomer was first seen."""
    recently = ctx.as_of - _NEWCOMER_DAYS * clock.DAY
    if not people or ctx.rows(_BEGAN)[0]["at"] > recently - _NEWCOMER_DAYS * clock.DAY:
        return {}
    return {row["person"]: row["at"] for row in ctx.rows(_FIRST_SEEN, people=sorted(people)) if row["at"] > recently}
