"""Joins stored threads to stored history. It runs again whenever either has changed."""

import json
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from engram.core.clock import DAY
from engram.core.text import shorten
from engram.history.changes.stored import StoredChange, id_range, landed_changes
from engram.history.threads.wording import closed_issues
from engram.history.topics import HISTORY, PAST, THREADS
from engram.sources.threads import Reference
from engram.store.database import Store
from engram.store.projects import IN_PROJECT, Repository, has_several, repositories

_TRAILING_NUMBER = re.compile(r"\s#(\d{1,9})\.?$")
# GitHub writes the commits of a rebase merge one after another.
_SECONDS_OF_A_REBASE = 5
_SECONDS_OF_A_MERGE = 600
# A number can also be another repository's, in history that was imported; then the dates are far apart.
_MOST_DELAY = 14 * DAY

_PULLS = """
SELECT id, number, title, closed_at, merge_sha, head_sha, base_branch, commit_count, copied FROM threads
WHERE repository_id = ? AND kind = 'pull' AND merged ORDER BY number"""
_LINKS = """
SELECT change_id, repository, number FROM thread_changes JOIN thread_links USING (thread_id) WHERE repository_id = ?"""
_MESSAGES_NAMING_ISSUES = """
SELECT sha, message FROM commits
WHERE repository_id = ? AND (instr(message, '#') OR instr(message, '/issues/') OR message LIKE '%GH-%')"""
_TITLE_LENGTH = 200


class Pull(NamedTuple):
    id: int
    number: int
    title: str
    merged_at: int
    merge_sha: str
    head_sha: str
    base_branch: str
    commit_count: int
    copied: bool


class Commit(NamedTuple):
    parents: list[str]
    at: int


class Landing(NamedTuple):
    pull: Pull
    # Oldest first. There are several where git shows the pull request as separate commits.
    changes: list[StoredChange]
    # The commit that landed it.
    sha: str
    # Whether it is only a part of its change, having gone to a branch that was later merged as one.
    nested: bool = False


def find_landings(
    pulls: Sequence[Pull], changes: Sequence[StoredChange], commits: Mapping[str, Commit]
) -> list[Landing]:
    """By commit id, else by the number in a subject, else by title and time."""
    finder = _Finder(pulls, changes, commits)
    landings: dict[int, Landing] = {}
    for method in (finder.by_commit, finder.by_number, finder.by_branch, finder.within_another, finder.by_title):
        for pull in pulls:
            if pull.id not in landings and (landing := method(pull)):
                landings[pull.id] = landing
                finder.taken.update(change.id for change in landing.changes)
    return list(landings.values())


def backports(pulls: Sequence[Pull]) -> set[int]:
    """The ids of those that copy earlier work to a branch other than the trunk."""
    bases = Counter(pull.base_branch for pull in pulls if not pull.copied)
    trunks = {"", "main", "master", *(branch for branch, _ in bases.most_common(1))}
    return {pull.id for pull in pulls if pull.copied and pull.base_branch not in trunks}


class _Finder:
    def __init__(self, pulls: Sequence[Pull], changes: Sequence[StoredChange], commits: Mapping[str, Commit]) -> None:
        self.taken: set[int] = set()
        self._commits = commits
        self._merge_shas = {pull.merge_sha for pull in pulls}
        self._merge_sha_of: dict[int | None, str] = {pull.number: pull.merge_sha for pull in pulls}
        self._landed_by = {change.sha: change for change in changes}
        self._holding = {sha: change for change in changes for sha in change.commits.split()}
        self._numbered: dict[int, list[StoredChange]] = defaultdict(list)
        self._titled: dict[str, list[StoredChange]] = defaultdict(list)
        for change in changes:
            if change.number:
                self._numbered[change.number].append(change)
            elif found := _TRAILING_NUMBER.search(change.title):
                self._numbered[int(found[1])].append(change)
            else:
                self._titled[change.title].append(change)

    def by_commit(self, pull: Pull) -> Landing | None:
        change = self._landed_by.get(pull.merge_sha)
        if not change or change.id in self.taken:
            return None
        # GitHub also calls a pull request merged when its commits arrive through another.
        if change.number not in (None, pull.number) and (
            change.kind == "merge" or self._merge_sha_of.get(change.number) == change.sha
        ):
            return None
        return self._landing(pull, change)

    def by_number(self, pull: Pull) -> Landing | None:
        fitting = [
            change
            for change in self._numbered.get(pull.number, ())
            if change.id not in self.taken
            and (abs(change.at - pull.merged_at) <= _MOST_DELAY or change.title == pull.title)
        ]
        nearest = min(fitting, key=lambda change: abs(change.at - pull.merged_at), default=None)
        return self._landing(pull, nearest) if nearest else None

    def by_branch(self, pull: Pull) -> Landing | None:
        """A merge commit whose subject does not show a pull request."""
        merge = self._commits.get(pull.merge_sha)
        if not merge or len(merge.parents) != 2:
            return None
        branch = []
        for change in self._plain_commits_from(merge.parents[1]):
            # The commits of a branch are dated by the merge that brought them in.
            if change.at != merge.at:
                break
            branch.append(change)
        return Landing(pull, branch[::-1], pull.merge_sha) if branch else None

    def within_another(self, pull: Pull) -> Landing | None:
        for sha in (pull.merge_sha, pull.head_sha):
            change = self._holding.get(sha) or self._landed_by.get(sha)
            if change and change.kind == "commit" and change.id not in self.taken:
                return self._landing(pull, change)
            if change:
                return Landing(pull, [change], change.sha, nested=bool(change.number) or change.id in self.taken)
        return None

    def by_title(self, pull: Pull) -> Landing | None:
        fitting = [
            change
            for change in self._titled.get(pull.title, ())
            if change.id not in self.taken and abs(change.at - pull.merged_at) <= _SECONDS_OF_A_MERGE
        ]
        return self._landing(pull, fitting[0]) if len(fitting) == 1 else None

    def _landing(self, pull: Pull, last: StoredChange) -> Landing:
        """With the commits before `last`, where the pull request was rebased or fast-forwarded."""
        changes = [last]
        landed = self._commits[last.sha]
        if last.kind == "commit" and len(landed.parents) == 1:
            fast_forward = last.sha == pull.head_sha and pull.commit_count
            later = landed.at
            for change in self._plain_commits_from(landed.parents[0]):
                at = self._commits[change.sha].at
                if len(changes) == pull.commit_count or not (fast_forward or 0 <= later - at <= _SECONDS_OF_A_REBASE):
                    break
                changes.append(change)
                later = at
        return Landing(pull, changes[::-1], last.sha)

    def _plain_commits_from(self, sha: str) -> Iterator[StoredChange]:
        """Back along first parents, while the commits belong to no pull request."""
        while (change := self._landed_by.get(sha)) and change.kind == "commit":
            if change.id in self.taken or sha in self._merge_shas or _TRAILING_NUMBER.search(change.title):
                return
            yield change
            sha = next(iter(self._commits[sha].parents), "")


def join_threads(store: Store, repository: Repository, derive_again: Callable[[], object]) -> None:
    """Afterwards the caller resolves people, in the same transaction.

    A join rewrites changes. Where one has to be taken back, `derive_again` restores them as git has them.
    """
    with store.writing():
        pulls = [Pull(*row) for row in store.rows(_PULLS, (repository.id,))]
        changed = bool(pulls) and _join_pulls(store, repository, pulls, derive_again)
        if _link_fixes(store, repository) or changed:
            store.mark_changed(repository.project_id, THREADS, repository_id=repository.id)
        store.execute("DELETE FROM unjoined WHERE repository_id = ?", (repository.id,))


def _landings(store: Store, repository_id: int, pulls: list[Pull]) -> list[Landing]:
    changes = landed_changes(store, repository_id)
    sql = "SELECT sha, parents, committed_at FROM commits WHERE repository_id = ?"
    commits = {sha: Commit(parents.split(), at) for sha, parents, at in store.rows(sql, (repository_id,))}
    return find_landings(pulls, changes, commits)


def _join_pulls(store: Store, repository: Repository, pulls: list[Pull], derive_again: Callable[[], object]) -> bool:
    copies = backports(pulls)
    landings = _landings(store, repository.id, pulls)

    def grounds(landing: Landing) -> int:
        return zlib.crc32(repr((landing.pull, landing.sha, landing.pull.id in copies)).encode())

    rewrites = set(json.loads(store.meta(f"rewrites:{repository.id}") or "[]"))
    if not rewrites <= {grounds(each) for each in landings if not each.nested}:
        derive_again()
        landings, rewrites = _landings(store, repository.id, pulls), set()
    writes_before = store.connection.total_changes
    survivors = {change.id: each.changes[-1].id for each in landings if not each.nested for change in each.changes}
    for landing in landings:
        if not landing.nested:
            if landing.changes[-1].number != landing.pull.number:
                _make_one_change(store, repository.id, landing)
                rewrites.add(grounds(landing))
            if landing.pull.id in copies:
                sql = "UPDATE touches SET weight = 0 WHERE repository_id = ? AND change_id = ? AND weight > 0"
                store.execute(sql, (repository.id, landing.changes[-1].id))
                rewrites.add(grounds(landing))
    if store.connection.total_changes != writes_before:
        store.mark_changed(repository.project_id, HISTORY, PAST, repository_id=repository.id)
    store.execute("REPLACE INTO meta VALUES (?, ?)", (f"rewrites:{repository.id}", json.dumps(sorted(rewrites))))
    rows = [
        (each.pull.id, repository.id, survivors.get(each.changes[-1].id, each.changes[-1].id))
        for each in landings
        if each.pull.id not in copies
    ]
    return store.replace_rows("thread_changes", "repository_id", repository.id, rows, key=["thread_id"])


def _make_one_change(store: Store, repository_id: int, landing: Landing) -> None:
    """Make the history show the pull request where git alone did not: one change, with its number and title."""
    *earlier, last = landing.changes
    for change in earlier:
        ids = {"repository": repository_id, "kept": last.id, "folded": change.id}
        folded = "repository_id = :repository AND change_id = :folded"
        store.execute(
            f"INSERT INTO touches SELECT repository_id, :kept, file_id, weight FROM touches WHERE {folded}"
            " ON CONFLICT DO UPDATE SET weight = max(weight, excluded.weight)",
            ids,
        )
        store.execute(f"UPDATE OR IGNORE participation SET change_id = :kept WHERE {folded}", ids)
        store.execute(f"DELETE FROM participation WHERE {folded}", ids)
        store.execute(f"DELETE FROM touches WHERE {folded}", ids)
        store.execute("DELETE FROM changes WHERE id = :folded", ids)
    commits = [sha for change in landing.changes for sha in (*change.commits.split(), change.sha) if sha != landing.sha]
    store.execute(
        "UPDATE changes SET number = :number, title = :title, kind = :kind, sha = :sha, commits = :commits,"
        " size = (SELECT count(*) FROM touches WHERE repository_id = :repository AND change_id = :id AND weight > 0)"
        " WHERE id = :id",
        {
            "id": last.id,
            "repository": repository_id,
            "number": landing.pull.number,
            "title": shorten(landing.pull.title, _TITLE_LENGTH) or last.title,
            "kind": "merge" if last.kind == "merge" or landing.sha != last.sha else "squash",
            "sha": landing.sha,
            "commits": " ".join(commits),
        },
    )


def link_fixes_across(store: Store, project_id: int) -> None:
    """After issues have arrived, since a change may close one in another of the project's repositories."""
    for repository in repositories(store, project_id) if has_several(store, project_id) else ():
        if _link_fixes(store, repository):
            store.mark_changed(project_id, THREADS, repository_id=repository.id)


def _link_fixes(store: Store, repository: Repository) -> bool:
    """Those that one repository's changes made. Returns whether any differs."""
    project_id, owner = repository.project_id, (repository.project_id, *id_range(repository.id))
    if not store.value(f"SELECT 1 FROM threads WHERE kind = 'issue' AND {IN_PROJECT} LIMIT 1", (project_id,)):
        return False
    closed = _closed_by_changes(store, repository.id)
    hosted = _by_hosted_path(store, project_id) if any(path for _, (path, _) in closed) else {}
    sql = "SELECT id FROM threads WHERE repository_id = ? AND kind = 'issue' AND number = ?"
    rows = {
        (project_id, change_id, issue_id)
        for change_id, (path, number) in closed
        if (issue_id := store.value(sql, (hosted.get(path) if path else repository.id, number)))
    }
    own = "FROM fixes WHERE project_id = ? AND change_id BETWEEN ? AND ?"
    if rows == set(store.rows(f"SELECT * {own}", owner)):
        return False
    store.execute(f"DELETE {own}", owner)
    store.execute_many("INSERT INTO fixes VALUES (?, ?, ?)", rows)
    return True


def _by_hosted_path(store: Store, project_id: int) -> dict[str, int]:
    members = repositories(store, project_id)
    hosted = {each.remote.path.lower(): each.id for each in members if each.remote}
    # A fork, or a renamed repository, has its threads under another name than its remote.
    for each in members:
        url = store.value("SELECT url FROM threads WHERE repository_id = ? LIMIT 1", (each.id,)) or ""
        hosted.setdefault("/".join(url.lower().split("/")[3:-2]).removesuffix("/-"), each.id)
    return hosted


def _closed_by_changes(store: Store, repository_id: int) -> list[tuple[int, Reference]]:
    closed = [(change_id, Reference(*issue)) for change_id, *issue in store.rows(_LINKS, (repository_id,))]
    sql = "SELECT id, sha || ' ' || commits FROM changes WHERE repository_id = ?"
    change_of = {sha: change_id for change_id, shas in store.rows(sql, (repository_id,)) for sha in shas.split()}
    for sha, message in store.rows(_MESSAGES_NAMING_ISSUES, (repository_id,)):
        if sha in change_of:
            closed += [(change_of[sha], issue) for issue in closed_issues(message)]
    return closed
