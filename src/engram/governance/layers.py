"""What this subject puts in the graph. The code behind each layer is imported only when it is projected."""

from collections.abc import Iterator

from engram.governance.dormancy import TALLIES
from engram.governance.reliance import RELIES_ON
from engram.governance.topics import APPROVALS, FACTS, IMPLEMENTATIONS
from engram.graph.layer import Edges, Layer, Table
from engram.history.topics import HISTORY, IDENTITY
from engram.store.database import Store
from engram.store.projects import Project
from engram.threads.topics import THREADS


def _rules(store: Store, project: Project) -> Iterator[Table]:
    from engram.governance.rule_tables import rule_tables

    return rule_tables(store, project.id)


def _proposals(store: Store, project: Project) -> Iterator[Table]:
    from engram.governance.proposal_tables import proposal_tables

    return proposal_tables(store, project.id)


def _approvals(store: Store, project: Project) -> Iterator[Table]:
    from engram.governance.stored_approvals import approvals

    found = approvals(store, project.id)
    for relation, own in (("APPROVED", False), ("SELF_APPROVED", True)):
        yield Edges("Person", relation, "Change", ("at", "how"), [each[:4] for each in found if each.own == own])


LAYERS = (
    Layer("rules", (FACTS, HISTORY, IDENTITY), _rules, version=2),
    Layer("proposals", (FACTS, IMPLEMENTATIONS, HISTORY, IDENTITY), _proposals, version=2),
    Layer("approvals", (APPROVALS, FACTS, THREADS, HISTORY, IDENTITY), _approvals),
)
DERIVATIONS = (RELIES_ON, TALLIES)
