"""Derives a repository's changes, files and credits from its stored commits."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from engram.core.clock import FOREVER
from engram.core.text import shorten
from engram.history.changes import Change, Step, group_changes
from engram.history.commits import StoredCommit
from engram.history.kinds import LEFT_OUT
from engram.history.lineage import CREATED, NOTHING, File, trace_files
from engram.history.modules import Layout, find_hubs
from engram.history.tree import classify_paths
from engram.sources.git.checkout import Checkout
from engram.sources.git.markers import ignored_revisions
from engram.sources.git.messages import AUTHORED
from engram.store.database import Store

# A change of more files than this is a sweep: it teaches less about each.
SWEEP_FILES = 30
# Writing a file from nothing teaches something even in a sweep, such as a project's first commit.
_LEAST_WEIGHT_OF_A_NEW_FILE = 0.25
# Each repository numbers its changes and files in a range of its own.
_IDS_PER_REPOSITORY = 100_000_000
_TITLE_LENGTH = 200


def derive_history(
    store: Store, repository_id: int, checkout: Checkout, commits: Mapping[str, StoredCommit], depth: int
) -> None:
    changes, steps = group_changes(commits, checkout.head)
    tree = checkout.tree()
    now = max((change.at for change in changes), default=0)
    files, work, earning = trace_files(steps, tree, _earns_nothing(checkout), now)
    kind_by_path = classify_paths(store, repository_id, checkout, tree, {file.path for file in files})
    kinds = {file: kind_by_path[file.path] for file in files}
    first_id = repository_id * _IDS_PER_REPOSITORY
    file_ids = {file: number for number, file in enumerate(files, first_id)}
    counted = {file for file in files if kinds[file] not in LEFT_OUT}
    own_owner = checkout.remote.owner.lower() if checkout.remote else ""

    change_rows, touch_rows, participation_rows = [], [], []
    touch_counts: Counter[File] = Counter()
    for change_id, change in enumerate(changes, first_id):
        touched = {file: effort for file, effort in work.get(change, {}).items() if file in counted}
        worked_on = [file for file, effort in touched.items() if effort != NOTHING]
        touch_counts.update(worked_on)
        size = len(worked_on)
        sha = change.landed_by.sha
        # Without a known host, "from acme/branch" may name the project's own organisation.
        fork_owner = change.fork_owner if own_owner and change.fork_owner != own_owner else ""
        others = " ".join(commit.sha for commit in change.commits if commit.sha != sha)
        title = shorten(change.title, _TITLE_LENGTH)
        change_rows.append(
            (change_id, repository_id, sha, change.number, change.kind, title, change.at, size, fork_owner, others)
        )
        touch_rows += [
            (repository_id, change_id, file_ids[file], _weight(effort, size)) for file, effort in touched.items()
        ]
        participation_rows += [(change_id, role, who, repository_id) for role, who in _participants(change, earning)]

    current = {file.path: kinds[file] for file in counted if file.exists}
    hubs = find_hubs(touch_counts, len(changes), len(current))
    layout = Layout(current, depth)
    file_rows = [
        (
            file_ids[file],
            repository_id,
            file.path,
            kinds[file],
            file in hubs,
            file.places[0].since,
            file.places[-1].gone_at,
        )
        for file in files
    ]
    place_rows = [
        (repository_id, file_ids[file], *row) for file in files if file in counted for row in _places(file, layout)
    ]
    tables: list[tuple[str, list[Any], list[str]]] = [
        ("changes", change_rows, ["id"]),
        ("participation", participation_rows, ["repository_id", "change_id", "role", "signature_id"]),
        ("files", file_rows, ["id"]),
        ("places", place_rows, ["repository_id", "file_id", "valid_from"]),
        ("touches", touch_rows, ["repository_id", "change_id", "file_id"]),
    ]
    for table, rows, key in tables:
        store.replace_rows(table, "repository_id", repository_id, rows, key)


def _earns_nothing(checkout: Checkout) -> Callable[[Step], bool]:
    """Reformatting that the project lists earns nothing, nor does the commit at which a shallow clone is cut."""
    ignored = ignored_revisions(checkout) | checkout.shallow_boundary()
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
