"""Where the derivation of a history stopped, so that commits added on top need only their own work."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engram.history.changes import Change
from engram.history.commits import StoredCommit
from engram.history.dates import is_possible
from engram.store.database import Store


@dataclass
class Checkpoint:
    """With only a `basis`, it is the start of a history."""

    # All that the derivation depends on besides the commits. A checkpoint with another basis is void.
    basis: str
    head: str = ""
    changes: int = 0
    now: int = 0
    # The number of the last change, if that is a squash merge.
    last_squash: int | None = None
    # By commit id.
    impossible_dates: dict[str, int] = field(default_factory=dict)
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
