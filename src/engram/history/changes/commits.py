"""The stored copy of a repository's commits, brought up to date by reading only those it lacks."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from engram.core.clock import DAY, YEAR
from engram.core.progress import Progress
from engram.core.redaction import redact
from engram.history.people.signatures import Signatures
from engram.sources.git import commits as git_commits
from engram.sources.git.checkout import Checkout
from engram.sources.git.commits import History
from engram.sources.git.messages import credits
from engram.store.database import Store

_ANY_STORED = "SELECT 1 FROM json_each(?) CROSS JOIN commits ON sha = value AND repository_id = ? LIMIT 1"


@dataclass(slots=True)
class StoredCommit:
    sha: str
    parents: list[str]
    author_id: int
    committed_at: int
    message: str
    # (role, signature id)
    credits: list[Any]
    # (action, path, former path)
    files: list[Any]


class Update(NamedTuple):
    commits: dict[str, StoredCommit]
    added: int
    # Commits that a force-push, or a change of branch, took away.
    dropped: list[StoredCommit]


def load_commits(store: Store, repository_id: int) -> dict[str, StoredCommit]:
    rows = store.rows(
        "SELECT sha, parents, author_id, committed_at, message, credits, files FROM commits WHERE repository_id = ?",
        (repository_id,),
    )
    # One call to the JSON parser for a whole column is several times faster than one per row.
    credited, files = (json.loads(f"[{','.join(row[column] for row in rows)}]") for column in (5, 6))
    return {
        row[0]: StoredCommit(row[0], row[1].split(), row[2], row[3], row[4], credited[index], files[index])
        for index, row in enumerate(rows)
    }


def update_commits(
    store: Store,
    repository_id: int,
    checkout: Checkout,
    signatures: Signatures,
    progress: Progress,
    read: History | None,
) -> Update:
    ancestry = read.ancestry if read else git_commits.read_ancestry(checkout)
    commits = load_commits(store, repository_id)
    dropped = [commit for sha, commit in commits.items() if sha not in ancestry]
    # Deepening a shallow clone gives its oldest commits parents, and so different files.
    outdated = [sha for sha, commit in commits.items() if ancestry.get(sha) != " ".join(commit.parents)]
    store.execute_many(
        "DELETE FROM commits WHERE repository_id = ? AND sha = ?", [(repository_id, sha) for sha in outdated]
    )
    for sha in outdated:
        del commits[sha]
    missing = {sha: parents for sha, parents in ancestry.items() if sha not in commits}
    commits |= _add(store, repository_id, checkout, missing, signatures, progress, None if commits else read)
    return Update(commits, len(missing), dropped)


def append_commits(
    store: Store, repository_id: int, checkout: Checkout, earlier_head: str, signatures: Signatures, progress: Progress
) -> dict[str, StoredCommit] | None:
    """Store and return just the commits on top of an earlier head. None where the history has not merely grown."""
    ancestry = git_commits.read_ancestry_since(checkout, earlier_head)
    # Where dates are out of order, git can list older commits as well.
    if ancestry is None or store.value(_ANY_STORED, (json.dumps(list(ancestry)), repository_id)):
        return None
    return _add(store, repository_id, checkout, ancestry, signatures, progress)


def _add(
    store: Store,
    repository_id: int,
    checkout: Checkout,
    ancestry: dict[str, str],
    signatures: Signatures,
    progress: Progress,
    read: History | None = None,
) -> dict[str, StoredCommit]:
    commits: dict[str, StoredCommit] = {}
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode
    wall_clock = time.time()
    for batch in [read.commits] if read else git_commits.read_commits(checkout, list(reversed(ancestry))):
        fresh = [_for_storing(commit, ancestry[commit.sha], signatures, wall_clock) for commit in batch]
        store.execute_many(
            "INSERT INTO commits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            [
                (repository_id, each.sha, ancestry[each.sha], each.author_id, each.committed_at, each.message,
                 encode(each.credits) if each.credits else "[]", encode(each.files))
                for each in fresh
            ],
        )  # fmt: skip
        commits.update((each.sha, each) for each in fresh)
        progress(f"Reading the commits of {checkout.name}", len(commits), len(ancestry))
    return commits


def _for_storing(commit: git_commits.Commit, parents: str, signatures: Signatures, wall_clock: float) -> StoredCommit:
    seen_at = commit.committed_at if is_possible(commit.committed_at, wall_clock) else 0
    author_id = signatures.of_author(commit.author_name, commit.author_address, seen_at)
    credited = [
        (role, signatures.of_login(login, seen_at) if login else signatures.of_author(name, address, seen_at))
        for role, name, address, login in credits(commit.message)
    ]
    message = redact(commit.message.replace("\r\n", "\n").strip())
    return StoredCommit(commit.sha, parents.split(), author_id, commit.committed_at, message, credited, commit.files)


def is_possible(seconds: int, wall_clock: float) -> bool:
    return YEAR < seconds <= wall_clock + DAY


def repaired_dates(claimed: Mapping[str, int], parents: Mapping[str, list[str]]) -> dict[str, int]:
    """Each commit's date. An impossible one (1970, the future) is its parents', or failing that a child's."""
    wall_clock = time.time()
    dates = {sha: at for sha, at in claimed.items() if is_possible(at, wall_clock)}
    broken = claimed.keys() - dates.keys()
    if not broken:
        return dates
    children: dict[str, list[str]] = {}
    for sha in claimed:
        for parent in parents[sha]:
            children.setdefault(parent, []).append(sha)
    for donors, heirs, pick in ((parents, children, max), (children, parents, min)):
        waiting = sorted(broken - dates.keys())
        while waiting:
            sha = waiting.pop()
            known = [dates[donor] for donor in donors.get(sha, ()) if donor in dates]
            if known and sha not in dates:
                dates[sha] = pick(known)
                waiting += [heir for heir in heirs.get(sha, ()) if heir in broken]
    # Where no date at all is possible, any one fixed moment keeps the ages equal.
    return dates | dict.fromkeys(broken - dates.keys(), int(wall_clock) // DAY * DAY)
