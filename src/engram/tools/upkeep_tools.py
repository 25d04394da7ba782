"""Tools: upkeep."""

from engram.tools.session import Session


class UpkeepTools(Session):
    """Upkeep"""
