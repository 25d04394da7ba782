"""The one conflict detector: for memories, for a memory against a decision, and for interview answers."""

from engram.decisions.conflict.denial import Denial, denial
from engram.decisions.conflict.detector import Verdict, compare

__all__ = ["Denial", "Verdict", "compare", "denial"]
