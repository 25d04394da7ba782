"""Brings a repository's record of lines up to date with its stored commits."""

import json
import sys
from array import array
from functools import partial
from itertools import batched, chain, count, repeat

from engram.code.lines.copies import link_copies
from engram.code.lines.reading import MOST_EXCLUDED_PATHS, CommitToRead, Reading, read_batch
from engram.code.lines.record import UNKNOWN, Lines, Record, Version
from engram.code.lines.survival import store_survival
from engram.code.lines.table import LineTable
from engram.core.clock import FOREVER
from engram.history.build import RepositoryBuild
from engram.history.changes.kinds import LEFT_OUT, origin_of, vendored_root
from engram.sources.git.checkout import Checkout
from engram.sources.git.commits import read_ancestry_since
from engram.sources.git.markers import ignored_revisions
from engram.sources.git.patches import BASE_STEP
from engram.store.database import Store

# Each job starts git with cold caches, so jobs are large; but enough of them keep every core busy.
_JOBS, _FEWEST_PER_JOB, _MOST_PER_JOB = 16, 100, 500
_COMMITS_TO_PROBE = 8
_ANY_READ = "SELECT 1 FROM json_each(?) CROSS JOIN code_commits ON sha = value AND repository_id = ? LIMIT 1"


def update_lines(build: RepositoryBuild, version: str, *, same_settings: bool) -> None:
    """Keeps the commits that are still the start of the history, and reads the rest. That also covers a force-push.

    `same_settings` says that nothing but the head has changed since the last build.
    """
    store, repository, checkout = build.store, build.repository, build.checkout
    record = Record(store, repository.id)
    kept, commits = _unread_commits(store, repository.id, checkout, version, same_settings)
    history = _Versions(record)

    per_job = min(max(_FEWEST_PER_JOB, len(commits) // _JOBS), _MOST_PER_JOB)
    if len(commits) > 2 * per_job:
        build.workers.start()
    read = partial(read_batch, checkout, _excluded_paths(store, repository.id))
    readings = chain.from_iterable(build.workers.map(read, batched(commits, per_job)))
    for batch in batched(zip(count(kept), commits, readings), per_job):
        for position, commit, reading in batch:
            history.add(position, commit.sha, reading)
        store.insert_many(
            "code_commits",
            [
                (record.first_commit_id + at, repository.id, at, commit.sha, _basis(version, commit), each.is_whole,
                 each.added_terms, each.removed_terms)
                for at, commit, each in batch
            ],
        )  # fmt: skip
        build.progress(f"Reading the code of {repository.name}", batch[-1][0] + 1 - kept, len(commits))

    store.execute_many(
        "INSERT INTO file_versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (repository.id, each.id, each.position, each.path, each.blob, json.dumps(each.bases), each.first_line,
             each.pieces, each.removed, each.sources, each.effects, each.sizes, each.hashes)
            for each in history.new
        ),
    )  # fmt: skip
    files, first_line = _update_files(store, record, checkout, history), history.first_line
    del history, record
    table = LineTable(store, repository.id)
    link_copies(table, first_line, {position for position, commit in enumerate(commits, kept) if commit.is_merge})
    table.save()
    store_survival(store, repository.id, table, files)


def _update_files(store: Store, record: Record, checkout: Checkout, history: "_Versions") -> dict[str, Lines]:
    """Stores the files of the newest commit. Returns the lines of those that are new or changed."""
    owner, new_blobs = record.repository_id, {each.blob for each in history.new}
    sql = "SELECT path FROM files WHERE repository_id = ? AND kind IN (?, ?)"
    left_out = {path for (path,) in store.rows(sql, (owner, *LEFT_OUT))}
    tree = {path: blob for path, (blob, _) in checkout.tree().items() if path not in left_out}
    outdated = []
    for path, blob, number in store.rows(
        "SELECT path, blob, version_id FROM code_files WHERE repository_id = ?", (owner,)
    ):
        if tree.get(path) == blob and number <= history.stored and blob not in new_blobs:
            del tree[path]
        else:
            outdated.append((owner, path))
    for table in ("code_files", "surviving_lines"):
        store.execute_many(f"DELETE FROM {table} WHERE repository_id = ? AND path = ?", outdated)
    numbers = {path: history.find(path, blob) for path, blob in tree.items()}
    files = {path: record.lines(number) for path, number in numbers.items()}
    rows = [(owner, path, tree[path], numbers[path], lines) for path, lines in files.items()]
    store.execute_many("INSERT INTO code_files VALUES (?, ?, ?, ?, ?)", rows)
    return files


class _Versions:
    """A repository's versions so far, found by their content."""

    def __init__(self, record: Record) -> None:
        self._record = record
        last = record.find("1 ORDER BY v.id DESC LIMIT 1")
        # How many versions earlier builds stored, and the id of the first line after theirs.
        self.stored = last[0].id if last else 0
        self.first_line = self._next_line = last[0].first_line + len(last[0].sizes) if last else UNKNOWN + 1
        self.new: list[Version] = []
        self._latest: dict[tuple[str, str] | str, int] = {}

    def find(self, path: str, blob: str) -> int:
        """The latest version with this content, at this path if there is one."""
        if (number := self._latest.get((path, blob))) or not blob:
            return number or 0
        stored = self._record.version_of(path, blob, sys.maxsize) if self.stored else None
        if not stored or (stored.path != path and blob in self._latest):
            return self._latest.get(blob, 0)
        sql = "SELECT lines FROM code_files WHERE repository_id = ? AND path = ? AND version_id = ? AND version_id <= ?"
        for (lines,) in self._record.store.rows(sql, (self._record.repository_id, path, stored.id, self.stored)):
            self._record.cache(stored.id, array("I", lines))
        return stored.id

    def add(self, position: int, sha: str, reading: Reading) -> None:
        bases = [[self.find(path, blob) for path, blob in edit.bases] for edit in reading.edits]
        removed = []
        for edit, numbers in zip(reading.edits, bases, strict=True):
            old = [self._record.lines(number) for number in numbers] if edit.removed_from else []
            places = map(divmod, edit.removed_from, repeat(BASE_STEP))
            removed.append([old[base][at] if at < len(old[base]) else UNKNOWN for base, at in places])
        # The last entry is for added lines with no source, whose position is -1.
        source_ids = [*chain.from_iterable(removed), UNKNOWN]
        for edit, numbers, ids in zip(reading.edits, bases, removed, strict=True):
            version = Version(
                self.stored + len(self.new) + 1, position, sha, edit.path, edit.blob, numbers, self._next_line,
                array("i", edit.pieces), array("I", ids), array("I", map(source_ids.__getitem__, edit.sources)),
                edit.effects, edit.sizes, edit.hashes,
            )  # fmt: skip
            self.new.append(self._record.remember(version))
            self._next_line += len(version.sizes)
            if version.blob:
                self._latest[version.path, version.blob] = self._latest[version.blob] = version.id


def _unread_commits(
    store: Store, repository_id: int, checkout: Checkout, version: str, same_settings: bool
) -> tuple[int, list[CommitToRead]]:
    """How many commits are kept, and those that follow them. It deletes the others."""
    sql = "SELECT sha, position FROM code_commits WHERE repository_id = ? ORDER BY position DESC LIMIT 1"
    for earlier_head, position in store.rows(sql, (repository_id,)) if same_settings else ():
        on_top = read_ancestry_since(checkout, earlier_head)
        # Where dates are out of order, git can list older commits as well.
        if on_top is not None and not store.value(_ANY_READ, (json.dumps(list(on_top)), repository_id)):
            return position + 1, _in_order(checkout, on_top)
    sql = "SELECT sha, parents FROM commits WHERE repository_id = ?"
    commits = _in_order(checkout, dict(store.rows(sql, (repository_id,))))
    stored = store.rows("SELECT basis FROM code_commits WHERE repository_id = ? ORDER BY position", (repository_id,))
    same = [basis == _basis(version, commit) for (basis,), commit in zip(stored, commits, strict=False)]
    kept = [*same, False].index(False)
    for table in ("file_versions", "code_commits"):
        store.execute(f"DELETE FROM {table} WHERE repository_id = ? AND position >= ?", (repository_id, kept))
    return kept, commits[kept:]


def _in_order(checkout: Checkout, parents: dict[str, str]) -> list[CommitToRead]:
    """A commit follows its first parent's history and then its other parents', so new work on a branch only appends."""
    ignored, boundary = tuple(ignored_revisions(checkout)), checkout.shallow_boundary()
    commits, waiting, seen = [], [(checkout.head, False)], set()
    while waiting:
        sha, is_ready = waiting.pop()
        if is_ready:
            commits.append(CommitToRead(sha, " " in parents[sha], sha.startswith(ignored), sha in boundary))
        elif sha not in seen and sha in parents:
            seen.add(sha)
            waiting += [(sha, True), *((parent, False) for parent in reversed(parents[sha].split()))]
    return commits


def _basis(version: str, commit: CommitToRead) -> str:
    """All that its reading depends on."""
    return f"{version} {commit.sha[:16]} {commit.is_ignored:d}{commit.is_boundary:d}"


def has_regained_objects(store: Store, repository_id: int, checkout: Checkout) -> bool:
    """Whether the clone now has objects that an earlier build lacked, going by a sample of the commits that did."""
    sql = "SELECT sha, instr(parents, ' ') > 0 FROM code_commits JOIN commits USING (repository_id, sha)"
    lacking = store.rows(f"{sql} WHERE repository_id = ? AND NOT is_whole ORDER BY position", (repository_id,))
    sample = [
        CommitToRead(sha, is_merge, False, False)
        for sha, is_merge in lacking[:: len(lacking) // _COMMITS_TO_PROBE + 1]
        if checkout.has_commit(sha)
    ]
    return any(each.is_whole for each in read_batch(checkout, _excluded_paths(store, repository_id), sample))


def _excluded_paths(store: Store, repository_id: int) -> list[str]:
    """Vendored folders and generated files, as far as their paths show it, today or earlier."""
    sql = f"""
        SELECT path FROM files WHERE repository_id = ? AND kind IN (?, ?)
        UNION ALL SELECT path FROM places WHERE repository_id = ? AND gone_at < {FOREVER}"""
    paths = {
        vendored_root(path) for (path,) in store.rows(sql, (repository_id, *LEFT_OUT, repository_id)) if origin_of(path)
    }
    return sorted(paths, key=lambda path: (path.count("/"), path))[:MOST_EXCLUDED_PATHS]
