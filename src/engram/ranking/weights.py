"""The things that are ranked, and the weights that rank them. Nothing here needs numpy."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

REVIEWERS, APPROVERS, AUTHORS, HEIRS = "reviewers", "approvers", "authors", "heirs"

FIXED_WEIGHTS = Path(__file__).with_name("fixed_weights.json")


class Weights(NamedTuple):
    task: str
    # By feature name; one that is missing weighs nothing.
    values: Mapping[str, float]
    # How many of the project's changes they were fitted to, and the last moment that the fit saw.
    cases: int = 0
    until: int = 0


@cache
def fixed_weights(task: str) -> Weights:
    """Fitted once to several public projects. A project's own fit starts from these, and a short history keeps them."""
    return Weights(task, json.loads(FIXED_WEIGHTS.read_text(encoding="utf-8"))[task])
