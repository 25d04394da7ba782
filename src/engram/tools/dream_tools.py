"""Tools: dream."""

from engram.tools.session import Session


class DreamTools(Session):
    """Dream"""
