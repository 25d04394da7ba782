"""How long work reports where it is."""

from collections.abc import Callable

# Called with the stage's name, the units done, and the units in all (0 when unknown).
type Progress = Callable[[str, int, int], None]


def silent(stage: str, done: int, total: int) -> None:
    """The progress of a caller that does not watch."""
