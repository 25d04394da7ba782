"""Derives a repository's changes, files and credits from its stored commits."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from engram.core.clock import FOREVER
from engram.core.text import shorten
from engram.history.changes import Change, Step, group_changes
from engram.history.checkpoint import Checkpoint, impossible_dates, save_checkpoint
from engram.history.commits import StoredCommit
from engram.history.kinds import LEFT_OUT
from engram.history.lineage import CREATED, NOTHING, File, Tracer, Work
from engram.history.modules import SWEEP_FILES, Layout, find_hubs
from engram.history.topics import HISTORY, REWRITTEN, TREE
from engram.history.tree import classify_paths
from engram.sources.git.checkout import Checkout
from engram.sources.git.markers import ignored_revisions
from engram.sources.git.messages import AUTHORED
from engram.store.database import Store
from engram.store.projects import Project

# Writing a file from nothing teaches something even in a sweep, such as a project's first commit.
_LEAST_WEIGHT_OF_A_NEW_FILE = 0.25
# Each repository numbers its changes and files in a range of its own.
_IDS_PER_REPOSITORY = 100_000_000
_TITLE_LENGTH = 200


def earning_nothing(checkout: Checkout) -> set[str]:
    """Reformatting that the project lists earns nothing, nor does the commit at which a shallow clone is cut."""
    return ignored_revisions(checkout) | checkout.shallow_boundary()


@dataclass
class Deriver:
    store: Store
    project: Project
    repository_id: int
    checkout: Checkout
    # Commit ids, whole or abbreviated.
    ignored: set[str]

    def derive(self, commits: Mapping[str, StoredCommit], start: Checkpoint) -> bool:
        """Derive the commits that follow `start`. False, with nothing derived, if they alter what came before."""
        changes, steps = group_changes(commits, self.checkout.head)
        if start.head and not start.holds_after(commits, changes):
            return False
        now = max([start.now, *(change.at for change in changes)])
        tracer = Tracer(start.tracer)
        work = tracer.replay(steps, _earns_nothing(self.ignored))
        traced, state = list(tracer.files), tracer.state()
        tree = self.checkout.tree()
        tracer.settle(tree, now)
        paths = {file.path for file in tracer.files}
        kinds = classify_paths(self.store, self.repository_id, self.checkout, tree, paths)
        ids = {file: number for number, file in enumerate(tracer.files, self._first_id)}
        counted = {file: number for file, number in ids.items() if kinds[file.path] not in LEFT_OUT}
        if any(was != (file in counted) for was, file in zip(start.counted, traced, strict=False)):
            return False
        edits = Counter(dict(zip(traced, start.edits, strict=False)))
        edits.update(file for efforts in work.by_change.values() for file in efforts if efforts[file] != NOTHING)
        total = start.changes + len(changes)
        self._write_changes(changes, work, counted, start)
        tree_changed = self._write_files(ids, kinds, Counter({file: edits[file] for file in counted}), total)
        written = (HISTORY, TREE) if tree_changed else (HISTORY,)
        self.store.mark_changed(self.project.id, *(written if start.head else REWRITTEN))
        reached = Checkpoint(
            basis=start.basis,
            head=self.checkout.head,
            changes=total,
            now=now,
            last_squash=_squash_number(changes[-1]) if changes else start.last_squash,
            impossible_dates=start.impossible_dates | impossible_dates(commits),
            tracer=state,
            counted=[file in counted for file in traced],
            edits=[edits[file] for file in traced],
        )
        save_checkpoint(self.store, self.repository_id, reached)
        return True

    @property
    def _first_id(self) -> int:
        return self.repository_id * _IDS_PER_REPOSITORY

    def _write_changes(self, changes: list[Change], work: Work, counted: dict[File, int], start: Checkpoint) -> None:
        repository_id, remote = self.repository_id, self.checkout.remote
        own_owner = remote.owner.lower() if remote else ""
        rows, touches, parts = [], [], []
        for change_id, change in enumerate(changes, self._first_id + start.changes):
            efforts = {counted[file]: each for file, each in work.by_change.get(change, {}).items() if file in counted}
            size = sum(effort != NOTHING for effort in efforts.values())
            sha = change.landed_by.sha
            # Without a known host, "from acme/branch" may name the project's own organisation.
            fork_owner = change.fork_owner if own_owner and change.fork_owner != own_owner else ""
            others = " ".join(commit.sha for commit in change.commits if commit.sha != sha)
            title = shorten(change.title, _TITLE_LENGTH)
            rows.append(
                (change_id, repository_id, sha, change.number, change.kind, title, change.at, size, fork_owner, others)
            )
            touches += [(repository_id, change_id, file, _weight(effort, size)) for file, effort in efforts.items()]
            parts += [(change_id, role, who, repository_id) for role, who in _participants(change, work.earning)]
        tables: list[tuple[str, list[Any], list[str]]] = [
            ("changes", rows, ["id"]),
            ("participation", parts, ["repository_id", "change_id", "role", "signature_id"]),
            ("touches", touches, ["repository_id", "change_id", "file_id"]),
        ]
        for table, fresh, key in tables:
            if not start.head:
                self.store.replace_rows(table, "repository_id", repository_id, fresh, key)
            elif fresh:
                self.store.execute_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(fresh[0]))})", fresh)

    def _write_files(self, ids: dict[File, int], kinds: dict[str, str], edits: Counter[File], changes: int) -> bool:
        """`edits` has the files that count. Returns whether anything changed."""
        repository_id = self.repository_id
        current = {file.path: kinds[file.path] for file in edits if file.exists}
        hubs = find_hubs(edits, changes, len(current))
        layout = Layout(current, self.project.module_depth)
        files = [
            (number, repository_id, file.path, kinds[file.path], file in hubs, file.places[0].since,
             file.places[-1].gone_at)
            for file, number in ids.items()
        ]  # fmt: skip
        places = [(repository_id, ids[file], *row) for file in edits for row in _places(file, layout)]
        replace = self.store.replace_rows
        changed = replace("files", "repository_id", repository_id, files, ["id"])
        return changed | replace(
            "places", "repository_id", repository_id, places, ["repository_id", "file_id", "valid_from"]
        )


def _squash_number(change: Change) -> int | None:
    return change.number if change.kind == "squash" else None


def _earns_nothing(ignored: set[str]) -> Callable[[Step], bool]:
    lengths = {len(sha) for sha in ignored}

    def earns_nothing(step: Step) -> bool:
        return any(
            step.commit.sha[:length] in ignored or step.change.landed_by.sha[:length] in ignored for length in lengths
        )

    return earns_nothing


def _weight(effort: int, size: int) -> float:
    if effort == NOTHING:
        return 0.0
    weight = 1.0 if size <= SWEEP_FILES else round((SWEEP_FILES / size) ** 2, 6) or 1e-6
    return max(weight, _LEAST_WEIGHT_OF_A_NEW_FILE) if effort == CREATED else weight


def _participants(change: Change, earning: set[str]) -> set[tuple[str, int]]:
    # Someone who only reformatted another's pull request did not write it.
    written = [commit for commit in change.commits if commit.sha in earning] or change.commits
    participants = {(AUTHORED, commit.author_id) for commit in written}
    for commit in (*written, change.landed_by):
        participants.update((role, who) for role, who in commit.credits)
    if change.kind == "merge":
        participants.add(("MERGED", change.landed_by.author_id))
    return participants


def _places(file: File, layout: Layout) -> Iterator[tuple[int, int, int, str, str]]:
    ends = [place.since for place in file.places[1:]] + [FOREVER]
    for place, end in zip(file.places, ends, strict=True):
        yield place.since, end, place.gone_at, place.path, layout.module_of(place.path)
