"""Everything that makes up a project's graph, gathered from the subjects."""

from engram.decisions import layers as decisions
from engram.expertise.importance import CO_CHANGES, IMPORTANCE
from engram.expertise.knows import KNOWS
from engram.expertise.owns import OWNS
from engram.governance import layers as governance
from engram.graph.layer import Blueprint
from engram.history import layers as history
from engram.leaving import layers as leaving
from engram.ranking import layers as ranking
from engram.threads import layers as threads

_SUBJECTS = (threads, decisions, governance, ranking, leaving)

BLUEPRINT = Blueprint(
    layers=(*history.LAYERS, *(layer for subject in _SUBJECTS for layer in subject.LAYERS)),
    derivations=(KNOWS, OWNS, CO_CHANGES, IMPORTANCE, *(each for subject in _SUBJECTS for each in subject.DERIVATIONS)),
)
