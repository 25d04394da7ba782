"""Works out, for some files, how substantial each change to them was and whose lines they held at every time.

A file's result depends only on its own versions and on where their lines came from, so a build repeats it only for the
files that new commits touched.
"""

import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engram.code.lines.record import UNKNOWN, Effect, Record, Version
from engram.people.expertise.scores import COSMETIC, HALF_LIFE, WEIGHT_UNIT, substance_of
from engram.people.expertise.writers import Numbers, Writers
from engram.store.database import Store

# Deleting, copying or rewording the comments of a line is worth this part of writing one, up to so many lines in all.
_LESSER_WORK, _MOST_LESSER_WORK = 1 / 8, 5
# When lines move to another file, the changes that wrote them count there too; but not for a few among many new ones.
_FEWEST_MOVED = 5
_STILL_THERE = 2**62

_PLACES = "SELECT path, valid_from, file_id FROM places WHERE repository_id = ? ORDER BY valid_from, file_id"
_NEW_PATHS = "SELECT DISTINCT path FROM file_versions WHERE repository_id = ? AND position >= ?"
# No change touched these. They are numbered last, so any build can give them other ids.
_ADDED_BY_MERGES = """
SELECT file_id FROM places WHERE repository_id = :id
AND file_id > (SELECT max(file_id) FROM touches WHERE repository_id = :id)"""
_CREDIT = """
REPLACE INTO substance SELECT repository_id, change_id, file_id, ?, ? FROM touches
WHERE repository_id = ? AND change_id = ? AND file_id = ?"""
_AMONG = "path IN (SELECT value FROM json_each(?))"
_TODAY = f"SELECT path, lines FROM code_files WHERE repository_id = ? AND {_AMONG}"


def update_substance(store: Store, repository_id: int, first_position: int) -> None:
    """Brings the files that the commits from this position on have touched up to date."""
    places: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for path, since, file in store.rows(_PLACES, (repository_id,)):
        places[path].append((since, file))
    files = {file for (path,) in store.rows(_NEW_PATHS, (repository_id, first_position)) for _, file in places[path]}
    files.update(file for (file,) in store.rows(_ADDED_BY_MERGES, {"id": repository_id}))
    paths = json.dumps([path for path, held in places.items() if any(file in files for _, file in held)])
    record = Record(store, repository_id)
    if not (versions := record.find(f"{_AMONG} ORDER BY +v.id", paths)):
        return
    today = {path: np.frombuffer(lines, np.uint32) for path, lines in store.rows(_TODAY, (repository_id, paths))}
    history = _FileHistories(Writers(record, versions), versions, today, places)
    store.execute_many(_CREDIT, [(*row[2:], repository_id, *row[:2]) for row in history.work(first_position)])
    steps, inherited = history.standing(), history.inherited()
    rows = []
    for file in sorted(files):
        texts = [json.dumps(each.get(file, []), separators=(",", ":")) for each in (steps, inherited)]
        rows.append((file, repository_id, zlib.crc32("".join(texts).encode()), *texts))
    store.execute_many("REPLACE INTO authorship VALUES (?, ?, ?, ?, ?)", rows)
    store.execute("DELETE FROM authorship WHERE repository_id = ? AND digest = ?", (repository_id, zlib.crc32(b"[][]")))


class _FileHistories:
    def __init__(
        self,
        writers: Writers,
        versions: Sequence[Version],
        today: dict[str, NDArray[np.uint32]],
        places: dict[str, list[tuple[int, int]]],
    ) -> None:
        """`places` has, for each path, when each file arrived there."""
        self._writers, self._versions = writers, versions
        numbers = np.array([each.id for each in versions])
        self._added = np.flatnonzero(writers.version)
        self._removed = np.frombuffer(b"".join(each.removed for each in versions), np.uint32).astype(np.int64)
        self._remover = np.repeat(numbers, [len(each.removed) for each in versions])
        self._kept = np.concatenate([np.zeros(0, np.int64), *today.values()])
        self._keeper = np.repeat([places[path][-1][1] for path in today], list(map(len, today.values()))).astype(int)
        self._origin = writers.origins(np.concatenate([self._kept, self._removed]))

        # The lines that came from another path, and the versions that had written them.
        carried = self._added[writers.has_text[self._added] & ~writers.is_written[self._added]]
        writers.read(sources := writers.source[carried].astype(np.int64))
        path_numbers = {path: number for number, path in enumerate({each.path for each in writers.versions.values()})}
        path = self._by_version({each.id: path_numbers[each.path] for each in writers.versions.values()})
        carried = carried[path[writers.version[sources]] != path[writers.version[carried]]]
        indexes, self._carried_origin = np.concatenate([np.zeros((2, 0), int), *writers.rewrites(carried)], axis=1)
        self._carried = carried[indexes]

        self._landed = writers.landings()
        at = self._landed.at.tolist()
        self._file = self._by_version(
            {each.id: _file_at(places[each.path], at[each.id]) for each in writers.versions.values()}
        )
        lengths: Counter[int] = Counter()
        # By version id: the length of its file before or after, whichever is longer.
        self._length = {}
        for each, file in zip(versions, self._file[numbers].tolist(), strict=True):
            growth = len(each.sizes) - len(each.removed)
            self._length[each.id] = lengths[file] + max(growth, 0)
            lengths[file] = max(lengths[file] + growth, 0)

    def _by_version(self, values: dict[int, int]) -> Numbers:
        array = np.zeros(len(self._writers.lines_written), np.int64)
        array[list(values)] = list(values.values())
        return array

    def work(self, first_position: int) -> Iterator[tuple[int, int, float, int]]:
        """For each change and file: the substance, and the signature that did most of the work."""
        writers, added = self._writers, self._added
        position = self._by_version({each.id: each.position for each in self._versions})
        carried = added[writers.source[added] != UNKNOWN]
        is_deleted = writers.has_text[self._removed] & ~np.isin(
            position[self._remover] << 32 | self._removed,
            position[writers.version[carried]] << 32 | writers.source[carried],
        )
        is_lesser = writers.has_text[carried] & np.isin(writers.effect[carried], (Effect.DOCUMENTED, Effect.COPIED))
        deleted, reworded, unchanged = (
            np.bincount(each, minlength=len(position))
            for each in (
                self._remover[is_deleted],
                writers.version[carried[is_lesser]],
                writers.version[carried[~writers.is_written[carried]]],
            )
        )
        # A formatter that joins lines seems to delete all but one of them.
        lesser = ((np.maximum(deleted - 3 * unchanged, 0) + reworded) * _LESSER_WORK).tolist()
        written, file, author, change = (
            each.tolist() for each in (writers.lines_written, self._file, *self._landed[:2])
        )
        grouped: dict[tuple[int, int], list[int]] = defaultdict(list)
        for each in self._versions:
            if each.position >= first_position and change[each.id]:
                grouped[change[each.id], file[each.id]].append(each.id)
        for key, numbers in grouped.items():
            lines, rest, by_author = 0, 0.0, dict[int, float]()
            for number in numbers:
                lines, rest = lines + written[number], rest + lesser[number]
                by_author[author[number]] = by_author.get(author[number], 0) + written[number] + lesser[number]
            substance = substance_of(lines + min(rest, _MOST_LESSER_WORK), self._length[numbers[-1]])
            yield *key, max(substance, COSMETIC), max(by_author, key=by_author.__getitem__)

    def standing(self) -> dict[int, list[list[int]]]:
        """By file: [signature, time, lines gained, weight gained] for each time that someone's lines there changed.

        A line stands from when it landed until it was first removed. One that a merge dropped never stood.
        """
        landed = self._landed
        lines = np.concatenate([self._kept, self._removed])
        files = np.concatenate([self._keeper, self._file[self._remover]])
        ends = np.concatenate([np.full(len(self._kept), _STILL_THERE), landed.at[self._remover]])
        # Two branches may remove the same line, and a merge may keep it all the same.
        order = np.concatenate([np.arange(len(self._kept)), len(self._kept) + ends[len(self._kept) :].argsort()])
        chosen = order[np.unique(((files - files.min(initial=0)) << 32 | lines)[order], return_index=True)[1]]
        starts = landed.at[self._writers.version[lines[chosen]]]
        stood = (starts < ends[chosen]) & (landed.author[self._origin[chosen]] != 0)
        chosen, starts = chosen[stood], starts[stood]
        files, ends, origins = files[chosen], ends[chosen], self._origin[chosen]
        growth = 2 ** (landed.at.clip(0, 2**33) / HALF_LIFE)
        weights = (landed.line_weight * growth * WEIGHT_UNIT).round().astype(np.int64)[origins]
        authors, ones = landed.author[origins], np.ones(len(origins), np.int64)
        gained = _sums((files, authors, starts), (ones, weights))
        lost = _sums((files, authors, ends), (-ones, -weights))
        both = np.concatenate([gained, lost[:, lost[2] != _STILL_THERE]], axis=1)
        steps = _sums(both[:3], both[3:])
        return _by_file(steps[:, steps[3:].any(axis=0)].T.tolist())

    def inherited(self) -> dict[int, list[list[Any]]]:
        """By file: [change, time, substance] for each change that wrote lines which were moved here at that time."""
        landed, origins = self._landed, self._carried_origin
        movers = self._writers.version[self._carried].astype(np.int64)
        moved = np.bincount(self._writers.version[np.unique(self._carried)], minlength=len(self._file))
        added = np.bincount(self._writers.version[self._added], minlength=len(self._file))
        counts = (moved >= np.minimum(_FEWEST_MOVED, added / 2))[movers] & (self._file[movers] != self._file[origins])
        counts &= (landed.change[origins] != 0) & (landed.change[origins] != landed.change[movers])
        movers, origins = movers[counts], origins[counts]
        weights = (landed.line_weight[origins] * WEIGHT_UNIT).round().astype(np.int64)
        found: dict[tuple[int, int], list[Any]] = {}
        for mover, change, weight in _sums((movers, landed.change[origins]), (weights,)).T.tolist():
            file, substance = int(self._file[mover]), substance_of(weight / WEIGHT_UNIT, self._length[mover])
            found.setdefault((file, change), [file, change, int(landed.at[mover]), substance])
        return _by_file(found.values())


def _file_at(arrivals: list[tuple[int, int]], moment: int) -> int:
    """The file that had a path at that time, or else the first that ever had it; 0 for a path that is left out."""
    return next((file for since, file in reversed(arrivals) if since <= moment), arrivals[0][1] if arrivals else 0)


def _sums(keys: Sequence[Numbers] | Numbers, values: Sequence[Numbers] | Numbers) -> Numbers:
    """GROUP BY, with the columns as rows: each distinct key in order, then the sum of each value."""
    table = np.array([*keys, *values])
    # Neighbours mostly have the same key, so joining them first leaves little to sort.
    for is_sorted in (False, True) if table.size else ():
        if is_sorted:
            table = table[:, np.lexsort(table[: len(keys)][::-1])]
        starts = np.flatnonzero(np.concatenate([[True], np.diff(table[: len(keys)]).any(axis=0)]))
        table = np.concatenate([table[: len(keys), starts], np.add.reduceat(table[len(keys) :], starts, axis=1)])
    return table


def _by_file(rows: Collection[list[Any]]) -> dict[int, list[list[Any]]]:
    found = defaultdict(list)
    for row in rows:
        found[row[0]].append(row[1:])
    return found
