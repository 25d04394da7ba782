"""How a subject says what it puts in the graph.

A layer only lists rows. Loading them, and later sending just the rows that changed, is done for it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from engram.store.database import Store
from engram.store.graph.client import Graph
from engram.store.projects import Project, Repository

# Values are None, bool, int, float, str, or tuples of those. None leaves the property out.
type Rows = Sequence[tuple[Any, ...]]


class Nodes(NamedTuple):
    """Every node of one label. A row is the node's `id`, unique in the label, then one value per property."""

    label: str
    properties: tuple[str, ...]
    rows: Rows
    # Properties to index besides `id`. Every start of the engine pays for each, so name few.
    indexed: tuple[str, ...] = ()


class Edges(NamedTuple):
    """Every edge of one type between two labels. A row is the two ids, then one value per property.

    A row is left out while either end is missing, so it may point at another layer's nodes.
    """

    source: str
    type: str
    target: str
    properties: tuple[str, ...]
    rows: Rows


type Table = Nodes | Edges


@dataclass(frozen=True)
class Layer:
    """Rows read from the store. They are read again after a write to any of `topics`."""

    name: str
    topics: tuple[str, ...]
    tables: Callable[[Store, Project], Iterable[Table]]
    # Raise it when `tables` changes, so that cached graphs are projected again.
    version: int = 1
    # For a layer that most writes to `topics` leave as it is: a value that differs whenever its rows could.
    stamp: Callable[[Store, Project], str] | None = None


@dataclass(frozen=True)
class SlicedLayer:
    """A large layer that mostly grows. After a write to `topics`, only slices with a new stamp are read again.

    A slice belongs to one repository. A node, and all the edges of one type between two nodes, belong to one slice.
    """

    name: str
    topics: tuple[str, ...]
    # The key of each of a repository's slices, and a stamp that differs whenever its rows could.
    slices: Callable[[Store, Repository], Mapping[int, str]]
    tables: Callable[[Store, Repository, int], Iterable[Table]]
    version: int = 1


class GraphDelta(NamedTuple):
    """What a patch changed, where it removed no node and "now" did not go back."""

    earlier_now: int
    # By label: the ids of the nodes that were written, and by edge type: the ids at both ends of those that changed.
    nodes: dict[str, set[Any]]
    edges: dict[str, set[tuple[Any, Any]]]


@dataclass(frozen=True)
class Derivation:
    """A cache computed inside the graph, for the project's "now".

    `run` replaces its own earlier result. It runs again when a label or edge type in `reads` changes.
    """

    name: str
    reads: tuple[str, ...]
    run: Callable[[Graph, int], None]
    version: int = 1
    # Gives the result of `run` at less cost, after a small patch.
    refresh: Callable[[Graph, int, GraphDelta], None] | None = None
    # A label, and a property that `run` gives its nodes. A graph of only some repositories gets a copy of the values.
    shared: tuple[str, str] | None = None


@dataclass(frozen=True)
class GraphSpec:
    """Everything that makes up a project's graph. Derivations run in the order given."""

    layers: tuple[Layer | SlicedLayer, ...]
    derivations: tuple[Derivation, ...]
