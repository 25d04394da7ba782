"""Tools: decisions."""

from engram.tools.session import Session


class DecisionTools(Session):
    """Decisions"""
