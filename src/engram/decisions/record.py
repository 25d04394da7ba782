"""The record of a decision, whatever its origin: how it is stored, and when it is in force."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Sequence, Set
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NamedTuple

from engram.core.clock import FOREVER
from engram.core.errors import BadInput
from engram.core.redaction import redact
from engram.store.database import Store

# The topic to pass to `mark_changed` after writing decisions or verdicts.
DECISIONS = "decisions"
# The same for the `docs` table.
DOCS = "docs"
# A decision is linked to at most this many of its change's files, the most important first.
MOST_PATHS = 40
# Two quotes are of one decision if this much of the shorter overlaps the other.
_LEAST_OVERLAP = 0.5

type Origin = Literal["commit", "thread", "comment", "proposal", "interview", "conversation", "user"]
type Verdict = Literal["confirmed", "rejected"]

# The origins that a build finds in a repository's texts. The source of such a decision starts with its origin.
EXTRACTED: tuple[Origin, ...] = ("commit", "thread", "comment")


@dataclass(frozen=True, kw_only=True)
class Decision:
    # By default a hash of the source and the quote. See `_carry_over` for the exception.
    id: str = ""
    origin: Origin
    # Identifies the quoted text, such as "commit:SHA", and is the same in every build.
    source: str
    # The repository of `paths`. If None, they are written as a user would type them.
    repository_id: int | None = None
    # The decision in words that need no context.
    statement: str
    quote: str
    # The source's title, for display.
    title: str = ""
    url: str = ""
    # The id of the author's signature.
    author_id: int | None = None
    confidence: float = 1.0
    valid_from: int
    # An end date that the source itself gives, such as a withdrawn proposal's, and its status from then on.
    valid_to: int = FOREVER
    ending: str = "superseded"
    # The commit that landed the change in which it was made.
    landed_as: str = ""
    # Whether it reverts what it supersedes. If it is reverted in turn, that is in force again.
    reverts: bool = False
    # Files or folders.
    paths: tuple[str, ...] = ()
    supersedes: tuple[str, ...] = ()
    # The time and commit of the change after which its lines were gone. A build finds these; see `lapsing.py`.
    gone_at: int = FOREVER
    gone_in: str = ""
    # Whether a person stated or confirmed it. It is then only flagged when its lines are gone, and does not lapse.
    is_vouched: bool = False
    # The source's whole text. It is checked, and not stored.
    text: str = field(repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", self.id or decision_id(self.source, self.quote))

    @property
    def commits(self) -> list[str]:
        """The commit that is quoted, if one is, and the one that landed the change."""
        quoted = self.source.removeprefix("commit:") if self.source.startswith("commit:") else ""
        return list(dict.fromkeys(filter(None, (quoted, self.landed_as))))

    @property
    def is_verbatim(self) -> bool:
        """Whether the quote is in the text, once secrets and addresses are removed from both."""
        return bool(self.quote.strip()) and redact(self.quote) in redact(self.text)


_COLUMNS = [each.name for each in fields(Decision) if each.name not in ("gone_at", "gone_in", "is_vouched", "text")]
_SELECT = f"""
SELECT {", ".join(_COLUMNS)}, coalesce(gone_at, {FOREVER}) AS gone_at, coalesce(gone_in, '') AS gone_in,
       origin NOT IN {EXTRACTED} OR verdict IS 'confirmed' AS is_vouched
FROM decisions LEFT JOIN lapses ON lapses.project_id = :project AND lapses.decision_id = id
LEFT JOIN verdicts ON verdicts.project_id = :project AND verdicts.decision_id = id
WHERE decisions.project_id = :project AND ({{condition}}) ORDER BY valid_from, id"""
_WRITE = f"REPLACE INTO decisions VALUES (?{', ?' * len(_COLUMNS)})"
_OF_ORIGINS = """
SELECT * FROM decisions WHERE project_id = :project AND origin IN (SELECT value FROM json_each(:origins))
AND (:repository IS NULL OR repository_id = :repository)"""
_HELD_EARLIER = """
SELECT value FROM json_each(?) CROSS JOIN decisions ON project_id = ? AND decisions.id = value AND +repository_id < ?"""
# Everything that people enter about an extracted decision: its id, or its `question_subject`.
_REFERENCES = """
SELECT decision_id FROM verdicts WHERE project_id = :project
UNION SELECT value FROM decisions, json_each(supersedes) WHERE project_id = :project AND origin = 'user'
UNION SELECT subject FROM answers WHERE project_id = :project
UNION SELECT subject FROM answer_drafts"""


def decision_id(source: str, quote: str) -> str:
    return hashlib.sha256(f"{source}\n{redact(quote)}".encode(errors="replace")).hexdigest()[:12]


def question_subject(decision_or_module: str) -> str:
    """How an interview's questions, answers and drafts refer to the id of a decision or module."""
    return hashlib.sha256(decision_or_module.encode(errors="replace")).hexdigest()[:8]


def add_decision(store: Store, project_id: int, decision: Decision) -> str:
    """Store one, in place of any with the same source and quote, and return its id."""
    if not decision.is_verbatim:
        raise BadInput("the quote is not in its source: quote the source word for word")
    with store.writing():
        store.execute(_WRITE, _row(project_id, decision))
        store.mark_changed(project_id, DECISIONS)
    return decision.id


def replace_decisions(
    store: Store,
    project_id: int,
    origins: Sequence[Origin],
    decisions: Iterable[Decision],
    *,
    repository_id: int | None = None,
    keep: Collection[str] = (),
    unchanged: Container[str] = (),
) -> None:
    """Replace the stored decisions of these origins, in one repository if given, and carry over what users entered.

    One whose quote is not in its text is left out. Stored ones whose id is in `keep` are never deleted, and
    those in `unchanged` count as given again.
    """
    accepted = {each.id: each for each in decisions if each.is_verbatim}
    scope = {"project": project_id, "origins": json.dumps(origins), "repository": repository_id}
    with store.writing():
        # Repositories may share commits. The decisions in those belong to the one that was added first.
        for (key,) in store.rows(_HELD_EARLIER, (json.dumps(list(accepted)), project_id, repository_id)):
            del accepted[key]
        stored = {row[1]: row for row in store.rows(_OF_ORIGINS, scope) if row[1] not in unchanged}
        old_ids, matched = _carry_over(store, project_id, stored.keys(), accepted)
        for key, each in accepted.items() if old_ids else ():
            supersedes = tuple(sorted(old_ids.get(older, older) for older in each.supersedes))
            accepted[key] = replace(each, id=old_ids.get(key, key), supersedes=supersedes)
        gone = stored.keys() - accepted.keys() - matched - set(keep)
        fresh = [row for each in accepted.values() if (row := _row(project_id, each)) != stored.get(each.id)]
        store.execute_many("DELETE FROM decisions WHERE project_id = ? AND id = ?", [(project_id, key) for key in gone])
        store.execute_many(_WRITE, fresh)
        if gone or fresh:
            store.mark_changed(project_id, DECISIONS, repository_id=repository_id)


def _carry_over(
    store: Store, project_id: int, stored: Set[str], extracted: dict[str, Decision]
) -> tuple[dict[str, str], set[str]]:
    """Where a decision that users referred to comes back with other quote boundaries or commit id, it keeps its id.

    If it was split, the closest part gets the id and the others a copy of its verdict. If several were merged, one
    gives its id (a confirmed one first) and the others stay as they are.

    Returns:
        The old id for each new one that it replaces; and the ids of all old decisions that came back.
    """
    referenced = {each for (each,) in store.rows(_REFERENCES, {"project": project_id})}
    missing = {key for key in stored - extracted.keys() if key in referenced or question_subject(key) in referenced}
    if not missing:
        return {}, set()
    said = verdicts(store, project_id)
    unseen = [extracted[key] for key in extracted.keys() - stored - said.keys()]
    missed = [each for each in stored_decisions(store, project_id) if each.id in missing]
    sql = "SELECT 1 FROM commits WHERE repository_id = ? AND sha = ?"
    rewritten = {old.id for old in missed if old.landed_as and not store.value(sql, (old.repository_id, old.landed_as))}

    def needed(old: Decision, new: Decision) -> float | None:
        """The overlap that makes them one decision, if any does."""
        # In one change, the same words may be quoted from a commit message or from the pull request.
        if new.source == old.source or new.landed_as == old.landed_as != "":
            return _LEAST_OVERLAP
        # After a rebase, an amend or a squash, they are in a commit with another id.
        return 1 if old.id in rewritten and (new.author_id == old.author_id or old.quote in new.quote) else None

    matches = sorted(
        (old.quote != redact(new.quote), said.get(old.id, "unjudged"), -share, old.id, new.id)
        for old in missed
        for new in unseen
        if (least := needed(old, new))
        if (share := max(_overlap(old.quote, new.quote), _overlap(old.statement, new.statement))) >= least
    )
    old_ids: dict[str, str] = {}
    for *_, old_id, new_id in matches:
        if new_id not in old_ids and old_id not in old_ids.values():
            old_ids[new_id] = old_id
    for *_, old_id, new_id in reversed(matches):
        if new_id not in old_ids and old_id in said:
            set_verdict(store, project_id, new_id, said[old_id])
    return old_ids, {old_id for *_, old_id, _ in matches}


def _overlap(one: str, other: str) -> float:
    """The share of the shorter text's words that overlap: it is inside the other, or one ends as the other begins."""
    short, long = sorted((re.findall(r"\w+", redact(text).lower()) for text in (one, other)), key=len)
    if f" {' '.join(short)} " in f" {' '.join(long)} ":
        return 1.0
    sizes = range(1, len(short))
    return max((n / len(short) for n in sizes if short[-n:] == long[:n] or short[:n] == long[-n:]), default=0.0)


def withdraw_decisions(store: Store, project_id: int, source: str) -> int:
    """Remove the decisions quoted from one source, and return how many there were."""
    with store.writing():
        gone = store.rows(
            "DELETE FROM decisions WHERE project_id = ? AND source = ? RETURNING id", (project_id, source)
        )
        if gone:
            store.mark_changed(project_id, DECISIONS)
    return len(gone)


def stored_decisions(store: Store, project_id: int, condition: str = "1", **parameters: object) -> list[Decision]:
    """A project's decisions that meet an SQL condition, oldest first. Their `text` is only the quote."""
    found = store.records(_SELECT.format(condition=condition), {"project": project_id, **parameters})
    for each in found:
        each.update({name: tuple(json.loads(each[name])) for name in ("paths", "supersedes")})
        each.update({name: bool(each[name]) for name in ("reverts", "is_vouched")})
    return [Decision(**each, text=each["quote"]) for each in found]


def ids_by_source(store: Store, project_id: int, origin: Origin) -> dict[str, str]:
    """For an origin whose sources each give one decision."""
    return dict(
        store.rows("SELECT source, id FROM decisions WHERE project_id = ? AND origin = ?", (project_id, origin))
    )


def set_verdict(store: Store, project_id: int, decision: str, verdict: Verdict | None) -> None:
    with store.writing():
        store.execute("DELETE FROM verdicts WHERE project_id = ? AND decision_id = ?", (project_id, decision))
        if verdict:
            store.execute("INSERT INTO verdicts VALUES (?, ?, ?)", (project_id, decision, verdict))
        store.mark_changed(project_id, DECISIONS)


def verdicts(store: Store, project_id: int) -> dict[str, Verdict]:
    return dict(store.rows("SELECT decision_id, verdict FROM verdicts WHERE project_id = ?", (project_id,)))


def _row(project_id: int, decision: Decision) -> tuple[Any, ...]:
    values = {name: getattr(decision, name) for name in _COLUMNS}
    values.update({name: redact(values[name]) for name in ("statement", "quote", "title")})
    values.update({name: json.dumps(values[name]) for name in ("paths", "supersedes")})
    return (project_id, *values.values())


class Validity(NamedTuple):
    valid_from: int
    valid_to: int
    # The times at which it was reverted and restored, alternately.
    pauses: tuple[int, ...] = ()
    # Whether it ended because its lines were gone, and not by a later decision.
    lapsed: bool = False

    def spans(self) -> list[tuple[int, int]]:
        times = (self.valid_from, *self.pauses, self.valid_to)
        return list(zip(times[::2], times[1::2], strict=True))


def validities(decisions: Sequence[Decision]) -> dict[str, Validity]:
    """When each decision is in force. To be superseded or to lapse is final; a revert lasts until it is reverted."""
    successors: dict[str, list[Decision]] = defaultdict(list)
    for decision in decisions:
        for older in decision.supersedes:
            if older != decision.id:
                successors[older].append(decision)
    # When each revert was in effect. Going from the newest back means that reverts of a revert come first.
    standing: dict[str, list[tuple[int, int]]] = {}
    found = {}
    for decision in sorted(decisions, key=lambda each: -each.valid_from):
        undone = [
            span
            for newer in successors[decision.id]
            if newer.reverts
            for span in standing.get(newer.id, [(newer.valid_from, FOREVER)])
        ]
        if decision.reverts:
            standing[decision.id] = _without(decision.valid_from, FOREVER, undone).spans()
        replaced_at = [newer.valid_from for newer in successors[decision.id] if not newer.reverts]
        validity = _without(decision.valid_from, min([decision.valid_to, *replaced_at]), undone)
        # If a later decision took the lines away, that says more, and may itself be reverted.
        is_explained = any(newer.valid_from == decision.gone_at for newer in successors[decision.id])
        if decision.gone_at < validity.valid_to and not (decision.is_vouched or is_explained):
            validity = _without(decision.valid_from, decision.gone_at, undone)._replace(lapsed=True)
        found[decision.id] = validity
    return found


def _without(start: int, end: int, gaps: list[tuple[int, int]]) -> Validity:
    end = max(start, end)
    pauses: list[int] = []
    for gap_start, gap_end in sorted((max(start, first), last) for first, last in gaps if first < end and start < last):
        if pauses and gap_start <= pauses[-1]:
            pauses[-1] = max(pauses[-1], gap_end)
        else:
            pauses += [gap_start, gap_end]
    if pauses and pauses[-1] >= end:
        return Validity(start, pauses[-2], tuple(pauses[:-2]))
    return Validity(start, end, tuple(pauses))
