"""What would leave with some people, and the answer to `loss`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engram.core import clock
from engram.core.answer import Answer, Row
from engram.core.text import count, count_all, listing
from engram.history.limits import note_limits
from engram.history.people.roster import find_person, person_node
from engram.history.subjects import Unresolved
from engram.people.leaving.knowledge_map import LARGE_SHARE, Asset, KnowledgeMap, map_knowledge
from engram.people.leaving.succession import HeirChoice, choose_heirs
from engram.store.graph.context import QueryContext

if TYPE_CHECKING:
    from engram.code.view import CodeView

_TRACED = 5


@dataclass(frozen=True)
class Exposure:
    """What one module or duty stands to lose."""

    asset: Asset
    leavers: tuple[str, ...]
    share: float
    points: float
    # Its active holders now, and those of them who stay.
    before: list[str]
    left: list[str]

    @property
    def held(self) -> bool:
        return any(each in self.leavers for each in self.asset.holders)

    @property
    def led(self) -> bool:
        """Whether the active person who knows it best is leaving."""
        return any(each in self.leavers for each in self.before[:1])

    @property
    def fragile(self) -> bool:
        return len(self.left) <= 1

    @property
    def at_risk(self) -> bool:
        return self.share >= LARGE_SHARE or self.led or (self.held and self.fragile)

    def row(self) -> Row:
        return self.asset.row() | {
            "share": round(self.share, 4),
            "points": rounded(self.points),
            "credit": round(self.asset.credit(self.leavers), 4),
            "written": self.asset.written(self.leavers),
            "at_risk": self.at_risk,
            "fragile": self.fragile,
            "holders": self.left,
        }


class Loss:
    def __init__(self, known: KnowledgeMap, leavers: Sequence[str]) -> None:
        self.known, self.leavers = known, tuple(leavers)
        # What the leavers know, most points first.
        self.exposures = [
            Exposure(
                asset, self.leavers, share, asset.points(leavers), holders, [p for p in holders if p not in leavers]
            )
            for asset in known.assets
            if (share := asset.share(leavers))
            for holders in [known.holders(asset)]
        ]
        self.exposures.sort(key=lambda each: (-each.points, -each.share, each.asset.id))
        self.at_risk = [each for each in self.exposures if each.at_risk]
        self.meter = rounded(sum(each.points for each in self.exposures))

    def totals(self) -> Row:
        """The figures that `loss`, `what-if leave`, `interview` and `handover` all give."""
        left = [len(each.left) for each in self.at_risk if not each.asset.duty]
        recoverable = sum(
            each.asset.answer_points(person) * each.asset.open_parts(person)
            for each in self.exposures
            for person in self.leavers
        )
        return {
            "people": list(self.leavers),
            "share": round(sum(each.asset.weight * each.share for each in self.exposures), 4),
            "meter": self.meter,
            "recoverable": rounded(recoverable),
            "at_risk": len(left),
            "fragile": left.count(0) + left.count(1),
            "one_person": left.count(1),
            "nobody": left.count(0),
            "duties_at_risk": [each.asset.title for each in self.at_risk if each.asset.duty],
        }

    def summary(self) -> str:
        totals = self.totals()
        left = count_all(
            (totals["nobody"], "left with nobody", "left with nobody"),
            (totals["one_person"], "left with one person", "left with one person"),
        )
        sentence = (
            f"{listing(self.leavers)} {'holds' if len(self.leavers) == 1 else 'hold'} {totals['share']:.1%} of what is "
            f"known; less what is written down, {self.meter:.1f}% is lost. "
            f"At risk: {count(totals['at_risk'], 'module')}{f' ({left})' if left else ''}"
        )
        return sentence + (f", and {listing(duties)}." if (duties := totals["duties_at_risk"]) else ".")

    def heirs(
        self, ctx: QueryContext, others: Sequence[Exposure] = (), *, explained: bool, views: Sequence["CodeView"] = ()
    ) -> dict[str, HeirChoice]:
        """By asset id, for all that is at risk and for some `others`, which take no part in spreading the load."""
        at_risk, more = [each.asset for each in self.at_risk], [each.asset for each in others if not each.at_risk]
        return choose_heirs(ctx, self.known, self.leavers, at_risk, more, explained=explained, views=views)

    def trace(self, ctx: QueryContext, shown: Sequence[Exposure]) -> None:
        for each in shown[:_TRACED]:
            for person in (*self.leavers, *each.left[:1]):
                trace_knowledge(ctx, person, each.asset)

    def nothing(self, ctx: QueryContext) -> Answer:
        for person in self.leavers:
            if seen := self.known.presence.last_seen.get(person):
                ctx.note(f"{person} was last seen on {clock.day(seen)}.")
        ctx.note("Tests, docs, examples, data and nearly empty files are not counted.")
        summary = f"No current knowledge of the code rests with {listing(self.leavers, 'or')}."
        return ctx.no_evidence(summary, {"meter": 0.0})


def trace_knowledge(ctx: QueryContext, person: str, asset: Asset) -> None:
    if person in asset.scores:
        ctx.link(person_node(person), "DOES" if asset.duty else "KNOWS", asset.node)
        if asset.duty:
            ctx.cite(f"{asset.title}: the latest by {person}", asset.duty.urls[person])


def find_leavers(ctx: QueryContext, spellings: Sequence[str], *, by_part: bool = False) -> list[Row] | Unresolved:
    found = {}
    for spelling in spellings:
        person = find_person(ctx, spelling, by_part=by_part)
        if isinstance(person, Unresolved):
            return person
        if person["bot"] or person["excluded"]:
            what = "taken for a bot" if person["bot"] else "excluded"
            return Unresolved(f"{person['person']} is {what}; `engram people restore` counts them as a person.")
        found[person["id"]] = person
    return list(found.values())


def measure_loss(ctx: QueryContext, people: Sequence[Row]) -> Loss:
    return Loss(map_knowledge(ctx), [each["person"] for each in people])


def rounded(points: float) -> float:
    return round(points, 4)


def loss(ctx: QueryContext, people: Sequence[Row], limit: int) -> Answer:
    note_limits(ctx)
    lost = measure_loss(ctx, people)
    if not lost.exposures:
        return lost.nothing(ctx)
    shown = sorted(lost.exposures, key=lambda each: not each.at_risk)[:limit]
    heirs = lost.heirs(ctx, shown, explained=False)
    lost.trace(ctx, shown)
    if len(shown) < len(lost.at_risk):
        ctx.note(f"These are the first {len(shown):,} of {len(lost.at_risk):,} at risk; --limit shows more.")
    rows = [each.row() | heirs[each.asset.id].row() for each in shown]
    return ctx.answer(
        lost.summary(), rows, lost.totals() | {"modules": sum(not each.asset.duty for each in lost.exposures)}
    )
