"""Links new lines to equal ones of earlier commits: code that was copied, and code that was put back.

It compares hashes only. All lines ever removed and added form one sequence, commit by commit, and a new line can
match only what comes before it there. So the result does not depend on how a history was split into builds.
"""

from collections import Counter, defaultdict
from itertools import groupby
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from engram.code.lines.record import UNKNOWN, Effect
from engram.code.lines.table import LineTable

# How many characters an equal passage needs. Shorter ones are often typed again by chance, or are idioms.
_RESTORED_PASSAGE, _COPIED_PASSAGE = 100, 240
_RESTORED_LINE = 16
_MIX = np.uint64(0x9E3779B97F4A7C15)

type Numbers = NDArray[np.int64]


def link_copies(table: LineTable, first_new: int, merges: set[int]) -> None:
    """Relink the lines from the id `first_new` on. `merges` has the positions of the new merge commits."""
    if first_new >= len(table.sizes):
        return
    # Each commit's removed lines, then its added ones, without blank lines.
    ids = np.concatenate([table.removed, np.arange(1, len(table.sizes), dtype=np.uint32)])
    entries = np.flatnonzero(table.sizes[ids])
    # Only those like a new line matter. Their ranks tell which stood together.
    ranks = np.flatnonzero(_may_be_among(table.hashes[ids[entries]], table.hashes[first_new:]))
    owners = np.concatenate([table.remover, table.version[1:]])[entries[ranks]]
    order = np.argsort(table.positions[owners], kind="stable")
    ranks, owners = ranks[order], owners[order]
    ids, is_added = ids[entries[ranks]].astype(np.int64), entries[ranks] >= len(table.removed)
    times, hashes = table.positions[owners], table.hashes[ids].astype(np.uint64)
    is_new = is_added & (ids >= first_new) & (table.effects[ids] <= Effect.CHANGED)

    paths = np.array([*map(crc32, map(str.encode, table.paths))], np.uint64)
    undone = _latest_before(hashes | paths[owners] << np.uint64(32), times, ~is_added, is_new)
    _link_reverts(table, ids, owners, undone)

    # A merge seems to write what one side did to lines that the other side moved.
    in_merge = np.isin(times, list(merges))
    is_new &= (table.effects[ids] == Effect.INTRODUCED) | (in_merge & (table.effects[ids] == Effect.CHANGED))
    everything = np.ones(len(ids), bool)
    same_line = _latest_before(hashes, times, everything, is_new)
    is_seen = same_line >= 0
    triples = (hashes * _MIX + np.roll(hashes, -1)) * _MIX + np.roll(hashes, -2)
    is_whole = (times == np.roll(times, -2)) & (ranks + 2 == np.roll(ranks, -2)) & (is_added == np.roll(is_added, -2))
    starts = is_whole & is_seen & np.roll(is_seen, -1) & np.roll(is_seen, -2)
    same_triple = _latest_before(triples, times, is_whole, starts)
    in_passage = np.full(len(ids), -1)
    for offset in (0, 2, 1):
        found = np.flatnonzero(same_triple >= 0)
        in_passage[found + offset] = same_triple[found] + offset
    # A run of lines that were all seen before is a copy if enough of it was seen in this very order.
    seen = np.flatnonzero(is_seen)
    run = np.cumsum((np.diff(seen, prepend=-2) > 1) | (np.diff(owners[seen], prepend=-1) != 0))
    sizes, origins = table.sizes[ids[seen]], np.where(in_passage >= 0, in_passage, same_line)[seen]
    ordered = sizes * (in_passage[seen] >= 0)
    total, copied, restored = (np.bincount(run, each)[run] for each in (sizes, ordered, ordered * ~is_added[origins]))
    is_copy = (2 * copied >= total) & ((copied >= _COPIED_PASSAGE) | (restored >= _RESTORED_PASSAGE))
    is_carried = in_merge[seen]
    effects = np.where(is_carried, Effect.MOVED, np.where(2 * restored > copied, Effect.RESTORED, Effect.COPIED))
    chosen = is_copy | is_carried
    for line, source, effect in zip(
        *(each[chosen].tolist() for each in (ids[seen], ids[origins], effects)), strict=True
    ):
        table.relink(line, source, effect)


def _link_reverts(table: LineTable, ids: Numbers, owners: Numbers, undone: Numbers) -> None:
    """A version undoes an earlier one if most of what it wrote is what that one removed from the same file."""
    found = np.flatnonzero(undone >= 0)
    if not len(found):
        return
    written = np.bincount(table.version[1:], (table.sizes * (table.effects <= Effect.CHANGED))[1:])
    columns = (owners[found], ids[found], ids[undone[found]], owners[undone[found]], table.sizes[ids[found]])
    for owner, rows in groupby(zip(*(each.tolist() for each in columns), strict=True), lambda row: row[0]):
        by_remover: dict[int, list[tuple[int, int]]] = defaultdict(list)
        sizes: Counter[int] = Counter()
        for _, line, original, remover, size in rows:
            by_remover[remover].append((line, original))
            sizes[remover] += size
        for remover, pairs in by_remover.items():
            is_revert = 2 * sizes[remover] > written[owner] and sizes[remover] >= _RESTORED_LINE
            for line, original in pairs:
                replaced = table.sources[line]
                if is_revert or (replaced != UNKNOWN and table.sources[replaced] == original):
                    table.relink(line, original, Effect.RESTORED)


def _latest_before(
    keys: NDArray[np.uint64], times: Numbers, offered: NDArray[np.bool_], asking: NDArray[np.bool_]
) -> Numbers:
    """For each asking entry, the last offered one with its key from an earlier commit. Otherwise -1."""
    found = np.full(len(keys), -1)
    entries = np.flatnonzero(_may_be_among(keys, keys[asking]) & (offered | asking))
    if not len(entries):
        return found
    entries = entries[np.argsort(keys[entries], kind="stable")]
    steps = np.arange(len(entries))
    last_offered = np.maximum.accumulate(np.where(offered[entries], steps, -1))
    begins = np.concatenate([[True], (np.diff(keys[entries]) != 0) | (np.diff(times[entries]) != 0)])
    commit_start = np.maximum.accumulate(np.where(begins, steps, 0))
    before = np.concatenate([[-1], last_offered])[commit_start]
    matches = asking[entries] & (before >= 0) & (keys[entries[before]] == keys[entries])
    found[entries[matches]] = entries[before[matches]]
    return found


def _may_be_among(keys: NDArray[np.unsignedinteger], wanted: NDArray[np.unsignedinteger]) -> NDArray[np.bool_]:
    """A table of low bits rules out most keys without sorting them."""
    is_wanted = np.zeros(1 << 22, bool)
    is_wanted[wanted % len(is_wanted)] = True
    return is_wanted[keys % len(is_wanted)]
