"""Tools: look around."""

from engram.tools.session import Session


class AskTools(Session):
    """Look around"""
