"""Tools: memory."""

from engram.tools.session import Session


class MemoryTools(Session):
    """Memory"""
