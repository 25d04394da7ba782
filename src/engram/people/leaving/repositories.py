"""Answers `risk repositories`: for each repository of a project, whom it rests on."""

from collections import defaultdict

from engram.core import clock
from engram.core.answer import Answer, Node, Row
from engram.core.text import count, some_of
from engram.history.people.roster import person_node
from engram.people.leaving.knowledge_map import NOBODY, ONE_PERSON, SHARED, Asset, KnowledgeMap, map_knowledge
from engram.people.leaving.presence import QUIET_DAYS
from engram.store.graph.context import QueryContext

# Someone with this share of what active people know of a repository has no second.
_ALONE = 0.8
_ORDER = (NOBODY, ONE_PERSON, SHARED)


def risk_by_repository(ctx: QueryContext, limit: int | None) -> Answer:
    found = map_knowledge(ctx, with_duties=False)
    modules: dict[str, list[Asset]] = defaultdict(list)
    for module in found.modules:
        modules[module.id.partition(":")[0]].append(module)
    if not modules:
        return ctx.no_evidence(f"{ctx.project} had no code then.")
    rows = [_row(name, KnowledgeMap(own, [], found.presence)) for name, own in modules.items()]
    rows.sort(key=lambda row: (_ORDER.index(row["risk"]), -row["importance"], row["repository"]))
    for row in rows[:5]:
        for person in row["holders"][:1]:
            ctx.link(person_node(person), "KNOWS", Node("Repository", row["repository"]))
    alone = [f"{row['repository']} ({row['holders'][0]})" for row in rows if row["risk"] == ONE_PERSON]
    orphans = [row["repository"] for row in rows if row["risk"] == NOBODY]
    summary = f"Of {count(len(rows), 'repository', 'repositories')} with code, {len(alone):,} "
    summary += f"{'rests' if len(alone) == 1 else 'rest'} on one person" + (f": {some_of(alone)}." if alone else ".")
    summary += f" Nobody active holds {some_of(orphans)}." if orphans else ""
    if orphans:
        ctx.note(f"Active means seen in the {QUIET_DAYS} days up to {clock.day(ctx.as_of)}, in any repository.")
    if uncounted := [each["name"] for each in ctx.repositories if each["name"] not in modules]:
        ctx.note(f"Left out for having no code, or only a few lines: {some_of(uncounted)}.")
    return ctx.answer(summary, rows[:limit], {"repositories": len(rows), ONE_PERSON: len(alone), NOBODY: len(orphans)})


def _row(name: str, own: KnowledgeMap) -> Row:
    shares, weight = own.shares(), sum(module.weight for module in own.modules)
    holding = {person for module in own.modules for person in own.holders(module)}
    holders = [person for person in shares if person in holding]
    active = sum(share for person, share in shares.items() if person in own.presence.active)
    is_alone = len(holders) == 1 or (holders and shares[holders[0]] >= _ALONE * active)
    return {
        "repository": name,
        "path": f"{name}:",
        "risk": ONE_PERSON if is_alone else SHARED if holders else NOBODY,
        "holders": holders[: 1 if is_alone else 5],
        "share": round(shares[holders[0]] / weight, 4) if holders and weight else 0.0,
        "quiet": [person for person in list(shares)[:3] if person not in own.presence.active],
        "bus_factor": len(own.key_people()),
        "modules": len(own.modules),
        "fragile_modules": len(own.fragile),
        "importance": round(weight, 4),
    }
