"""The rows that a graph was made from, kept so that the next projection can send only what changed."""

import marshal
import zlib
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from engram.store.graph.layer import Edges, Nodes, Rows, Table

# A layer's name, a repository's id and the key of one of its slices. Both are 0 for a layer that is not sliced.
type SliceKey = tuple[str, int, int]

_ROWS_PER_PIECE = 50_000


class Part:
    """One table of one slice. It stays packed until asked for: a question needs none, and a small edit few."""

    def __init__(self, name: str, packed: bytes, packed_ids: bytes, loose: bool = False) -> None:
        self.name = name
        self.packed = packed
        # Those of its nodes, which are needed far more often than their rows.
        self.packed_ids = packed_ids
        # Whether some of its edges lack an end, and so are not in the graph.
        self.loose = loose

    @classmethod
    def of(cls, table: Table) -> "Part":
        name = table.label if isinstance(table, Nodes) else f"{table.source}-{table.type}-{table.target}"
        rows = list(dict.fromkeys(table.rows))
        fields: tuple[Any, ...] = tuple(table._replace(rows=rows))
        ids = [row[0] for row in rows] if isinstance(table, Nodes) else []
        return cls(name, zlib.compress(marshal.dumps(fields), level=1), marshal.dumps(ids))

    @cached_property
    def table(self) -> Table:
        fields = marshal.loads(zlib.decompress(self.packed))
        return Edges(*fields) if self.ends else Nodes(*fields)

    @property
    def ends(self) -> list[str]:
        """The labels that its edges join; none for nodes."""
        return self.name.split("-")[::2] if "-" in self.name else []

    def release(self) -> None:
        """Frees the unpacked rows."""
        vars(self).pop("table", None)


class Slice(NamedTuple):
    stamp: str
    # By table name.
    parts: dict[str, Part]

    @classmethod
    def of(cls, stamp: str, tables: Iterable[Table]) -> "Slice":
        parts = [Part.of(table) for table in tables]
        by_name = {part.name: part for part in parts}
        if len(by_name) != len(parts):
            raise ValueError(f"a layer fills one of {', '.join(by_name)} twice")
        return cls(stamp, by_name)


class RowCache:
    """The slices of each layer, and for each layer a stamp of the state of the store that it was read from."""

    def __init__(self, stamps: dict[str, str] | None = None, slices: dict[SliceKey, Slice] | None = None) -> None:
        self.stamps = stamps or {}
        self.slices = slices or {}
        # By table name, then by slice.
        self.parts: dict[str, dict[SliceKey, Part]] = {}
        self._ids: dict[str, set[Any]] = {}
        for key, each in self.slices.items():
            for name, part in each.parts.items():
                known = self.parts.setdefault(name, {})
                if next(iter(known), key)[0] != key[0]:
                    raise ValueError(f"the layer {key[0]} fills {name}, which is filled already")
                known[key] = part

    @classmethod
    def unpack(cls, packed: bytes | memoryview) -> "RowCache":
        stamps, slices = marshal.loads(packed)
        return cls(stamps, {key: Slice(stamp, {it[0]: Part(*it) for it in parts}) for key, stamp, parts in slices})

    def pack(self) -> bytes:
        self._ids = {}
        for each in self.slices.values():
            for part in each.parts.values():
                part.release()
        slices = [
            (key, each.stamp, [(part.name, part.packed, part.packed_ids, part.loose) for part in each.parts.values()])
            for key, each in self.slices.items()
        ]
        return marshal.dumps((self.stamps, slices))

    def only(self, repository_ids: Container[int], layers: Container[str]) -> "RowCache":
        """The slices of some repositories, and some of the layers that are not sliced."""
        kept = {key: each for key, each in self.slices.items() if key[1] in repository_ids or key[0] in layers}
        return RowCache(self.stamps, kept)

    def tables(self) -> Iterator[Table]:
        """The tables as the graph holds them, nodes first. A large one comes in pieces, to save memory."""
        for name in sorted(self.parts, key=lambda name: "-" in name):
            parts, rows = list(self.parts[name].values()), list[tuple[Any, ...]]()
            for part in parts:
                rows += self.project(part)
                if len(rows) >= _ROWS_PER_PIECE or part is parts[-1]:
                    yield part.table._replace(rows=rows)
                    rows = []
                part.release()

    def project(self, part: Part) -> Rows:
        """A part's rows as the graph holds them: without edges that lack an end. It notes whether there were any."""
        rows = part.table.rows
        if not part.ends:
            self.ids(part.name)
        elif rows:
            sources, targets = map(self.ids, part.ends)
            rows = [row for row in rows if row[0] in sources and row[1] in targets]
            part.loose = len(rows) != len(part.table.rows)
        return rows

    def ids(self, label: str) -> set[Any]:
        if label not in self._ids:
            ids = [each for part in self.parts.get(label, {}).values() for each in marshal.loads(part.packed_ids)]
            self._ids[label] = set(ids)
            if len(self._ids[label]) != len(ids):
                raise ValueError(f"two {label} nodes have the same id")
        return self._ids[label]
