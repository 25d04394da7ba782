"""Brings one repository's stored history up to date with its checkout."""

from dataclasses import replace
from typing import NamedTuple

from engram.core.progress import Progress
from engram.sources.git.checkout import Checkout
from engram.store.database import Store
from engram.store.projects import Project, Repository

# Raise it when the same commits would derive differently, so that the next build does so.
_DERIVATION_VERSION = 1


class Reading(NamedTuple):
    changed: bool
    new_commits: int = 0
    dropped_commits: int = 0


def read_history(
    store: Store, project: Project, repository: Repository, checkout: Checkout, progress: Progress
) -> Reading:
    """Store what is new. Afterwards the caller resolves people, in the same transaction."""
    boundary = sorted(checkout.shallow_boundary())
    fingerprint = repr((_DERIVATION_VERSION, checkout.head, boundary, project.module_depth, repository.url))
    if fingerprint == repository.fingerprint:
        return Reading(changed=False)
    from engram.history.updating import update_history

    with store.writing():
        added, dropped = update_history(store, project, repository, checkout, _DERIVATION_VERSION, progress)
        store.execute(
            "UPDATE repositories SET head = ?, shallow = ?, fingerprint = ? WHERE id = ?",
            (checkout.head, bool(boundary), fingerprint, repository.id),
        )
    return Reading(True, added, dropped)


def derive_again(
    store: Store, project: Project, repository: Repository, checkout: Checkout | None, progress: Progress
) -> None:
    """Undo what others wrote over the derived tables: now, or without a checkout in the repository's next build."""
    store.execute("DELETE FROM checkpoints WHERE repository_id = ?", (repository.id,))
    store.execute("UPDATE repositories SET fingerprint = '' WHERE id = ?", (repository.id,))
    if checkout:
        read_history(store, project, replace(repository, fingerprint=""), checkout, progress)
