"""Tools: for agents."""

from engram.tools.session import Session


class BriefTools(Session):
    """For agents"""
