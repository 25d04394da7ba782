"""The one model behind every figure: who knows each module and duty, who is still active, and what is written down."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from statistics import median
from typing import NamedTuple

from engram.core.answer import Node, Row
from engram.core.text import count, some_of
from engram.decisions.docs.staleness import described_modules
from engram.history.changes.kinds import CODE, is_sample
from engram.people.expertise.importance import module_surveys, modules_by_importance
from engram.people.expertise.knows import HOLDER_SCORE, module_scores
from engram.people.leaving.duties import Duty, find_duties
from engram.people.leaving.presence import QUIET_DAYS, Presence, find_presence
from engram.store.graph.context import QueryContext

HOLDER_NOTE = f"A holder knows a good part of it, and was seen in the last {QUIET_DAYS} days."
NOBODY, ONE_PERSON, SHARED = "nobody", "one_person", "shared"
# Writing can preserve at most this share of what a person knows.
RECOVERABLE = 0.7
# Someone with this share of what is known about a module holds it, however low the scores are.
LARGE_SHARE = 0.2
# One contribution does not make a second holder beside someone active who knows many times as much.
_LEAST_OF_BEST = 0.2

# A doc or an answer covers about this many lines, and a module never needs more than so many of them.
_LINES_PER_PART, _MOST_PARTS = 150, 4
# Comments and decisions say something about their lines, seldom all.
_EXPLAINED_CREDIT = 0.5
# From this share up, they are worth naming as what is written down.
_WELL_EXPLAINED = 0.5
# A module under both of these, in lines and as a share of the median module, is as good as empty.
_FEWEST_LINES, _LEAST_OF_MEDIAN = 15, 0.25

_ANSWERS = """
MATCH (person:Person)<-[:REMOVES]-(:Scenario)-[:HAS]->(capture:Capture)
WHERE capture.valid_from <= $as_of AND capture.explains
UNWIND capture.assets AS asset
RETURN asset, person.handle AS person"""
_DOCS_NAMED = """
MATCH (doc:Doc) WHERE doc.valid_from <= $as_of AND any(stem IN doc.headline WHERE stem IN $stems)
RETURN doc.name AS name, doc.headline AS headline ORDER BY name"""


@dataclass
class Asset:
    """Something that people know: a code module, or a duty."""

    id: str
    # Its path. For a duty, that is where most of it is done.
    name: str
    importance: float
    # Its fraction of the project's total knowledge.
    weight: float
    # By handle, highest first: KNOWS scores, or for a duty how often each did it.
    scores: dict[str, float]
    # Those who know a good part of it, whether active or not.
    holders: list[str]
    duty: Duty | None = None
    # None where the code was not measured.
    lines: int | None = None
    users: int | None = None
    # The share that comments and decisions explain.
    explained: float = 0.0
    current_docs: list[str] = field(default_factory=list)
    stale_docs: list[str] = field(default_factory=list)
    # How many interview answers each person gave about it.
    answers: Counter[str] = field(default_factory=Counter)

    @property
    def title(self) -> str:
        return self.duty.name if self.duty else self.name

    @property
    def node(self) -> Node:
        return Node("Duty" if self.duty else "Module", self.title)

    def share(self, people: Collection[str]) -> float:
        own = sum(self.scores.get(person, 0) for person in dict.fromkeys(people))
        return own / self.known if own else 0.0

    @cached_property
    def known(self) -> float:
        return sum(self.scores.values())

    @property
    def parts(self) -> int:
        """How many answers it takes to cover it."""
        return max(1, min(_MOST_PARTS, ceil((self.lines or 0) / _LINES_PER_PART)))

    @property
    def unwritten(self) -> float:
        """The share that no doc, comment or decision covers."""
        docs = 1.0 if self.current_docs else 0.5 if self.stale_docs else 0.0
        # No doc of a duty has all of it: access, for one, is seldom written down.
        return (1 - docs / (2 if self.duty else self.parts)) * (1 - _EXPLAINED_CREDIT * self.explained)

    def open_parts(self, person: str) -> int:
        return max(0, self.parts - self.answers[person])

    def credit(self, people: Collection[str]) -> float:
        """The share of what these people know of it that is written down. An answer covers only its author's part."""
        unanswered = sum(self.share([person]) * self.open_parts(person) / self.parts for person in people)
        return 1 - self.unwritten * (unanswered / share if (share := self.share(people)) else 1)

    def points(self, people: Collection[str]) -> float:
        """What it adds to the loss meter if these people leave."""
        return 100 * self.weight * self.share(people) * (1 - RECOVERABLE * self.credit(people))

    def answer_points(self, person: str) -> float:
        """What one more answer of theirs takes off the meter, while a part is open."""
        return 100 * self.weight * self.share([person]) * RECOVERABLE * self.unwritten / self.parts

    def written(self, people: Collection[str]) -> str:
        if any(self.answers[person] for person in people):
            return "answer"
        if self.current_docs or self.stale_docs:
            return "doc" if self.current_docs else "stale_doc"
        return "reasons" if self.explained >= _WELL_EXPLAINED else "nothing"

    def row(self) -> Row:
        return {
            "path": self.name,
            "duty": self.duty.name if self.duty else None,
            "importance": self.importance,
            "lines": self.lines,
            "users": self.users,
            "explained": self.explained,
        }


class KnowledgeMap(NamedTuple):
    # Most important first.
    modules: list[Asset]
    duties: list[Asset]
    presence: Presence

    @property
    def assets(self) -> list[Asset]:
        return self.duties + self.modules

    def holders(self, asset: Asset) -> list[str]:
        return [person for person in asset.holders if person in self.presence.active]

    def risk(self, asset: Asset) -> str:
        return (NOBODY, ONE_PERSON, SHARED)[min(2, len(self.holders(asset)))]

    @property
    def fragile(self) -> list[Asset]:
        """What rests on one person or nobody, with the most at stake first."""
        return sorted((each for each in self.assets if self.risk(each) != SHARED), key=lambda each: -_at_stake(each))

    def row(self, asset: Asset) -> Row:
        holders = self.holders(asset)
        others = [each for each in asset.scores if each in self.presence.active and each not in holders]
        row = asset.row() | {
            "at_stake": round(_at_stake(asset), 4),
            "risk": self.risk(asset),
            "holders": holders,
            "share": round(asset.share(holders[:1]), 4),
            "quiet": [person for person in asset.holders if person not in holders],
            "next": min(others, key=self.presence.occasional.__contains__, default=None),
            "written": asset.written(asset.scores),
        }
        return row | {"evidence": self._evidence(asset, row)}

    def _evidence(self, asset: Asset, row: Row) -> str:
        if asset.duty:
            person = (row["holders"] or asset.holders)[0]
            facts = [f"{person} did {asset.duty.record(person)}"]
        else:
            facts = [count(asset.lines, "line")] if asset.lines else []
            facts += [f"used by {count(asset.users, 'file')}"] if asset.users else []
            facts += [f"{asset.explained:.0%} explained"] if asset.lines else []
        if len(row["holders"]) == 1 and row["holders"][0] in self.presence.occasional:
            facts.append(f"{row['holders'][0]} is only an occasional contributor")
        if not row["holders"] and row["quiet"]:
            facts.append(f"{some_of(row['quiet'], 1, 'others')} went quiet or left")
            facts += [f"{row['next']} has only touched it"] if row["next"] else []
        return "; ".join(facts)

    def shares(self) -> dict[str, float]:
        """Each person's share of what is known, largest first."""
        shares: dict[str, float] = defaultdict(float)
        for asset in self.assets:
            for person, score in asset.scores.items():
                shares[person] += asset.weight * score / asset.known
        return dict(sorted(shares.items(), key=lambda item: (-item[1], item[0])))

    def key_people(self, gone: Collection[str] = ()) -> list[Row]:
        """The fewest active people who, with those `gone`, hold more than half of what the active people know."""
        shares = {person: share for person, share in self.shares().items() if person in self.presence.active}
        total, meters = sum(shares.values()), dict[str, float]()
        held = sum(shares.pop(person, 0.0) for person in gone)
        for person, share in shares.items():
            if held <= total / 2:
                held += share
                meters[person] = 0.0
        for asset in self.assets:
            for person in asset.scores.keys() & meters.keys():
                meters[person] += asset.points([person])
        return [{"person": each, "share": round(shares[each], 4), "meter": round(meters[each], 4)} for each in meters]

    def totals(self) -> Row:
        people, risks = self.key_people(), [self.risk(module) for module in self.modules]
        counts = {"modules": len(risks), ONE_PERSON: risks.count(ONE_PERSON), NOBODY: risks.count(NOBODY)}
        duties = {"duties": len(self.duties), "fragile_duties": sum(self.risk(each) != SHARED for each in self.duties)}
        return {"bus_factor": len(people), "people": people, **counts, **duties}


def _at_stake(asset: Asset) -> float:
    """The points that it would add to the meter if everyone who knows it left."""
    return 100 * asset.weight * (1 - RECOVERABLE * asset.credit(asset.scores))


def map_knowledge(ctx: QueryContext, *, with_duties: bool = True) -> KnowledgeMap:
    presence = find_presence(ctx)
    modules = _code_modules(ctx, presence)
    duties = _duties(ctx, modules) if modules and with_duties else []
    left_for_code = 1 - sum(each.weight for each in duties)
    for module in modules:
        module.weight *= left_for_code
    assets = {each.id: each for each in (*modules, *duties)}
    for row in described_modules(ctx):
        if asset := assets.get(row["module"]):
            (asset.stale_docs if row["stale"] else asset.current_docs).append(row["doc"])
    for row in ctx.rows(_ANSWERS):
        if asset := assets.get(row["asset"]):
            asset.answers[row["person"]] += 1
    return KnowledgeMap(modules, duties, presence)


def _code_modules(ctx: QueryContext, presence: Presence) -> list[Asset]:
    """Without examples, data and nearly empty files. In a project without code, every module counts."""
    everything, surveys = modules_by_importance(ctx), module_surveys(ctx)
    code = [row for row in everything if row["kind"] == CODE]
    if 0 < len(code) < len(everything) / 10:
        ctx.note(f"Only code is counted, which is {len(code):,} of this project's {len(everything):,} modules.")
    usual = median([each["lines"] for each in surveys.values() if each["lines"]] or [1])
    fewest = min(_FEWEST_LINES, _LEAST_OF_MEDIAN * usual)
    product = [
        row for row in code if not is_sample(row["path"]) and surveys.get(row["id"], {}).get("lines", usual) >= fewest
    ]
    rows = product or code or everything
    scores = module_scores(ctx)
    total, modules = sum(row["importance"] for row in rows), []
    for row in rows:
        weight = row["importance"] / total if total else 1 / len(rows)
        measured = {key: value for key, value in surveys.get(row["id"], {}).items() if key != "module"}
        known = scores.get(row["id"], {})
        modules.append(
            Asset(row["id"], row["name"], row["importance"], weight, known, _holders(known, presence), **measured)
        )
    return modules


def _holders(scores: dict[str, float], presence: Presence) -> list[str]:
    best = max((score for person, score in scores.items() if person in presence.recent), default=0)
    enough = max(min(HOLDER_SCORE, LARGE_SHARE * sum(scores.values())), _LEAST_OF_BEST * best)
    return [person for person, score in scores.items() if score >= enough]


def _duties(ctx: QueryContext, modules: list[Asset]) -> list[Asset]:
    duties = find_duties(ctx, {each.id: each.weight for each in modules})
    stems = sorted({each.kind.doc for each in duties} - {""})
    docs, total = ctx.rows(_DOCS_NAMED, stems=stems) if stems else [], sum(each.importance for each in modules)
    return [
        Asset(each.id, each.path, round(min(1, each.weight * total), 4), each.weight, dict(each.counts), each.holders,
              each, current_docs=[doc["name"] for doc in docs if each.kind.doc in doc["headline"]])
        for each in sorted(duties, key=lambda each: -each.weight)
    ]  # fmt: skip
