"""Answers "who knows this code", with the changes that show it."""

from engram.core import clock
from engram.core.answer import Answer, Node, Row
from engram.core.text import count, listing
from engram.history.limits import has_threads
from engram.history.paths import Scope, show
from engram.history.people.roster import person_node
from engram.people.evidence import changes_by_id, cite_change
from engram.people.expertise.knows import LOWEST_SCORE, contributors
from engram.people.expertise.owns import FEWEST_MERGES, Merges, recent_merges
from engram.people.expertise.presence import mark_inactive
from engram.store.graph.context import QueryContext

_MODULE_OF_FILE = """
MATCH (file:File {id: $scope}) WITH file
MATCH (file)-[place:IN]->(module:Module) WHERE place.valid_from <= $as_of AND $as_of < place.valid_to
RETURN module.id AS id, module.repository AS repository, module.path AS path, module.name AS name"""

_EVIDENCE = """
UNWIND $changes AS id
MATCH (change:Change {id: id}) WITH change
MATCH (change)-[touch:TOUCHES|CARRIED_TO]->(file:File) WHERE coalesce(touch.since, 0) <= $as_of
WITH change, touch, file
MATCH (file)-[place:CHILD_OF]->(:Directory)
WHERE place.valid_from <= $as_of AND $as_of < place.valid_to AND place.path STARTS WITH $prefix
WITH change, place ORDER BY $as_of < place.gone_at DESC, coalesce(touch.substance, touch.weight) DESC, place.path
RETURN change.id AS id, change.name AS name, change.title AS title, change.url AS url, change.at AS at,
       collect(place.path)[0] AS path"""

_TOP = 3


def who(ctx: QueryContext, scope: Scope, limit: int) -> Answer:
    everyone = contributors(ctx, scope)
    if knowers := [row for row in everyone if row["score"] > LOWEST_SCORE or row["lines"]]:
        return answer_with(ctx, scope.name, scope, knowers, limit)
    return _nobody(ctx, scope, _module_of(ctx, scope), everyone)


def answer_with(ctx: QueryContext, subject: str, scope: Scope | None, knowers: list[Row], limit: int) -> Answer:
    """`subject` names what the knowers know: the scope, or some lines of it. Code whose file is gone has no scope."""
    module = scope and _module_of(ctx, scope)
    merges = recent_merges(ctx, module) if module else Merges({}, 0)
    owners = merges.owners()
    shown = _with_owners(knowers, merges, limit)
    mark_inactive(ctx, shown + knowers[:_TOP])
    wanted = [(row["person"], role, change) for row in shown[:_TOP] for role, change in row["evidence"]]
    if module:
        _note_merges(ctx, module, merges, [row["person"] for row in knowers[:_TOP]])
    if module and module.name == subject:
        wanted += [(person, "MERGED", merges.mergers[person]["latest"]) for person in owners]
    if scope and scope.label == "Directory":
        _trace_folder(ctx, scope, wanted)
    else:
        _trace(ctx, scope.node if scope and scope.name == subject else Node("Code", subject), wanted)
    if module and module.name != subject:
        for person in owners:
            ctx.link(person_node(person), "OWNS", module.node)
    rows = [
        {
            "person": row["person"],
            "name": row["name"],
            "score": round(row["score"], 4),
            "lines": row["lines"],
            "authored": row["authored"],
            "reviewed": row["reviewed"],
            "last_seen": clock.iso(row["last_seen"]),
            "merge_share": None if (share := merges.share(row["person"])) is None else round(share, 4),
            "owner": row["person"] in owners,
            "departed": row["departed"],
            "inactive_since": row["inactive_since"] and clock.iso(row["inactive_since"]),
        }
        for row in shown
    ]
    totals = {"path": subject, "knowers": len(knowers), "owners": owners}
    return ctx.answer(_summary(subject, module, knowers, merges), rows, totals)


def _module_of(ctx: QueryContext, scope: Scope) -> Scope:
    """Merges are counted per module, or over the whole of a folder."""
    return Scope("Module", **ctx.rows(_MODULE_OF_FILE, scope=scope.id)[0]) if scope.label == "File" else scope


def _with_owners(knowers: list[Row], merges: Merges, limit: int) -> list[Row]:
    """The top `limit` knowers, with owners replacing the last ones if they would otherwise be cut off."""
    owners = merges.owners()
    known = {row["person"] for row in knowers}
    only_merge = [
        {**merges.mergers[person], "score": 0.0, "lines": 0, "authored": 0, "reviewed": 0, "evidence": []}
        for person in owners
        if person not in known
    ]
    ranked = knowers + only_merge
    claims = sorted(range(len(ranked)), key=lambda rank: rank >= _TOP and ranked[rank]["person"] not in owners)
    return [ranked[rank] for rank in sorted(claims[:limit])]


def _summary(subject: str, module: Scope | None, knowers: list[Row], merges: Merges) -> str:
    def named(row: Row) -> str:
        if row["departed"]:
            return f"{row['person']} (departed)"
        since = row["inactive_since"]
        return f"{row['person']} (inactive since {clock.day(since)[:7]})" if since else str(row["person"])

    sentence = f"{named(knowers[0])} knows {'this repository' if subject == '.' else subject.rstrip(':')} best"
    if len(knowers) > 1:
        sentence += f", then {listing([named(row) for row in knowers[1:_TOP]])}"
    if module and (owners := merges.owners()):
        shares = listing([f"{person} ({merges.share(person):.0%})" for person in owners])
        changes = "its changes" if module.name == subject else f"the changes to {module.name.rstrip(':')}"
        sentence += f"; {shares} {'merges' if len(owners) == 1 else 'merge'} {changes}"
    return sentence + "."


def _note_merges(ctx: QueryContext, module: Scope, merges: Merges, top_knowers: list[str]) -> None:
    for person in merges.owners():
        if person not in top_knowers:
            ctx.note(
                f"{person} is an owner, with {merges.share(person):.0%} of the merges, "
                "but is not among the top three knowers."
            )
    threaded = has_threads(ctx, module.repository)
    if merges.known >= FEWEST_MERGES:
        if merges.hidden:
            rest = (
                "were made by a bot, or their threads do not name the merger"
                if threaded
                else "were squashed or made by a bot, which hides the merger from git"
            )
            ctx.note(
                f"Merge shares rest on {merges.known} of {count(merges.known + merges.hidden, 'merge')} in two years; "
                f"the rest {rest}."
            )
    elif merges.hidden and threaded:
        ctx.note("Who merges is unknown: a bot merges here, or the threads do not name the merger.")
    elif merges.hidden:
        ctx.note("Who merges is unknown: a squash merge, or one made by a bot, hides the merger from git.")
    else:
        ctx.note(f"Owners are unknown: {module.name} had fewer than {FEWEST_MERGES} merges in two years.")


def _trace(ctx: QueryContext, code: Node, wanted: list[tuple[str, str, int]]) -> None:
    changes = changes_by_id(ctx, [change for _, _, change in wanted])
    for person, role, change in wanted:
        ctx.link(cite_change(ctx, person, role, changes[change]), "TOUCHES", code)


def _trace_folder(ctx: QueryContext, scope: Scope, wanted: list[tuple[str, str, int]]) -> None:
    """Draw person → change → file for each (handle, role, change id), and cite the change."""
    ids = sorted({change for _, _, change in wanted})
    prefix = f"{scope.path}/" if scope.path else ""
    changes = {row["id"]: row for row in ctx.rows(_EVIDENCE, changes=ids, prefix=prefix)}
    for person, role, change_id in wanted:
        if change := changes.get(change_id):
            file = Node("File", show(ctx, scope.repository, change["path"]))
            ctx.link(cite_change(ctx, person, role, change), "TOUCHES", file)
            ctx.link(file, "CHILD_OF", scope.node)


def _nobody(ctx: QueryContext, scope: Scope, module: Scope, faded: list[Row]) -> Answer:
    if faded:
        last = max(faded, key=lambda row: row["last_seen"])
        ctx.note(
            f"{last['person']} last worked on it, on {clock.day(last['last_seen'])}: too long ago, or too little, to "
            "count."
        )
    wider = module.path if module.path != scope.path else scope.path.rpartition("/")[0]
    if scope.path:
        ctx.note(f"Try the folder: engram who {show(ctx, scope.repository, wider)}")
    return ctx.no_evidence(f"Nobody has current knowledge of {scope.name}.", {"path": scope.name})
