"""The build step of this subject."""

from engram.history.build import Build


def update(build: Build) -> None:
    """Store what is new."""
