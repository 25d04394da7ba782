"""Who wrote each line in the record: follows many lines at once through moves and reformatting."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engram.code.lines.record import TRIVIAL, UNKNOWN, Effect, Record, Version
from engram.history.changes.stored import id_range

type Numbers = NDArray[np.int64]

# A copy of fewer lines is boilerplate, such as a licence header, and belongs to whoever pasted it.
_SMALLEST_COPY = 20
# Of what one commit writes in one file, at most this many lines count in a score. More is usually data.
_MOST_LINES = 1000
_WIDEST_SWEEP = 100

_LAST = """
SELECT id, first_line + length(sizes) FROM file_versions WHERE repository_id = ? ORDER BY id DESC LIMIT 1"""
_COMMITS = """
SELECT position, sha, author_id, coalesce(changes.id, 0), coalesce(at, committed_at), coalesce(size, 1)
FROM json_each(?)
CROSS JOIN code_commits ON code_commits.repository_id = ? AND position = value
CROSS JOIN commits USING (repository_id, sha) LEFT JOIN changes USING (repository_id, sha)"""
_CHANGES_OF_SEVERAL = "SELECT commits, id, at, size FROM changes WHERE id BETWEEN ? AND ? AND commits != ''"


class Landings(NamedTuple):
    """How each version's commit landed. A version id indexes the arrays."""

    # A signature id; 0 if unknown.
    author: Numbers
    # A change id; 0 for a merge that belongs to no change.
    change: Numbers
    at: Numbers
    # What one line that it wrote weighs in a score: less than 1 in a sweep, or in a huge file.
    line_weight: NDArray[np.float64]


class Writers:
    """The record's columns as arrays that a line id indexes. A version is read when one of its lines is first met."""

    def __init__(self, record: Record, versions: Sequence[Version] = ()) -> None:
        self._record = record
        last_version, lines = next(iter(record.store.rows(_LAST, (record.repository_id,))), (0, 1))
        self.versions: dict[int, Version] = {}
        self.version = np.zeros(lines, np.int32)
        self.source = np.zeros(lines, np.uint32)
        self.effect = np.zeros(lines, np.uint8)
        # Not blank, and more than punctuation.
        self.has_text = np.zeros(lines, bool)
        # Its commit wrote it, and did not just move or reformat it.
        self.is_written = np.zeros(lines, bool)
        # The line whose writer is also this one's.
        self._follows = np.zeros(lines, np.uint32)
        # By version id.
        self.lines_written = np.zeros(last_version + 1, np.int64)
        self._add(versions)

    def origins(self, lines: Numbers) -> Numbers:
        """For each line, the id of the version that gave it its behaviour; 0 if unknown."""
        found, waiting = lines.copy(), np.arange(len(lines))
        while len(waiting):
            self.read(current := found[waiting])
            found[waiting] = earlier = self._follows[current]
            waiting = waiting[earlier != current]
        return self.version[found].astype(np.int64)

    def rewrites(self, lines: Numbers) -> Iterator[tuple[Numbers, Numbers]]:
        """Every time that some lines were written, newest first: indexes into `lines`, and a version id for each."""
        indexes = np.arange(len(lines))
        while len(lines):
            self.read(lines)
            is_written = self.is_written[lines]
            yield indexes[is_written], self.version[lines[is_written]].astype(np.int64)
            lines = self.source[lines].astype(np.int64)
            indexes, lines = indexes[lines != UNKNOWN], lines[lines != UNKNOWN]

    def read(self, lines: Numbers) -> None:
        missing = np.unique(lines[(self.version[lines] == 0) & (lines != UNKNOWN)])
        versions, start = [], 0
        while start < len(missing):
            versions.append(version := self._record.link(int(missing[start])).version)
            start = int(missing.searchsorted(version.first_line + len(version.sizes)))
        self._add(versions)

    def landings(self) -> Landings:
        """Of the versions that have been read so far."""
        store, repository_id = self._record.store, self._record.repository_id
        several = store.rows(_CHANGES_OF_SEVERAL, id_range(repository_id))
        changes = {sha: row[1:] for row in several for sha in row[0].split()}
        positions = json.dumps(sorted({each.position for each in self.versions.values()}))
        commits = {
            position: (author, *changes.get(sha, own))
            for position, sha, author, *own in store.rows(_COMMITS, (positions, repository_id))
        }
        table = np.zeros((len(self.lines_written), 4), np.int64)
        if rows := [commits.get(each.position, (0, 0, 0, 1)) for each in self.versions.values()]:
            table[list(self.versions)] = rows
        author, change, at, files = table.T
        written = np.maximum(self.lines_written, 1)
        # A sweep writes fewer lines in a file than it has files.
        weight = np.minimum(written / files.clip(1, _WIDEST_SWEEP), _MOST_LINES / written)
        return Landings(author, change, at, np.minimum(weight, 1))

    def _add(self, versions: Sequence[Version]) -> None:
        if not versions:
            return
        self.versions |= {each.id: each for each in versions}
        numbers, firsts, lengths = np.array([(each.id, each.first_line, len(each.sizes)) for each in versions]).T
        owner = np.repeat(np.arange(len(versions)), lengths)
        steps = np.arange(len(owner))
        lines = (firsts - lengths.cumsum() + lengths)[owner] + steps
        source = np.frombuffer(b"".join(each.sources for each in versions), np.uint32).copy()
        effect = np.frombuffer(b"".join(each.effects for each in versions), np.uint8)
        has_text = np.frombuffer(b"".join(each.sizes for each in versions), np.uint8) > TRIVIAL

        is_copy = effect == Effect.COPIED
        source[is_copy & (np.bincount(owner, is_copy & has_text)[owner] < _SMALLEST_COPY)] = UNKNOWN
        is_written = has_text & ((effect <= Effect.CHANGED) | (source == UNKNOWN))
        follows = np.where(is_written, lines, source)
        # A new blank line or bracket goes with the added line above it, or else below it.
        above = np.maximum.accumulate(np.where(has_text, steps, 0))
        below = np.minimum.accumulate(np.where(has_text, steps, len(steps) - 1)[::-1])[::-1]
        for beside in (above, below):
            fits = (follows == UNKNOWN) & has_text[beside] & (owner[beside] == owner)
            follows[fits] = lines[beside[fits]]

        self.version[lines], self.source[lines], self.effect[lines] = numbers[owner], source, effect
        self.has_text[lines], self.is_written[lines], self._follows[lines] = has_text, is_written, follows
        self.lines_written[numbers] = np.bincount(owner[is_written], minlength=len(versions))
