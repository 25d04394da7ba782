"""Everything that makes up a project's graph, gathered from the subjects."""

from engram.expertise.importance import CO_CHANGES, IMPORTANCE
from engram.expertise.knows import KNOWS
from engram.expertise.owns import OWNS
from engram.graph.layer import Blueprint
from engram.history import layers as history

BLUEPRINT = Blueprint(layers=history.LAYERS, derivations=(KNOWS, OWNS, CO_CHANGES, IMPORTANCE))
