"""Who took part in each change, from git and from its pull request, with nothing counted twice."""

import zlib
from typing import NamedTuple, TypedDict

from engram.history import topics
from engram.history.people.resolving import counted_among
from engram.store.database import Store
from engram.store.projects import Repository

_CHANGES = "SELECT id, sha, number, kind, title, at, commits FROM changes WHERE id BETWEEN ? AND ? ORDER BY id"

_IDS_PER_REPOSITORY = 100_000_000
_CHANGES_PER_SLICE = 512

NOW = """
SELECT max((SELECT max(at) FROM changes WHERE repository_id = repositories.id)) FROM repositories
WHERE project_id = ?"""
_LAST_CHANGE = "SELECT id, sha FROM changes WHERE id BETWEEN ? AND ? ORDER BY id DESC LIMIT 1"
_THREADS = f"""
SELECT change_id - (change_id - :first) % {_CHANGES_PER_SLICE}, group_concat(change_id || ' ' || thread_id || digest),
       max((SELECT coalesce(max(at), 0) FROM thread_roles WHERE thread_id = threads.id))
FROM thread_changes JOIN threads ON threads.id = thread_id WHERE thread_changes.repository_id = :id GROUP BY 1"""

# A person has at most one of these in a change: the first that applies.
_ROLES = ("AUTHORED", "REVIEWED", "COMMENTED")

# Goes after `changes`, and binds `threads` to the pull request that each change is, if any.
OWN_THREAD = """
LEFT JOIN threads ON threads.repository_id = changes.repository_id AND threads.kind = 'pull'
    AND threads.number = changes.number
    AND changes.id = (SELECT change_id FROM thread_changes WHERE thread_id = threads.id)"""

type Act = tuple[int, int, int]


class StoredChange(NamedTuple):
    id: int
    sha: str
    number: int | None
    kind: str
    title: str
    at: int
    # Its other commits, separated by spaces.
    commits: str


def id_range(repository_id: int) -> tuple[int, int]:
    """The first and last id that a repository's changes, and its files, can have."""
    return repository_id * _IDS_PER_REPOSITORY, (repository_id + 1) * _IDS_PER_REPOSITORY - 1


def landed_changes(store: Store, repository_id: int, after: int = 0) -> list[StoredChange]:
    """All of them, or those after the one with some id."""
    first, last = id_range(repository_id)
    return list(map(StoredChange._make, store.rows(_CHANGES, (max(first, after + 1), last))))


def last_change(store: Store, repository_id: int) -> int:
    """Its id, or 0."""
    return int(store.value(_LAST_CHANGE, id_range(repository_id)) or 0)


def count_changes(store: Store, repository_id: int) -> int:
    """From the last id, since they are numbered without gaps."""
    return max(0, last_change(store, repository_id) + 1 - id_range(repository_id)[0])


class ChangeRange(TypedDict):
    """The parameters of a query on some of a project's changes."""

    project: int
    first: int
    last: int


def changes_from(project_id: int, first: int = 0) -> ChangeRange:
    return ChangeRange(project=project_id, first=first, last=2**62)


def changes_of_slice(repository: Repository, first: int) -> ChangeRange:
    return ChangeRange(project=repository.project_id, first=first, last=first + _CHANGES_PER_SLICE - 1)


def in_span(table: str, change_id: str = "change_id") -> str:
    """The SQL condition that takes a `ChangeRange`."""
    owners = f"""SELECT id FROM repositories
        WHERE id BETWEEN :first / {_IDS_PER_REPOSITORY} AND :last / {_IDS_PER_REPOSITORY} AND +project_id = :project"""
    # For `changes` the range of ids is the better index, and "+" keeps SQLite from the other.
    sign = "+" * (table == "changes")
    return f"{sign}{table}.repository_id IN ({owners}) AND {table}.{change_id} BETWEEN :first AND :last"


def change_slices(store: Store, repository: Repository) -> dict[int, str]:
    """By its first id, a stamp of all that git says of each slice's changes."""
    past = store.repository_revision(repository.project_id, repository.id, topics.PAST)
    firsts = range(id_range(repository.id)[0], last_change(store, repository.id) + 1, _CHANGES_PER_SLICE)
    # A commit's id stands for all the history before it.
    return {first: f"{past} {store.rows(_LAST_CHANGE, (first, first + _CHANGES_PER_SLICE - 1))}" for first in firsts}


def thread_slices(store: Store, repository: Repository) -> dict[int, str]:
    """The same with their threads."""
    stamps = change_slices(store, repository)
    threaded = store.rows(_THREADS, {"id": repository.id, "first": id_range(repository.id)[0]})
    now = store.value(NOW, (repository.project_id,)) if threaded else 0
    for first, digests, last_post in threaded:
        # A post after the latest change is dated by that change.
        stamps[first] += f" {len(digests)} {zlib.crc32(digests.encode())} {min(last_post, now)}"
    return stamps


def people_slices(store: Store, repository: Repository) -> dict[int, str]:
    """The same with who is who."""
    identity = store.repository_revision(repository.project_id, repository.id, topics.IDENTITY)
    return {first: f"{stamp} {identity}" for first, stamp in thread_slices(store, repository).items()}


_FROM_GIT = f"SELECT role, signature_id, change_id FROM participation WHERE {in_span('participation')}"
_PULLS = f"""
SELECT author_id, merger_id, change_id, threads.number = changes.number
FROM thread_changes JOIN threads ON threads.id = thread_id JOIN changes ON changes.id = change_id
WHERE {in_span("changes", "id")}"""
_POSTED = f"""
SELECT role, signature_id, change_id, at FROM thread_changes JOIN thread_roles USING (thread_id)
WHERE role != 'ASSIGNED' AND {in_span("thread_changes")} ORDER BY at"""
_LANDED = f"SELECT id, at FROM changes WHERE {in_span('changes', 'id')}"
_OPENED = f"""
SELECT changes.id, min(at, coalesce(opened_at, iif(first.committed_at > 0, first.committed_at, NULL))) AS opened
FROM changes {OWN_THREAD}
LEFT JOIN commits AS first ON changes.kind = 'merge' AND first.repository_id = changes.repository_id
    AND first.sha = substr(changes.commits, 1, length(changes.sha))
WHERE {in_span("changes", "id")} AND opened NOT NULL"""


def opening_times(store: Store, span: ChangeRange) -> dict[int, int]:
    """By change id: when its pull request was opened, or else when its merged branch got its first commit."""
    return dict(store.rows(_OPENED, span))


def activity_by_role(store: Store, span: ChangeRange) -> dict[str, list[Act]]:
    """(person id, change id, time) for each role. The time is the change's, or that of a first post after it."""
    landed = dict(store.rows(_LANDED, span))
    pulls, from_git, posted = (store.rows(sql, span) for sql in (_PULLS, _FROM_GIT, _POSTED))
    met = {row[1] for row in (*from_git, *posted)} | {signature_id for row in pulls for signature_id in row[:2]}
    person_of = counted_among(store, met)
    now = store.value(NOW, (span["project"],)) if posted else 0
    acts: dict[str, dict[tuple[int, int], int]] = {role: {} for role in (*_ROLES, "MERGED")}

    def add(role: str, signature_id: int, change_id: int, at: int = 0) -> None:
        if signature_id in person_of:
            acts[role].setdefault((person_of[signature_id], change_id), max(landed[change_id], min(at, now)))

    for author_id, merger_id, change_id, is_the_change in pulls:
        add("AUTHORED", author_id, change_id)
        if is_the_change:
            add("MERGED", merger_id, change_id)
    # A change has one merger, and the host knows better than a commit who that was.
    merged = {change_id for _, change_id in acts["MERGED"]}
    for role, signature_id, change_id in from_git:
        if role != "MERGED" or change_id not in merged:
            add(role, signature_id, change_id)
    for row in posted:
        add(*row)
    counted: set[tuple[int, int]] = set()
    for role in _ROLES:
        acts[role] = {pair: at for pair, at in acts[role].items() if pair not in counted}
        counted.update(acts[role])
    return {role: [(*pair, at) for pair, at in pairs.items()] for role, pairs in acts.items()}
