"""Repairs the impossible dates that wrong clocks and old imports leave in a history."""

import time
from collections.abc import Mapping

from engram.core.clock import DAY, YEAR


def is_possible(seconds: int, wall_clock: float) -> bool:
    return YEAR < seconds <= wall_clock + DAY


def repaired_dates(claimed: Mapping[str, int], parents: Mapping[str, list[str]]) -> dict[str, int]:
    """Each commit's date. An impossible one (1970, the future) is its parents', or failing that a child's."""
    wall_clock = time.time()
    dates = {sha: at for sha, at in claimed.items() if is_possible(at, wall_clock)}
    broken = claimed.keys() - dates.keys()
    if not broken:
        return dates
    children: dict[str, list[str]] = {}
    for sha in claimed:
        for parent in parents[sha]:
            children.setdefault(parent, []).append(sha)
    for donors, heirs, pick in ((parents, children, max), (children, parents, min)):
        waiting = sorted(broken - dates.keys())
        while waiting:
            sha = waiting.pop()
            known = [dates[donor] for donor in donors.get(sha, ()) if donor in dates]
            if known and sha not in dates:
                dates[sha] = pick(known)
                waiting += [heir for heir in heirs.get(sha, ()) if heir in broken]
    # Where no date at all is possible, any one fixed moment keeps the ages equal.
    return dates | dict.fromkeys(broken - dates.keys(), int(wall_clock) // DAY * DAY)
