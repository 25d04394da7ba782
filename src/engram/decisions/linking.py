"""Turns what was found in each text into decisions: with their dates, their files, and what they supersede."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from engram.core.clock import FOREVER
from engram.decisions.extraction.discussions import UNEXPLAINED, Discussions, Finding, without_number
from engram.decisions.locations import Locations
from engram.decisions.record import EXTRACTED, MOST_PATHS, Decision, decision_id, replace_decisions, verdicts
from engram.history.changes.stored import StoredChange
from engram.history.people.resolving import counted_people
from engram.store.database import Store
from engram.store.projects import Repository
from engram.text.words import keyword_overlap

# The readers in the table `readings`, which are stored under these names.
CHANGES, CLOSED_THREADS, COMMENTS, LLM = "rules", "closed threads", "comments", "llm"

_READINGS = """
SELECT reader, sha, findings FROM readings WHERE repository_id = ? AND findings != '[]' ORDER BY reader DESC, sha"""
_STORED = "SELECT id, landed_as, supersedes FROM decisions WHERE repository_id = ?"
_FILES = """
SELECT file_id, kind FROM touches JOIN files ON files.id = file_id
WHERE touches.repository_id = ? AND change_id = ? ORDER BY weight DESC, kind != 'code', file_id"""
_FIXED_BY = """
SELECT issue_id, max(change_id) FROM fixes CROSS JOIN changes ON changes.id = change_id
WHERE project_id = ? AND repository_id = ? GROUP BY issue_id"""
# The people who have merged a change, or who have made or reviewed a twentieth of them.
_MAINTAINERS = """
SELECT person_id FROM threads JOIN signatures ON signatures.id = merger_id WHERE repository_id = :repository
UNION SELECT person_id FROM participation JOIN signatures ON signatures.id = signature_id
WHERE repository_id = :repository GROUP BY person_id
HAVING max(role = 'MERGED') OR 20 * count(DISTINCT change_id) >= :changes"""
_MOST_PER_CHANGE = 5
# Two findings in one change with this keyword overlap are duplicates.
_REPEATED = 0.6
# The keyword overlap from which two statements are on the same topic.
_SAME_TOPIC = 0.25

type _Found = dict[str, list[Finding]]


def store_decisions(store: Store, repository: Repository, discussions: Discussions, *, only_grew: bool = False) -> None:
    """If the history `only_grew`, the stored decisions of its earlier changes are not worked out again."""
    found: dict[str, _Found] = defaultdict(lambda: defaultdict(list))
    for reader, key, findings in store.rows(_READINGS, (repository.id,)):
        found[CHANGES if reader == LLM else reader][key] += map(Finding._make, json.loads(findings))
    linker = _Linker(store, repository, discussions)
    stored = set(store.rows(_STORED, (repository.id,))) if only_grew else set()
    fresh, unchanged = [], set()
    for key, finding, change, ended in linker.in_changes(found[CHANGES]):
        if (key, change.sha, json.dumps(ended)) in stored:
            unchanged.add(key)
        else:
            fresh.append(linker.in_change(finding, change, reverts=finding.reverts, supersedes=ended))
    decisions = [
        *fresh,
        *linker.of_threads(found[CLOSED_THREADS]),
        *linker.of_comments(found[COMMENTS]),
    ]
    judged = verdicts(store, repository.project_id)
    replace_decisions(
        store,
        repository.project_id,
        EXTRACTED,
        decisions,
        repository_id=repository.id,
        keep=judged,
        unchanged=unchanged,
    )


class _Linker:
    def __init__(self, store: Store, repository: Repository, discussions: Discussions) -> None:
        self._store, self._repository, self._discussions = store, repository, discussions
        self._locations = Locations(store, repository.project_id, repository.id)
        self._people = counted_people(store, repository.project_id)

    def in_changes(self, found: _Found) -> Iterator[tuple[str, Finding, StoredChange, tuple[str, ...]]]:
        """For each finding that is a decision: its id, itself, its change, and the ids of those that it ends."""
        earlier = _EarlierDecisions()
        for change in (each for each in self._discussions.changes if each.sha in found):
            for finding in _distinct(found[change.sha]):
                ended = earlier.ended_by(change, finding)
                if finding.reverts and finding.confidence <= UNEXPLAINED and not ended:
                    continue
                if finding.reverts or not earlier.repeats(finding):
                    key = decision_id(finding.source, finding.quote)
                    earlier.add(key, change, finding, ended)
                    yield key, finding, change, ended

    def of_threads(self, found: _Found) -> Iterator[Decision]:
        """The last word of someone who speaks for the project. An issue's belongs to the change that fixed it."""
        if not found:
            return
        threads, changes = self._discussions.closed_threads(), {each.id: each for each in self._discussions.changes}
        fixed_by = dict(self._store.rows(_FIXED_BY, (self._repository.project_id, self._repository.id)))
        asked = {"repository": self._repository.id, "changes": len(changes)}
        maintainers = {person for (person,) in self._store.rows(_MAINTAINERS, asked)} - {None}
        for key in found.keys() & threads.keys():
            thread = threads[key]
            title = f"{self._locations.names.change(self._repository.id, '', thread.number)} {thread.title}"
            for finding in [each for each in found[key] if self._people.get(each.author_id or 0) in maintainers][-1:]:
                if change := changes.get(fixed_by.get(thread.id, 0)):
                    yield self.in_change(finding, change, title=title)
                else:
                    yield self._decision(finding, title=title, valid_from=thread.closed_at)

    def of_comments(self, found: _Found) -> Iterator[Decision]:
        """A comment that stands in several files is one decision on all of them."""
        changes = {sha: each for each in self._discussions.changes for sha in (each.sha, *each.commits.split())}
        copies: _Found = defaultdict(list)
        for findings in found.values():
            for each in findings:
                if each.commit in changes and each.author_id in self._people:
                    copies[each.quote].append(each)
        for same in copies.values():
            first = same[0]
            change, names = changes[first.commit], self._locations.names
            # Paths are stored as they were when the decision was made.
            files = (self._locations.file_at(self._repository.id, each.path, FOREVER) for each in same[:MOST_PATHS])
            yield self._decision(
                first,
                title=f"Comment in {names.path(self._repository.id, first.path)}",
                valid_from=change.at,
                landed_as=change.sha,
                paths=tuple(dict.fromkeys(self._locations.path_of(each, change.at) for each in files if each)),
            )

    def in_change(self, finding: Finding, change: StoredChange, title: str = "", **more: Any) -> Decision:
        name = self._locations.names.change(self._repository.id, change.sha, change.number)
        more |= {"valid_from": change.at, "landed_as": change.sha, "paths": self._paths(change, finding)}
        return self._decision(finding, title=title or f"{name} {change.title}", **more)

    def _decision(self, finding: Finding, **more: Any) -> Decision:
        return Decision(
            origin=next(each for each in EXTRACTED if finding.source.startswith(each)),
            source=finding.source,
            repository_id=self._repository.id,
            statement=finding.statement,
            quote=finding.quote,
            text=finding.quote,
            url=finding.url,
            author_id=finding.author_id,
            confidence=finding.confidence,
            **more,
        )

    def _paths(self, change: StoredChange, finding: Finding) -> tuple[str, ...]:
        """An inline comment's file, a commit's own files, or else the whole change's."""
        if finding.path:
            return (finding.path,)
        files = self._store.rows(_FILES, (self._repository.id, change.id))
        changed = tuple(self._locations.path_of(file_id, change.at) for file_id, _ in files)
        sha = finding.source.removeprefix("commit:")
        if change.commits and sha != finding.source:
            sql = "SELECT files FROM commits WHERE repository_id = ? AND sha = ?"
            own = {path for _, path, _ in json.loads(self._store.value(sql, (self._repository.id, sha)))}
            changed = tuple(path for path in changed if path in own) or changed
        return changed[:MOST_PATHS]


def _distinct(findings: list[Finding]) -> list[Finding]:
    """The surest few. Of those that say the same, the fullest is kept."""
    kept: list[Finding] = []
    for finding in sorted(findings, key=lambda each: -len(each.statement)):
        if not any(
            finding.quote == each.quote or keyword_overlap(finding.statement, each.statement) >= _REPEATED
            for each in kept
        ):
            kept.append(finding)
    return sorted(kept, key=lambda each: -each.confidence)[:_MOST_PER_CHANGE]


class _EarlierDecisions:
    """The decisions so far, indexed by how a later change may refer to them: number, title or commit id."""

    def __init__(self) -> None:
        self._named: dict[str, list[StoredChange]] = defaultdict(list)
        self._latest: dict[str, str] = {}
        self._ended: set[str] = set()
        self._made: dict[int, list[Finding]] = defaultdict(list)

    def repeats(self, finding: Finding) -> bool:
        """Whether an earlier change's decision with the same statement is still in force, as in a series of changes."""
        return finding.statement in self._latest and self._latest[finding.statement] not in self._ended

    def add(self, key: str, change: StoredChange, finding: Finding, ended: Iterable[str]) -> None:
        self._latest[finding.statement] = key
        self._ended.update(ended)
        if change.id not in self._made:
            commits = (f"@{sha[:7]}" for sha in (change.sha, *change.commits.split()))
            for name in (f"#{change.number}", f"={without_number(change.title)}", *commits):
                self._named[name].append(change)
        self._made[change.id].append(finding)

    def ended_by(self, change: StoredChange, finding: Finding) -> tuple[str, ...]:
        """The ids of the decisions that it reverts, or refers to and changes."""
        ended = set()
        for name in finding.refers:
            key = name[:8] if name[0] == "@" else without_number(name)
            for earlier in [each for each in self._named.get(key, ()) if each.id != change.id][-1:]:
                # Reverting one commit of a pull request does not revert the others.
                partly = name[0] == "@" and " " in earlier.commits and not earlier.sha.startswith(name[1:])
                for older in self._made[earlier.id]:
                    reverted = finding.reverts and (not partly or older.source.startswith(f"commit:{name[1:]}"))
                    if reverted or keyword_overlap(older.statement, finding.statement) >= _SAME_TOPIC:
                        ended.add(decision_id(older.source, older.quote))
        return tuple(sorted(ended))
