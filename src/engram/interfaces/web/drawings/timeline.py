"""Lines of people's scores over time, in percent of the chart's width and height."""

import math
from typing import NamedTuple

from engram.core.answer import Answer

_MOST_LINES = 6


class Lines(NamedTuple):
    # Each person, their latest score, and the points of their line.
    series: list[tuple[str, float, str]]
    # Each a position and its label.
    dates: list[tuple[float, str]]
    levels: list[tuple[float, str]]


def draw_lines(moments: list[tuple[str, Answer]]) -> Lines:
    """From two or more evenly spaced days, each with the answer of `who`."""
    scores = [{row["person"]: row["score"] for row in answer.rows} for _, answer in moments]
    peaks = {person: max(each.get(person, 0) for each in scores) for each in scores for person in each}
    # Those who lead now are drawn, and then those who once did.
    people = list(dict.fromkeys([*list(scores[-1])[:3], *sorted(peaks, key=lambda each: -peaks[each])]))[:_MOST_LINES]
    highest = max(peaks.values(), default=0) or 1
    unit = 10 ** math.floor(math.log10(highest / 4))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 4 * unit * factor >= highest)
    steps, last = math.ceil(highest / step), len(moments) - 1

    def points(person: str) -> str:
        heights = (100 - 100 * each.get(person, 0) / (steps * step) for each in scores)
        return " ".join(f"{100 * index / last:.1f},{y:.1f}" for index, y in enumerate(heights))

    return Lines(
        sorted(((person, scores[-1].get(person, 0), points(person)) for person in people), key=lambda each: -each[1]),
        [(100 * index / last, moments[index][0][:7]) for index in sorted({0, last // 2, last})],
        [(100 - 100 * index / steps, f"{index * step:g}") for index in range(steps + 1)],
    )
