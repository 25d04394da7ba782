"""How likely two statements are to conflict, by a logistic regression over the rules and the entailment model.

The model's own verdict will not do: it takes any two sentences to describe one scene, and so calls "we use pytest"
and "we use Ruff" a contradiction. Its last hidden state does tell such pairs apart. `scripts/fit-conflicts` makes the
weights from `evaluations/conflicts/training.txt`.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engram.decisions.conflict.claims import Claim, telling
from engram.decisions.conflict.clashes import clashes, of_different_kinds, values_agree
from engram.decisions.conflict.sameness import adds_up, contrasts, same_property, same_thing
from engram.models.entailment import Inference

WEIGHTS = Path(__file__).with_name("weights.json")
# A smaller scale is a stronger penalty on the many weights of the hidden state.
_STATE_SCALE = 0.5


def chance_of_conflict(evidence: NDArray[np.float64]) -> float:
    return float(1 / (1 + np.exp(-evidence @ _weights())))


def features(older: Claim, newer: Claim, ruled: bool, forward: Inference, backward: Inference) -> NDArray[np.float64]:
    """`ruled` is whether the rules alone find a conflict. The last feature is the intercept's."""
    odds = np.log([[each.contradiction / each.neutral, each.entailment / each.neutral] for each in (forward, backward)])
    state = (forward.state + backward.state) / 2
    return np.concatenate([odds.min(0) / 3, odds.max(0) / 3, [ruled], _signs(older, newer), _STATE_SCALE * state, [3]])


def _signs(older: Claim, newer: Claim) -> list[float]:
    found = list(clashes(older, newer))
    disputed = [word for clash in found for word in clash.values]
    ours, theirs = telling(older.words), telling(newer.words)
    first, second = telling(older.subject), telling(newer.subject)
    return [
        bool(found),
        same_thing(older, newer, disputed),
        same_property(older, newer),
        adds_up(older, newer),
        min(2, contrasts(older, newer, disputed)),
        values_agree(older, newer),
        of_different_kinds(older, newer),
        len(ours & theirs) / max(1, min(len(ours), len(theirs))),
        bool(first and first <= newer.terms),
        bool(second and second <= older.terms),
        bool(first and second and not first & newer.terms and not second & older.terms),
        bool(first - newer.terms and second - older.terms),
    ]


@cache
def _weights() -> NDArray[np.float64]:
    return np.array(json.loads(WEIGHTS.read_text()))
