"""Counts, for each of today's files, the lines that have their behaviour from each commit."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain, repeat

import numpy as np

from engram.code.lines.record import TRIVIAL, UNKNOWN, Effect, Lines
from engram.code.lines.table import LineTable
from engram.store.database import Store


def store_survival(store: Store, repository_id: int, table: LineTable, files: Mapping[str, Lines]) -> None:
    """For files that have no rows yet, given their lines."""
    lines = np.frombuffer(b"".join(files.values()), np.uint32)
    lengths = np.array([*map(len, files.values())], int)
    starts = np.repeat(np.cumsum(lengths) - lengths, lengths)
    # A trivial line counts with the one above it.
    writers = lines[np.maximum.accumulate(np.where(table.sizes[lines] > TRIVIAL, np.arange(len(lines)), starts))]
    while len(cosmetic := np.flatnonzero((table.effects[writers] > Effect.CHANGED) & (writers != UNKNOWN))):
        writers[cosmetic] = table.sources[writers[cosmetic]]
    paths = chain.from_iterable(map(repeat, files, lengths.tolist()))
    counts = Counter(zip(paths, table.positions[table.version[writers]].tolist(), strict=True))
    rows = [(repository_id, *key, number) for key, number in counts.items() if key[1] >= 0]
    store.execute_many("INSERT INTO surviving_lines VALUES (?, ?, ?, ?)", rows)
