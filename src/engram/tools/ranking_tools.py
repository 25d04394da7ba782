"""Tools: reviewers and routing."""

from engram.tools.session import Session


class RankingTools(Session):
    """Reviewers and routing"""
