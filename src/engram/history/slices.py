"""Cuts a project's changes into runs of ids, so that a new change makes only the last run be read again."""

import zlib
from typing import NamedTuple

from engram.history import topics
from engram.store.database import Store
from engram.store.projects import IN_PROJECT, Project

_CHANGES_PER_SLICE = 512

NOW = f"SELECT max(at) FROM changes WHERE {IN_PROJECT}"
# A commit's id stands for all the history before it.
_LAST_COMMITS = f"""
SELECT id - id % {_CHANGES_PER_SLICE}, sha FROM changes WHERE id IN (
    SELECT max(id) FROM changes WHERE {IN_PROJECT} GROUP BY id / {_CHANGES_PER_SLICE}
)"""
_THREADS = f"""
SELECT change_id - change_id % {_CHANGES_PER_SLICE} AS first, group_concat(change_id || ' ' || thread_id || digest),
       max((SELECT coalesce(max(at), 0) FROM thread_roles WHERE thread_id = threads.id))
FROM thread_changes JOIN threads ON threads.id = thread_id WHERE thread_changes.{IN_PROJECT} GROUP BY first"""


class Span(NamedTuple):
    """The parameters of a query on some of a project's changes."""

    project_id: int
    first: int = 0
    last: int = 2**62

    @classmethod
    def of_slice(cls, project: Project, first: int) -> "Span":
        return cls(project.id, first, first + _CHANGES_PER_SLICE - 1)


def in_span(table: str, change_id: str = "change_id") -> str:
    """The SQL condition that takes a `Span`."""
    # For `changes` the range of ids is the better index, and "+" keeps SQLite from the other.
    return f"{'+' * (table == 'changes')}{table}.{IN_PROJECT} AND {table}.{change_id} BETWEEN ? AND ?"


def change_slices(store: Store, project: Project) -> dict[int, str]:
    """By its first id, a stamp of all that git says of each slice's changes."""
    past = store.revisions(project.id).get(topics.PAST)
    return {first: f"{past} {sha}" for first, sha in store.rows(_LAST_COMMITS, (project.id,))}


def thread_slices(store: Store, project: Project) -> dict[int, str]:
    """The same with their threads."""
    stamps = change_slices(store, project)
    threaded = store.rows(_THREADS, (project.id,))
    now = store.value(NOW, (project.id,)) if threaded else 0
    for first, digests, last_post in threaded:
        # A post after the latest change is dated by that change.
        stamps[first] += f" {len(digests)} {zlib.crc32(digests.encode())} {min(last_post, now)}"
    return stamps


def people_slices(store: Store, project: Project) -> dict[int, str]:
    """The same with who is who."""
    identity = store.revisions(project.id).get(topics.IDENTITY)
    return {first: f"{stamp} {identity}" for first, stamp in thread_slices(store, project).items()}
