"""The graph layers for rules, proposals and approvals. Their code is imported only when they are projected."""

from collections.abc import Iterator

from engram.history.changes.stored import changes_of_slice, people_slices
from engram.history.topics import HISTORY, IDENTITY, THREADS
from engram.people.governance import APPROVALS, FACTS, IMPLEMENTATIONS
from engram.people.governance.dormancy import TALLIES
from engram.people.governance.reliance import RELIES_ON
from engram.store.database import Store
from engram.store.graph.layer import Edges, Layer, SlicedLayer, Table
from engram.store.projects import Project, Repository


def _rules(store: Store, project: Project) -> Iterator[Table]:
    from engram.people.governance.stored_rules import rule_tables

    return rule_tables(store, project.id)


def _proposals(store: Store, project: Project) -> Iterator[Table]:
    from engram.people.governance.stored_proposals import proposal_tables

    return proposal_tables(store, project.id)


def _approval_slices(store: Store, repository: Repository) -> dict[int, str]:
    read = store.repository_revision(repository.project_id, repository.id, APPROVALS, FACTS)
    return {first: f"{stamp} {read}" for first, stamp in people_slices(store, repository).items()}


def _approvals(store: Store, repository: Repository, first: int) -> Iterator[Table]:
    from engram.people.governance.approvals import approvals

    found = approvals(store, changes_of_slice(repository, first))
    for relation, own in (("APPROVED", False), ("SELF_APPROVED", True)):
        yield Edges("Person", relation, "Change", ("at", "how"), [each[:4] for each in found if each.own == own])


LAYERS = (
    Layer("rules", (FACTS, HISTORY, IDENTITY), _rules, version=2),
    Layer("proposals", (FACTS, IMPLEMENTATIONS, HISTORY, IDENTITY), _proposals, version=4),
    SlicedLayer("approvals", (APPROVALS, FACTS, THREADS, HISTORY, IDENTITY), _approval_slices, _approvals),
)
DERIVATIONS = (RELIES_ON, TALLIES)
