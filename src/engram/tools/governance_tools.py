"""Tools: ownership."""

from engram.tools.session import Session


class GovernanceTools(Session):
    """Ownership"""
