"""The build's work on proposals: links them to changes, records them as decisions and reports status changes."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from engram.core.clock import FOREVER
from engram.core.redaction import redact
from engram.core.text import decode_file
from engram.decisions.record import Decision, decision_id, replace_decisions
from engram.history.build import Build
from engram.history.naming import Names, folders_above
from engram.history.people.resolving import counted_people
from engram.people.governance import IMPLEMENTATIONS
from engram.people.governance.facts import people_by_name
from engram.people.governance.stored_proposals import (
    Proposal,
    decision_source,
    quotes_of,
    replacements,
    stored_proposals,
)
from engram.sources.git.checkout import Checkout
from engram.sources.proposals.records import (
    ADR,
    AGREED,
    DROPPED,
    KEP,
    SUPERSEDED,
    as_markdown,
    mentioned_numbers,
    opening_passage,
)
from engram.store.database import Store
from engram.store.projects import IN_PROJECT
from engram.text.markdown import without_comments

_QUOTED_SECTIONS = {
    KEP: ("summary", "abstract", "motivation", "proposal"),
    ADR: (
        "decision outcome",
        "decision",
        "decisions",
        "proposal",
        "summary",
        "context",
        "context and problem statement",
    ),
}
_MOST_STATUS_NOTES = 20
_MOST_AFFECTED_FILES = 8

_IMPLEMENTING_FILES = f"""
SELECT proposal, change_id, path FROM implementations JOIN changes ON changes.id = change_id
JOIN touches USING (repository_id, change_id) JOIN files ON files.id = file_id
WHERE project_id = ? AND weight = 1 AND files.kind = 'code' AND NOT hub AND files.valid_to = {FOREVER}
  AND proposal LIKE (SELECT name FROM repositories WHERE id = changes.repository_id) || ':%'"""

# A change that names more proposals than this is only listing them.
_MOST_PROPOSALS = 3

_TRACKING_ISSUE = re.compile(
    r"(?i)\b(?:part of|fix(?:es)?|closes|resolves|implements|contributes to|relate[ds] to)"
    r"[: ]+(?:#|(https://\S+)/issues/)(\d{1,7})\b"
)
_GATE = re.compile(r"\b(?:[A-Z]+[a-z0-9]+){2,}[A-Z]*\b")

_CHANGES = f"""
SELECT changes.id, changes.repository_id, changes.title, coalesce(message, '')
FROM changes LEFT JOIN commits USING (repository_id, sha) WHERE changes.{IN_PROJECT}"""
_DESCRIPTIONS = f"""
SELECT change_id, body FROM thread_changes JOIN posts USING (thread_id) WHERE position = 0 AND {IN_PROJECT}"""
_AUTHORS = f"SELECT change_id, signature_id FROM participation WHERE role = 'AUTHORED' AND {IN_PROJECT}"
_TOUCHED = f"""
SELECT change_id, path, kind FROM touches JOIN files ON files.id = file_id WHERE weight > 0 AND touches.{IN_PROJECT}"""


def update_proposals(build: Build, before: list[Proposal]) -> None:
    store, project_id = build.store, build.project.id
    proposals = stored_proposals(store, project_id)
    if not proposals and not before:
        return
    build.progress(f"Linking the proposals of {build.project.name}", 0, 0)
    _report_statuses(build, before, proposals)
    existing = [each for each in proposals if each.exists]
    build.for_each(lambda repository, checkout: _update_quotes(store, repository.id, checkout, existing))
    links = [(project_id, *link) for link in implementations(store, project_id, proposals)]
    if store.replace_rows("implementations", "project_id", project_id, links, ["project_id", "change_id", "proposal"]):
        store.mark_changed(project_id, IMPLEMENTATIONS)
    replace_decisions(store, project_id, ["proposal"], _decisions(store, project_id, proposals))


def _report_statuses(build: Build, before: list[Proposal], after: list[Proposal]) -> None:
    earlier = {(each.repository_id, each.origin): each.latest("status") for each in before if each.exists}
    changed = [
        f"{each.name} ({each.title}) went from {was} to {each.latest('status')}."
        for each in after
        if each.exists and (was := earlier.get((each.repository_id, each.origin))) and was != each.latest("status")
    ]
    build.totals["status_changes"] = len(changed)
    build.notes += changed[:_MOST_STATUS_NOTES]
    if len(changed) > _MOST_STATUS_NOTES:
        build.notes.append(f"{len(changed) - _MOST_STATUS_NOTES:,} more proposals changed status.")


def _update_quotes(store: Store, repository_id: int, checkout: Checkout, proposals: list[Proposal]) -> None:
    own = [each for each in proposals if each.repository_id == repository_id]
    tree = checkout.tree() if own else {}
    readmes = {posixpath.dirname(path): path for path in tree if path.lower().endswith("/readme.md")}
    known = {
        row[1]: row for row in store.rows("SELECT * FROM proposal_quotes WHERE repository_id = ?", (repository_id,))
    }
    rows: list[tuple[Any, ...]] = []
    unread = []
    for proposal in (each for each in own if each.file in tree):
        text_file = readmes.get(proposal.path, proposal.file)
        row = (repository_id, proposal.file, text_file, f"{tree[text_file][0]} {tree[proposal.file][0]}")
        if known.get(proposal.file, ())[:4] == row:
            rows.append(known[proposal.file])
        else:
            unread.append((proposal, row))
    contents = checkout.read_blobs([blob for _, row in unread for blob in row[3].split()])
    for (proposal, row), text, fields in zip(unread, contents[::2], contents[1::2], strict=True):
        headings = _QUOTED_SECTIONS.get(proposal.kind) or (*_QUOTED_SECTIONS[KEP], "introduction", "rationale")
        passage = opening_passage(as_markdown(row[2], decode_file(text or b"")), headings)
        title = proposal.title if not passage and proposal.title in decode_file(fields or b"") else ""
        rows.append((*row, redact(passage or title)))
    store.replace_rows("proposal_quotes", "repository_id", repository_id, rows, ["repository_id", "file"])


def _decisions(store: Store, project_id: int, proposals: list[Proposal]) -> list[Decision]:
    names, quotes = Names(store, project_id), quotes_of(store, project_id)
    people, counted = people_by_name(store, project_id), counted_people(store, project_id)
    quoted = {each: quotes[key] for each in proposals if (key := (each.repository_id, each.file)) in quotes}
    replaced = defaultdict(list)
    for newer, older in replacements(proposals):
        if older in quoted and newer.latest("status") in (*AGREED, *SUPERSEDED):
            replaced[newer].append(decision_id(decision_source(names, older), quoted[older][1]))
    affected = _affected_files(store, project_id)
    decisions = []
    for proposal, (text_file, quote) in quoted.items():
        since, status = proposal.timeline("status")[-1]
        remote = names.repositories[proposal.repository_id].remote
        authors = [people[name][0] for name in proposal.current("author") if name in people]
        # An open proposal is recorded too, with its status appended.
        caveat = "" if status in (*AGREED, *DROPPED, *SUPERSEDED) else f" ({status})"
        decisions.append(
            Decision(
                origin="proposal",
                source=decision_source(names, proposal),
                repository_id=proposal.repository_id,
                statement=f"{proposal.name}: {proposal.title}{caveat}",
                quote=quote,
                text=quote,
                title=f"{proposal.name} {proposal.title}",
                url=remote.file_url(text_file) if remote else "",
                author_id=next((person for person in authors if person in counted), None),
                confidence=0.6 if caveat else 1.0,
                valid_from=proposal.valid_from,
                valid_to=since if status in (*DROPPED, *SUPERSEDED) else FOREVER,
                ending=status if status in DROPPED else "superseded",
                paths=(proposal.path, *affected.get(proposal.id, ())),
                supersedes=tuple(sorted(replaced[proposal])),
            )
        )
    return decisions


def _affected_files(store: Store, project_id: int) -> dict[str, list[str]]:
    """For each proposal, the source files that a third or more of its changes touched."""
    changes: dict[str, set[int]] = defaultdict(set)
    touches: dict[str, Counter[str]] = defaultdict(Counter)
    for proposal, change, path in sorted(store.rows(_IMPLEMENTING_FILES, (project_id,))):
        changes[proposal].add(change)
        touches[proposal][path] += 1
    return {
        proposal: [path for path, n in files.most_common(_MOST_AFFECTED_FILES) if 3 * n >= len(changes[proposal])]
        for proposal, files in touches.items()
    }


def implementations(store: Store, project_id: int, proposals: list[Proposal]) -> Iterator[tuple[int, str, str]]:
    """(change id, proposal id, reason) links. A change that edits only proposal files implements none."""
    index = _ProposalIndex([each for each in proposals if each.exists], Names(store, project_id))
    people = counted_people(store, project_id)
    # Bots are skipped, because their descriptions quote other projects' release notes.
    by_people = {change for change, signature in store.rows(_AUTHORS, (project_id,)) if signature in people}
    descriptions = dict(store.rows(_DESCRIPTIONS, (project_id,)))
    touched: dict[int, list[tuple[str, str]]] = defaultdict(list)
    for change, path, kind in store.rows(_TOUCHED, (project_id,)):
        touched[change].append((path, kind))
    for change, repository_id, title, message in store.rows(_CHANGES, (project_id,)):
        work = [kind for path, kind in touched[change] if not index.is_proposal_file(repository_id, path)]
        if not work or change not in by_people:
            continue
        text = without_comments(f"{title}\n{message}\n{descriptions.get(change, '')}")
        edited = index.holding(repository_id, (path for path, _ in touched[change])) if "code" in work else []
        evidence = {
            "edits it with code": edited,
            "names its feature gate": index.gated(title),
            "names its issue": index.tracked(repository_id, text),
            "names it": index.named(repository_id, text),
        }
        links = {each.id: how for how, found in evidence.items() if len(found) <= _MOST_PROPOSALS for each in found}
        yield from ((change, proposal, how) for proposal, how in links.items())


class _ProposalIndex:
    def __init__(self, proposals: list[Proposal], names: Names) -> None:
        self._names = names
        self._by_path = {(each.repository_id, each.path): each for each in proposals}
        self._by_number: dict[tuple[str, int | None], list[Proposal]] = defaultdict(list)
        self._by_gate: dict[str, list[Proposal]] = defaultdict(list)
        self._homes = set()
        self._kinds = {each.kind for each in proposals}
        for each in proposals:
            self._by_number[each.kind, each.number].append(each)
            for gate in each.current("gate"):
                self._by_gate[gate].append(each)
            home = re.match(r"(?:.*/)?keps?(?=/)", each.path)
            self._homes.add((each.repository_id, home[0] if home else posixpath.dirname(each.path) or each.path))

    def is_proposal_file(self, repository_id: int, path: str) -> bool:
        return any((repository_id, place) in self._homes for place in (path, *folders_above(path)))

    def holding(self, repository_id: int, paths: Iterable[str]) -> list[Proposal]:
        places = {(repository_id, place) for path in paths for place in (path, *folders_above(path))}
        return [self._by_path[place] for place in places & self._by_path.keys()]

    def gated(self, title: str) -> list[Proposal]:
        return [found[0] for word in _GATE.findall(title) if len(found := self._by_gate.get(word, [])) == 1]

    def tracked(self, repository_id: int, text: str) -> list[Proposal]:
        """The KEPs whose tracking issue the text references. A KEP has the same number as that issue."""
        own = self._names.repositories[repository_id].url.lower()
        numbers = {int(number) for url, number in _TRACKING_ISSUE.findall(text) if url.lower() in ("", own)}
        found = (each for number in numbers for each in self._by_number.get((KEP, number), []))
        return [each for each in found if each.repository_id == repository_id]

    def named(self, repository_id: int, text: str) -> list[Proposal]:
        named = []
        for key in mentioned_numbers(text, self._kinds):
            found = self._by_number.get(key, [])
            found = [each for each in found if each.repository_id == repository_id] or found
            named += found if len(found) == 1 else [each for each in found if each.path in text]
        return named
