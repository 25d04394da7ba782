"""A softmax over the candidates, on each one's share of the evidence."""

from collections.abc import Collection
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from engram.ranking.features import FADING_DAYS, ROLE_WORTH, Evidence, Work, gather
from engram.ranking.past import COMMENTED, Floats, Past
from engram.ranking.weights import HEIRS, Weights

_LIKENESS_NAMES = ("file", "folder", "nearby", "coupled", "title", "author", "project")
_ROLE_NAMES = ("authored", "reviewed", "approved")

# Added to each total, so that the whole of next to nothing is a small share. It takes more to foretell a year.
_DOUBT, _DOUBT_OVER_A_YEAR = 0.05, 1.5


class Ranking(NamedTuple):
    # By person id, best first. They sum to 1.
    chances: dict[int, float]
    evidence: Evidence


@cache
def feature_names(task: str) -> tuple[str, ...]:
    roles = ("worked",) if task == HEIRS else _ROLE_NAMES
    return tuple(f"{kind}.{role}.{days}" for kind, role, days in product(_LIKENESS_NAMES, roles, FADING_DAYS))


def design(task: str, evidence: Evidence) -> Floats:
    """A row of features for each candidate."""
    if task == HEIRS:
        shares = (ROLE_WORTH @ evidence.sums) / (ROLE_WORTH @ evidence.totals + _DOUBT_OVER_A_YEAR)
    else:
        shares = evidence.sums[:, :, :COMMENTED] / (evidence.totals[:, :COMMENTED] + _DOUBT)
    features: Floats = np.sqrt(shares).reshape(len(evidence.people), len(feature_names(task)))
    return features


def vector(weights: Weights) -> Floats:
    return np.array([weights.values.get(name, 0.0) for name in feature_names(weights.task)])


def rank(past: Past, work: Work, weights: Weights, barred: Collection[int] = ()) -> Ranking:
    """Everyone but the work's authors and the `barred` person ids."""
    evidence = gather(past, work, barred)
    scores = design(weights.task, evidence) @ vector(weights)
    odds = np.exp(scores - scores.max(initial=-np.inf))
    order = np.argsort(-odds, kind="stable").tolist()
    chances = (odds / odds.sum()).tolist()
    return Ranking({evidence.people[place]: chances[place] for place in order}, evidence)
