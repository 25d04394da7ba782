"""A repository's stored changes, in the order in which they landed."""

from typing import NamedTuple

from engram.store.database import Store

_CHANGES = "SELECT id, sha, number, kind, title, at, commits FROM changes WHERE repository_id = ? ORDER BY id"


class Landed(NamedTuple):
    id: int
    sha: str
    number: int | None
    kind: str
    title: str
    at: int
    # Its other commits, separated by spaces.
    commits: str


def landed_changes(store: Store, repository_id: int) -> list[Landed]:
    return list(map(Landed._make, store.rows(_CHANGES, (repository_id,))))
