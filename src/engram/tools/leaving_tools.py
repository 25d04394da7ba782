"""Tools: when someone leaves."""

from engram.tools.session import Session


class LeavingTools(Session):
    """When someone leaves"""
