"""What a reader reports about a file instead of failing."""

from typing import NamedTuple


class Problem(NamedTuple):
    line: int
    # What is wrong, and what that costs.
    message: str
