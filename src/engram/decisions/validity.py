"""When each decision holds, given those that supersede it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from engram.core.clock import FOREVER
from engram.decisions.record import Decision


class Validity(NamedTuple):
    valid_from: int
    valid_to: int
    # The times at which it was reverted and restored, in turn.
    pauses: tuple[int, ...] = ()

    def spans(self) -> list[tuple[int, int]]:
        times = (self.valid_from, *self.pauses, self.valid_to)
        return list(zip(times[::2], times[1::2], strict=True))


def validities(decisions: Sequence[Decision]) -> dict[str, Validity]:
    """Being superseded is for good. Being reverted lasts while the revert is not itself reverted."""
    successors: dict[str, list[Decision]] = defaultdict(list)
    for decision in decisions:
        for older in decision.supersedes:
            if older != decision.id:
                successors[older].append(decision)
    # For each revert, the times at which it was not undone. Latest first, so that those of its own reverts are known.
    standing: dict[str, list[tuple[int, int]]] = {}
    found = {}
    for decision in sorted(decisions, key=lambda each: -each.valid_from):
        undone = [
            span
            for newer in successors[decision.id]
            if newer.reverts
            for span in standing.get(newer.id, [(newer.valid_from, FOREVER)])
        ]
        if decision.reverts:
            standing[decision.id] = _without(decision.valid_from, FOREVER, undone).spans()
        replaced_at = [newer.valid_from for newer in successors[decision.id] if not newer.reverts]
        found[decision.id] = _without(decision.valid_from, min([decision.valid_to, *replaced_at]), undone)
    return found


def _without(start: int, end: int, gaps: list[tuple[int, int]]) -> Validity:
    end = max(start, end)
    pauses: list[int] = []
    for gap_start, gap_end in sorted((max(start, first), last) for first, last in gaps if first < end and start < last):
        if pauses and gap_start <= pauses[-1]:
            pauses[-1] = max(pauses[-1], gap_end)
        else:
            pauses += [gap_start, gap_end]
    if pauses and pauses[-1] >= end:
        return Validity(start, pauses[-2], tuple(pauses[:-2]))
    return Validity(start, end, tuple(pauses))
