"""Ties decisions to lines: finds those whose lines are gone, and those that rest on given lines."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from engram.code.lines.record import Version, ids_at
from engram.code.view import CodeView
from engram.core.clock import FOREVER
from engram.decisions.extraction.discussions import bare_title
from engram.decisions.locations import Locations
from engram.decisions.record import EXTRACTED, Decision, stored_decisions, validities, verdicts
from engram.history.changes.stored import StoredChange
from engram.store.database import Store
from engram.store.projects import Repository, repositories

if TYPE_CHECKING:
    from engram.decisions.fates import Fates

_POSITION = "SELECT position FROM code_commits WHERE sha = ? AND repository_id = ?"
_LANDED = f"""
SELECT position, changes.{", ".join(StoredChange._fields)} FROM code_commits
CROSS JOIN changes USING (repository_id, sha) WHERE repository_id = ?"""
_COMMENT_STANDS = """
SELECT 1 FROM outlines JOIN comments ON outline_id = outlines.id
WHERE repository_id = ? AND path = ? AND instr(text, ?)"""
# The reverts of a decision are read too, since they say whether it stands.
_IN_CHANGES = "landed_as IN (SELECT value FROM json_each(:changes)) OR source = :source OR supersedes != '[]'"
# Such a change often edits more than it deletes, as when it raises the oldest version that is supported.
_REMOVES = re.compile(r"(?i)(?:drop|remov|delet|stop)\w* (?!.*\b(?:in favou?r of|instead)\b)")
_VALUE = re.compile(r"(?<![\w#!])v?\d")


def find_lapses(store: Store, project_id: int, changed: Collection[int]) -> Iterator[tuple[str, str, int]]:
    """For each decision whose lines are gone: its id, and the commit and time of the change that ended it.

    What was found earlier holds for the decisions that were extracted from a repository which has not `changed`.
    """
    due = f"origin NOT IN {EXTRACTED} OR repository_id IN (SELECT value FROM json_each(:changed))"
    listed = json.dumps(list(changed))
    yield from store.rows(
        f"""SELECT decision_id, gone_in, gone_at FROM lapses JOIN decisions USING (project_id)
        WHERE project_id = :project AND id = decision_id AND NOT ({due})""",
        {"project": project_id, "changed": listed},
    )
    # What a person stated may be about any of the repositories.
    decisions: dict[int | None, list[Decision]] = defaultdict(list)
    for each in stored_decisions(store, project_id, f"origin != 'proposal' AND ({due})", changed=listed):
        decisions[each.repository_id if each.origin in EXTRACTED else None].append(each)
    locations = cache(partial(Locations, store, project_id))
    for repository in repositories(store, project_id):
        history = _History(store, repository)
        for each in decisions[repository.id] + decisions[None]:
            is_extracted = each.origin in EXTRACTED
            if ended := history.end_of_extracted(each) if is_extracted else history.end_of_stated(each, locations()):
                yield each.id, ended.sha, max(ended.at, each.valid_from)


class _History:
    def __init__(self, store: Store, repository: Repository) -> None:
        self._store, self._repository = store, repository

    @cached_property
    def _fates(self) -> "Fates":
        from engram.decisions.fates import Fates

        return Fates(self._store, self._repository.id)

    def end_of_extracted(self, decision: Decision) -> StoredChange | None:
        change = self._change("position = ?", self._position(decision.landed_as))[1]
        if change is None or self._comment_stands(decision):
            return None
        # A review remark or a comment is about its own file.
        only = decision.paths if decision.origin != "commit" and len(decision.paths) == 1 else ()
        choice = bare_title(decision.statement).partition(". ")[0]
        removes, sets_a_value = bool(_REMOVES.match(choice)), bool(_VALUE.search(choice))
        everything = [change.sha, *change.commits.split()]
        # Where later commits of the same change reworked a commit's lines, the change's lines stand for them.
        for commits in (decision.commits[:1], everything) if len(decision.commits) > 1 else (everything,):
            positions = [each for each in map(self._position, commits) if each is not None]
            ended = self._landing(
                self._fates.end_of_commits(positions, only, removes=removes, sets_a_value=sets_a_value)
            )
            if ended != change:
                return ended
        return None

    def end_of_stated(self, decision: Decision, locations: Locations) -> StoredChange | None:
        """What a person stated rests on all the lines that its files and folders then had."""
        paths: set[str] = set()
        for written in decision.paths:
            for repository_id, path in locations.candidates(decision.repository_id, written):
                if repository_id != self._repository.id:
                    return None
                file = locations.file_at(repository_id, path, decision.valid_from)
                files = [each.file_id for each in locations.under(repository_id, path)] if file is None else [file]
                paths |= {place.path for each in files for place in locations.of_file[each]}
        if not paths:
            return None
        position = self._change("at <= ? ORDER BY position DESC", decision.valid_from)[0]
        return self._landing(self._fates.end_of_files(paths, position))

    def _comment_stands(self, decision: Decision) -> bool:
        if decision.origin != "comment":
            return False
        path = decision.source.removeprefix(f"comment:{self._repository.name}:")
        return bool(self._store.value(_COMMENT_STANDS, (self._repository.id, path, decision.quote)))

    def _landing(self, position: int | None) -> StoredChange | None:
        """The change that landed the commit at this position."""
        if position is None:
            return None
        following = self._change("position >= ? ORDER BY position", position)[1]
        return following or self._change("position < ? ORDER BY position DESC", position)[1]

    def _position(self, sha: str) -> int | None:
        position: int | None = self._store.value(_POSITION, (sha, self._repository.id))
        return position

    def _change(self, condition: str, value: int | None) -> tuple[int, StoredChange | None]:
        """For the first change that meets an SQL condition: the position of the commit that landed it, and itself."""
        for position, *change in self._store.rows(f"{_LANDED} AND {condition} LIMIT 1", (self._repository.id, value)):
            return position, StoredChange(*change)
        return -1, None


def decisions_on_lines(view: CodeView, version: Version, numbers: Iterable[int]) -> dict[str, list[int]]:
    """The id of each decision in force that rests on some of these lines of a file, with their numbers.

    A decision rests on the lines whose behaviour its change wrote, and a comment's on the code that it speaks of.
    It needs no graph.
    """
    numbers, store, repository = list(numbers), view.store, view.repository
    written: dict[str, list[tuple[str, str, int]]] = defaultdict(list)
    for number, line in zip(numbers, ids_at(view.record.lines(version.id), numbers), strict=True):
        for link in view.record.chain(line):
            if link.effect.is_substantive and (change := view.change_of(link.version.sha)):
                written[change.sha].append((link.version.sha, link.version.path, number))
    source = f"comment:{repository.name}:{version.path}"
    asked = {"changes": json.dumps(list(written)), "source": source}
    found = {}
    for decision in standing(view, stored_decisions(store, repository.project_id, _IN_CHANGES, **asked)):
        if decision.origin == "comment":
            comments = view.outline(version.path, version.blob).comments if decision.source == source else []
            spans = [
                (min(each.first, each.code_first), each.code_last) for each in comments if decision.quote in each.text
            ]
            own = {number for number in numbers if any(first <= number <= last for first, last in spans)}
        else:
            own = {
                number
                for sha, path, number in written.get(decision.landed_as, ())
                if decision.commits[0] in (sha, decision.landed_as)
                if len(decision.paths) != 1 or decision.origin == "commit" or decision.paths[0] == path
            }
        if own and decision.repository_id == repository.id:
            found[decision.id] = sorted(own)
    return found


def standing(view: CodeView, decisions: Sequence[Decision]) -> list[Decision]:
    """Those in force. Give it the decisions that supersede them too."""
    said = verdicts(view.store, view.repository.project_id)
    kept = [each for each in decisions if said.get(each.id) != "rejected"]
    validity, now = validities(kept), FOREVER - 1 if view.as_of is None else view.as_of
    return [each for each in kept if any(start <= now < end for start, end in validity[each.id].spans())]
