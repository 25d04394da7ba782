"""A repository's whole record of lines as arrays, for work that concerns all of them."""

import json

import numpy as np

from engram.code.lines.record import Effect
from engram.store.database import Store

# One row of whole columns, since that is several times quicker to fetch than a row for each version.
_COLUMNS = """
SELECT json_group_array(position), json_group_array(path), json_group_array(length(sizes)),
       json_group_array(length(removed) / 4), CAST(group_concat(removed, '') AS BLOB),
       CAST(group_concat(sources, '') AS BLOB), CAST(group_concat(effects, '') AS BLOB),
       CAST(group_concat(sizes, '') AS BLOB), CAST(group_concat(hashes, '') AS BLOB)
FROM (SELECT * FROM file_versions WHERE repository_id = ? ORDER BY id)"""


class LineTable:
    """A line id indexes `hashes`, `sources`, `sizes`, `effects` and `version`. Versions count from 0 here."""

    def __init__(self, store: Store, repository_id: int) -> None:
        self._store, self._repository_id = store, repository_id
        row = store.rows(_COLUMNS, (repository_id,))[0]
        positions, paths, added, removed = map(json.loads, row[:4])
        self.paths: list[str] = paths
        # Ids start at 1.
        self.sources, self.effects, self.sizes, self.hashes = (
            np.frombuffer(bytearray(np.dtype(kind).itemsize) + (column or b""), kind)
            for column, kind in zip(row[5:], ("I", "B", "B", "I"), strict=True)
        )
        # Of each version's commit. The last entry is for the unknown line, whose version is -1.
        self.positions = np.array([*positions, -1])
        # The version that added it.
        self.version = np.repeat(np.arange(-1, len(paths), dtype=np.int32), [1, *added])
        # Every removed line, and the version that removed it.
        self.removed = np.frombuffer(row[4] or b"", np.uint32)
        self.remover = np.repeat(np.arange(len(paths), dtype=np.int32), np.array(removed, int))
        self._relinked: list[int] = []

    def relink(self, line: int, source: int, effect: Effect) -> None:
        self.sources[line], self.effects[line] = source, effect
        self._relinked.append(line)

    def save(self) -> None:
        versions = np.unique(self.version[self._relinked])
        firsts, ends = (np.searchsorted(self.version, each).tolist() for each in (versions, versions + 1))
        self._store.execute_many(
            "UPDATE file_versions SET sources = ?, effects = ? WHERE repository_id = ? AND id = ?",
            [
                (self.sources[first:end].tobytes(), self.effects[first:end].tobytes(), self._repository_id, version + 1)
                for version, first, end in zip(versions.tolist(), firsts, ends, strict=True)
            ],
        )
