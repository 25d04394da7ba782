"""Derives a repository's changes, files and credits from its stored commits."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from engram.core.clock import FOREVER
from engram.core.text import shorten
from engram.history.build import RepositoryBuild
from engram.history.changes.commits import StoredCommit, append_commits, is_possible, update_commits
from engram.history.changes.grouping import Change, GroupedCommit, group_changes
from engram.history.changes.kinds import LEFT_OUT, classify_paths
from engram.history.changes.lineage import CREATED, NOTHING, File, Tracer, Work
from engram.history.changes.modules import SWEEP_FILES, Layout, find_hubs
from engram.history.changes.stored import id_range
from engram.history.people.signatures import Signatures, clean_name
from engram.history.people.withdrawing import withdraw_signatures
from engram.history.topics import HISTORY, REWRITTEN, TREE
from engram.sources.git.checkout import Checkout
from engram.sources.git.commits import History
from engram.sources.git.markers import attribute_files, fingerprint, ignored_revisions, mailmap_text, parse_mailmap
from engram.sources.git.messages import AUTHORED, hosting_in
from engram.sources.git.program import GitError
from engram.sources.git.remote import GITLAB, named_hosts
from engram.store.database import Store
from engram.store.projects import Project, Repository

# Writing a file from nothing teaches something even in a sweep, such as a project's first commit.
_LEAST_WEIGHT_OF_A_NEW_FILE = 0.25
_TITLE_LENGTH = 200
_KINDS = "SELECT path, kind FROM files WHERE id BETWEEN ? AND ?"
_SET_HOSTING = """
UPDATE repositories SET (seen_kind, review_url) = (?, ?) WHERE id = ? AND (seen_kind, review_url) != (?, ?)
RETURNING 1"""
_LATEST_MESSAGES = """
SELECT message FROM commits WHERE rowid IN (
    SELECT rowid FROM commits WHERE repository_id = ? ORDER BY committed_at DESC, sha LIMIT 500
)"""


def update_history(build: RepositoryBuild, version: int, read: History | None) -> tuple[int, int]:
    """In the caller's transaction. Returns how many commits were added and dropped."""
    store, project, repository, checkout, progress, _ = build
    ignored = earning_nothing(checkout)
    deriver = Deriver(store, project, repository.id, checkout, ignored)
    inputs = (version, sorted(ignored), sorted(checkout.shallow_boundary()), repository.url, named_hosts())
    basis = hashlib.sha256(repr(inputs).encode()).hexdigest()
    signatures = Signatures(store, project.id)
    start = load_checkpoint(store, repository.id, basis)
    on_top = append_commits(store, repository.id, checkout, start.head, signatures, progress) if start else None
    added, dropped = 0, list[StoredCommit]()
    if start is None or on_top is None or not deriver.derive(on_top, start):
        commits, added, dropped = update_commits(store, repository.id, checkout, signatures, progress, read)
        progress(f"Following the files of {repository.name}", 0, 0)
        deriver.derive(commits, Checkpoint(basis))
    signatures.save()
    if dropped:
        named = {who for each in dropped for _, who in [(AUTHORED, each.author_id), *each.credits]}
        proper = store.rows("SELECT signature_id, proper_id FROM mailmap WHERE repository_id = ?", (repository.id,))
        withdraw_signatures(store, project.id, named | {other for who, other in proper if who in named})
        signatures = Signatures(store, project.id)
    _apply_mailmap(store, repository, checkout, signatures)
    return added + len(on_top or ()), len(dropped)


def _apply_mailmap(store: Store, repository: Repository, checkout: Checkout, signatures: Signatures) -> None:
    entries = {
        (signatures.hash_address(address), clean_name(name).lower()): proper
        for (address, name), proper in parse_mailmap(mailmap_text(checkout)).items()
    }
    rows = []
    sql = "SELECT id, name, address_hash FROM signatures WHERE project_id = ? AND name || address_hash != ''"
    for signature_id, name, address_hash in store.rows(sql, (repository.project_id,)) if entries else ():
        if proper := entries.get((address_hash, name.lower())) or entries.get((address_hash, "")):
            proper_name, proper_address = proper[0] or name, proper[1]
            proper_id = (
                signatures.of_author(proper_name, proper_address)
                if proper_address
                else signatures.variant(signature_id, proper_name)
            )
            rows.append((repository.id, signature_id, proper_id))
    store.replace_rows("mailmap", "repository_id", repository.id, rows, key=["repository_id", "signature_id"])


@dataclass
class Checkpoint:
    """With only a `basis`, it is the start of a history."""

    # All that the derivation depends on besides the commits. A checkpoint with another basis is void.
    basis: str
    head: str = ""
    host_kind: str = ""
    changes: int = 0
    now: int = 0
    # The number of the last change, if that is a squash merge.
    last_squash: int | None = None
    # By commit id.
    impossible_dates: dict[str, int] = field(default_factory=dict)
    # What the kinds of files depend on, besides the files themselves.
    markers: list[str] = field(default_factory=list)
    # The state of `lineage.Tracer`, and for each of its files whether it counts and how many changes worked on it.
    tracer: list[Any] = field(default_factory=list)
    counted: list[bool] = field(default_factory=list)
    edits: list[int] = field(default_factory=list)

    def holds_after(self, commits: Mapping[str, StoredCommit], changes: list[Change]) -> bool:
        """Whether these later commits leave the earlier changes as they are, and need nothing from them."""
        # A rebased pull request goes on.
        if changes and changes[0].kind == "squash" and changes[0].number == self.last_squash:
            return False
        # An impossible date is taken from neighbours on either side, and a future one may since have come.
        wall_clock = time.time()
        return not (
            impossible_dates(commits)
            or any(parent in self.impossible_dates for each in commits.values() for parent in each.parents)
            or any(is_possible(at, wall_clock) for at in self.impossible_dates.values())
        )


def impossible_dates(commits: Mapping[str, StoredCommit]) -> dict[str, int]:
    wall_clock = time.time()
    return {sha: each.committed_at for sha, each in commits.items() if not is_possible(each.committed_at, wall_clock)}


def load_checkpoint(store: Store, repository_id: int, basis: str) -> Checkpoint | None:
    state = store.value("SELECT state FROM checkpoints WHERE repository_id = ? AND basis = ?", (repository_id, basis))
    return Checkpoint(**json.loads(state)) if state else None


def save_checkpoint(store: Store, repository_id: int, checkpoint: Checkpoint) -> None:
    state = json.dumps(vars(checkpoint), separators=(",", ":"), check_circular=False)
    store.execute("REPLACE INTO checkpoints VALUES (?, ?, ?)", (repository_id, checkpoint.basis, state))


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
        kind = self._learn_hosting()
        changes, steps = group_changes(commits, self.checkout.head, kind)
        if start.head and (kind != start.host_kind or not start.holds_after(commits, changes)):
            return False
        now = max([start.now, *(change.at for change in changes)])
        tracer = Tracer(start.tracer)
        work = tracer.replay(steps, _earns_nothing(self.ignored))
        traced, state = list(tracer.files), tracer.state()
        tree = self.checkout.tree()
        tracer.settle(tree, now)
        markers = [fingerprint(self.checkout), *map(" ".join, attribute_files(tree).items())]
        kinds = self._earlier_kinds(start.head) if start.markers == markers else {}
        kinds |= classify_paths(self.checkout, tree, {file.path for file in tracer.files} - kinds.keys())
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
        self._mark_changed(*(written if start.head else REWRITTEN))
        reached = Checkpoint(
            basis=start.basis,
            head=self.checkout.head,
            host_kind=kind,
            changes=total,
            now=now,
            last_squash=_squash_number(changes[-1]) if changes else start.last_squash,
            impossible_dates=start.impossible_dates | impossible_dates(commits),
            markers=markers,
            tracer=state,
            counted=[file in counted for file in traced],
            edits=[edits[file] for file in traced],
        )
        save_checkpoint(self.store, self.repository_id, reached)
        return True

    def _earlier_kinds(self, earlier_head: str) -> dict[str, str]:
        """By path, for the files that have not changed since."""
        with suppress(GitError):
            changed = self.checkout.paths_changed_since(earlier_head)
            stored = self.store.rows(_KINDS, id_range(self.repository_id))
            return {path: kind for path, kind in stored if path not in changed}
        return {}

    def _learn_hosting(self) -> str:
        """Stores what the latest messages show of the host, and returns its kind."""
        seen = hosting_in(message for (message,) in self.store.rows(_LATEST_MESSAGES, (self.repository_id,)))
        if self.store.rows(_SET_HOSTING, (*seen, self.repository_id, *seen)):
            # The names and links of earlier changes follow from it.
            self._mark_changed(*REWRITTEN)
        remote = self.checkout.remote and replace(self.checkout.remote, seen_kind=seen[0], review_url=seen[1])
        return GITLAB if remote and remote.pull_sign == "!" else remote.kind if remote else seen[0]

    def _mark_changed(self, *topics: str) -> None:
        self.store.mark_changed(self.project.id, *topics, repository_id=self.repository_id)

    @property
    def _first_id(self) -> int:
        return id_range(self.repository_id)[0]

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
        changed = self.store.replace_rows("files", "repository_id", repository_id, files, ["id"])
        return changed | self.store.replace_rows(
            "places", "repository_id", repository_id, places, ["repository_id", "file_id", "valid_from"]
        )


def _squash_number(change: Change) -> int | None:
    return change.number if change.kind == "squash" else None


def _earns_nothing(ignored: set[str]) -> Callable[[GroupedCommit], bool]:
    lengths = {len(sha) for sha in ignored}

    def earns_nothing(step: GroupedCommit) -> bool:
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
