"""What this subject puts in the graph."""

from collections.abc import Iterator

from engram.graph.layer import Derivation, Layer, Nodes, Table
from engram.ranking.topics import EVALUATIONS, WEIGHTS
from engram.store.database import Store
from engram.store.projects import Project


def _ranker(store: Store, project: Project) -> Iterator[Table]:
    rows = store.rows("SELECT project_id, until, weights FROM rankers WHERE project_id = ?", (project.id,))
    yield Nodes("Ranker", ("until", "weights"), rows)


def _evaluations(store: Store, project: Project) -> Iterator[Table]:
    rows = store.rows("SELECT name, result FROM evaluations WHERE project_id = ?", (project.id,))
    yield Nodes("Evaluation", ("result",), rows)


LAYERS = (
    Layer("ranker", (WEIGHTS,), _ranker),
    Layer("evaluations", (EVALUATIONS,), _evaluations),
)
DERIVATIONS: tuple[Derivation, ...] = ()
