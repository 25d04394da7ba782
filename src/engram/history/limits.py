"""Notes on what the history at hand cannot show."""

from engram.core import clock
from engram.core.answer import Row
from engram.core.text import count, some_of
from engram.sources.git.program import REFETCH
from engram.store.graph.context import QueryContext

_ANY_REVIEW = """
MATCH (person:Person) WHERE outdegree(person, 'REVIEWED') > 0
WITH person MATCH (person)-[act:REVIEWED]->(:Change) WHERE act.at <= $as_of RETURN act.at AS at LIMIT 1"""
# The changes outside the span of the threads that make it worth a note.
_FEWEST_UNCOVERED = 10


def has_threads(ctx: QueryContext, repository: str) -> bool:
    return any(each["name"] == repository and each["threads"]["joined"] for each in ctx.repositories)


def note_limits(ctx: QueryContext) -> None:
    if shallow := [each["name"] for each in ctx.repositories if each["shallow"]]:
        ctx.note(
            f"{some_of(shallow, 3)} {'are shallow clones' if shallow[1:] else 'is a shallow clone'}, so older work is "
            "missing: run `git fetch --unshallow` there and build again."
        )
    for repository in ctx.repositories:
        if repository["unread_commits"]:
            ctx.note(
                f"The clone of {repository['name']} lacks objects for {count(repository['unread_commits'], 'commit')}, "
                f"so some work is missing: {REFETCH}."
            )
        _note_coverage(ctx, repository["name"], repository["threads"])
    bare = [each["name"] for each in ctx.repositories if not each["threads"]["joined"]]
    if len(bare) < len(ctx.repositories):
        if bare:
            these = f"{some_of(bare, 3)} {'are' if bare[1:] else 'is'}"
            ctx.note(f"{these} built from git alone: only reviews named in commit messages are counted there.")
    elif len(bare) > 1 or ctx.rows(_ANY_REVIEW):
        ctx.note("Built from git alone: only reviews named in commit messages are counted.")
    else:
        ctx.note("No review data: built from git alone.")


def _note_coverage(ctx: QueryContext, name: str, threads: Row) -> None:
    if threads["unfinished"]:
        ctx.note(f"The fetch of {name}'s threads has not finished, so reviews are missing: `engram build` goes on.")
    elif threads["gaps"]:
        ctx.note(f"{count(threads['gaps'], 'thread')} of {name} could not be fetched whole.")
    if not threads["joined"] or threads["unfinished"]:
        return
    if threads["later"] >= _FEWEST_UNCOVERED and ctx.as_of > threads["until"]:
        ctx.note(f"The threads of {name} end on {clock.day(threads['until'])}: later reviews are missing.")
    if threads["missing"] >= max(_FEWEST_UNCOVERED, threads["joined"] / 10):
        known = threads["joined"] + threads["missing"]
        ctx.note(f"Threads are loaded for {threads['joined']:,} of {name}'s {known:,} pull requests.")
    if not threads["verdicts"] and threads["joined"] >= _FEWEST_UNCOVERED:
        ctx.note(f"The threads of {name} hold comments but no reviews, so approvals without words are missing.")
