"""What this subject puts in the graph."""

from engram.graph.layer import Derivation, Layer

LAYERS: tuple[Layer, ...] = ()
DERIVATIONS: tuple[Derivation, ...] = ()
