"""What became of every line ever written: it stands today, or some commit ended it. Commits are given by position."""

import re
from collections.abc import Collection, Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from engram.code.lines.record import TRIVIAL, UNKNOWN, Effect
from engram.code.lines.table import LineTable
from engram.history.changes.kinds import DOC, TEST, kind_of
from engram.store.database import Store

_TODAY = "SELECT CAST(group_concat(lines, '') AS BLOB) FROM code_files WHERE repository_id = ?"
_CHANGELOG = re.compile(r"(?i)(?:^|/)(?:change(?:s|log)|news|history|rel(?:ease)?[-_]?notes)\b")

# A line that was neither removed nor stands today is in a file that could not be followed.
_LOST, _STANDS = -1, np.iinfo(np.int32).max
# Lines count as gone once no more than this share of their characters is left, such as an import.
_REMNANT = 0.1
# An edit that changes a line's length by less than this swaps a value, such as a version, a limit or a default.
# That ends a decision on a value, where adding or dropping a part of the line does not.
_SWAP = 3
# A commit that took out this many times what it put in is a removal.
_REMOVAL = 3

type Lines = NDArray[np.integer]


class Fates:
    def __init__(self, store: Store, repository_id: int) -> None:
        table = LineTable(store, repository_id)
        # These are indexed by a version, which is what one commit did to one file.
        self._paths, self._positions = table.paths, table.positions[:-1]
        self._ranks = list(map(_rank, table.paths))
        bounds = np.arange(len(table.paths) + 1, dtype=np.int32)
        self._first_added, self._first_removed = table.version.searchsorted(bounds), table.remover.searchsorted(bounds)
        self._removed = table.removed
        # And these by a line's id.
        self._sources, self._effects = sources, effects = table.sources, table.effects
        sizes = table.sizes.astype(np.int16)
        self._sizes = np.where(sizes > TRIVIAL, sizes, 0)

        ends = np.full(len(sources), _LOST, np.int32)
        np.maximum.at(ends, table.removed, table.positions.astype(np.int32)[table.remover])
        ends[np.frombuffer(store.value(_TODAY, (repository_id,)) or b"", np.uint32)] = _STANDS
        # Code does not live on in a test or a doc that repeats it.
        ranks = np.array([*self._ranks, 0], np.uint8)[table.version]
        continues = (sources != UNKNOWN) & ((ranks[sources] > 0) | (ranks == 0))
        self._is_swap = (effects == Effect.CHANGED) & (abs(sizes - sizes[sources]) < _SWAP)
        self._ends_of_values = _passed_back(ends, sources, continues & ~self._is_swap)
        self._ends = _passed_back(self._ends_of_values, sources, continues)

        restored = np.flatnonzero((effects == Effect.RESTORED) & (self._ends_of_values == _STANDS))
        self._restored_at = np.full(len(sources), _STANDS, np.int32)
        self._restored_at[sources[restored]] = table.positions[table.version[restored]]

        # By version again. These settle most decisions without a look at their lines.
        stands = (self._ends_of_values == _STANDS) & (effects != Effect.REFORMATTED)
        self._written, self._standing = (_sums(each, self._first_added) for each in (self._sizes, self._sizes * stands))
        self._put_back = _sums(self._restored_at[table.removed] != _STANDS, self._first_removed)

    def end_of_commits(
        self, positions: Iterable[int], only: Collection[str], *, removes: bool, sets_a_value: bool
    ) -> int | None:
        """When what these commits wrote was gone; or, for a removal, when most of what they removed was back.

        Args:
            only: The paths that count, if not all do.
            removes: The message says that it is a removal, whatever the diff's balance.
            sets_a_value: The message names a value. Such a line ends at the next swap, as does one that it swapped.
        """
        versions = [
            each
            for at in positions
            for each in range(*self._positions.searchsorted((at, at + 1)))
            if not only or self._paths[each] in only
        ]
        # Tests, docs and changelogs often outlive the code, so they count only where there is nothing else.
        best = min((self._ranks[each] for each in versions), default=0)
        versions = [each for each in versions if self._ranks[each] == best]
        written, standing, put_back = (
            sum(map(sums.__getitem__, versions)) for sums in (self._written, self._standing, self._put_back)
        )
        if standing > _REMNANT * written + 1 and not put_back:
            return None
        added, removed = _ranges(self._first_added, versions), self._removed[_ranges(self._first_removed, versions)]
        is_new = (self._effects[added] <= Effect.CHANGED) | (self._effects[added] == Effect.RESTORED)
        deleted = np.setdiff1d(removed, self._sources[added])
        if removes or self._sizes[deleted].sum() >= _REMOVAL * self._sizes[added[is_new]].sum() + 1:
            back = self._restored_at[removed]
            return self._when(removed, np.where(back > max(positions, default=0), back, _STANDS), 0.5)
        own = added[self._effects[added] != Effect.REFORMATTED] if is_new.any() else added
        ends = np.where(self._is_swap[own] | sets_a_value, self._ends_of_values[own], self._ends[own])
        return self._when(own, ends, 1 - _REMNANT)

    def end_of_files(self, paths: Collection[str], position: int) -> int | None:
        """When the last of the lines was gone that these files had after that commit."""
        earlier = self._paths[: self._positions.searchsorted(position, side="right")]
        lines = _ranges(self._first_added, (each for each, path in enumerate(earlier) if path in paths))
        lines = lines[self._ends_of_values[lines] > position]
        return self._when(lines, self._ends_of_values[lines], 1)

    def _when(self, lines: Lines, times: Lines, share: float) -> int | None:
        """The time by which this share of the lines' characters had theirs."""
        order = np.argsort(times, kind="stable")
        totals = np.cumsum((self._sizes[lines] * (times != _LOST))[order])
        if not len(totals) or not totals[-1]:
            return None
        time = int(times[order[np.searchsorted(totals, share * totals[-1])]])
        return None if time == _STANDS else time


def _passed_back(ends: Lines, sources: Lines, continues: NDArray[np.bool_]) -> Lines:
    """A line lasts as long as any later state of it does."""
    ends = ends.copy()
    later: Lines = np.flatnonzero(continues)
    while len(later := later[continues[later] & (ends[later] > ends[sources[later]])]):
        np.maximum.at(ends, sources[later], ends[later])
        later = sources[later]
    return ends


def _sums(values: NDArray[np.integer | np.bool_], starts: Lines) -> list[int]:
    return np.diff(np.concatenate([[0], np.cumsum(values, dtype=np.int64)])[starts]).tolist()  # type: ignore[no-any-return]


def _ranges(starts: Lines, versions: Iterable[int]) -> Lines:
    return np.concatenate([np.arange(0), *(np.arange(starts[each], starts[each + 1]) for each in versions)])


@cache
def _rank(path: str) -> int:
    kind = kind_of(path)
    return 2 + bool(_CHANGELOG.search(path)) if kind == DOC else int(kind == TEST)
