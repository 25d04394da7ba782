"""Engram: the memory of a software project, for its people and their coding agents."""

from engram.api import Engram
from engram.core.answer import Answer
from engram.core.errors import BadInput, EngramError
from engram.core.version import __version__

__all__ = ["Answer", "BadInput", "Engram", "EngramError", "__version__"]
