"""The rows that a graph was made from, kept so that the next projection can send only what changed."""

import marshal
from collections.abc import Iterable
from typing import Any

from engram.graph.layer import Edges, Nodes, Table


def table_name(table: Table) -> str:
    return table.label if isinstance(table, Nodes) else f"{table.source}-{table.type}-{table.target}"


class Ledger:
    """Each layer's tables, with a stamp of the state of the store that they were read from.

    Tables stay packed until asked for: a question needs none of them, and a small edit needs few.
    """

    def __init__(self, packed: bytes | memoryview | None = None) -> None:
        self.stamps: dict[str, str] = {}
        self._names: dict[str, list[str]] = {}
        self._packed: dict[str, bytes] = {}
        self._tables: dict[str, Table] = {}
        self._ids: dict[str, set[Any]] = {}
        if packed is not None:
            self.stamps, self._names, self._packed = marshal.loads(packed)

    def pack(self) -> bytes:
        for name in self._tables.keys() - self._packed.keys():
            fields: tuple[Any, ...] = tuple(self._tables[name])
            self._packed[name] = marshal.dumps(fields)
        self._tables, self._ids = {}, {}
        return marshal.dumps((self.stamps, self._names, self._packed))

    def names(self) -> list[str]:
        return [name for names in self._names.values() for name in names]

    def with_layers(self, fresh: dict[str, Iterable[Table]], stamps: dict[str, str]) -> "Ledger":
        """A new ledger in which these layers' tables replace the earlier ones."""
        ledger = Ledger()
        ledger.stamps = stamps
        ledger._names = {layer: names for layer, names in self._names.items() if layer not in fresh}
        ledger._packed = {name: self._packed[name] for name in ledger.names()}
        for layer, tables in fresh.items():
            ledger._names[layer] = []
            for table in tables:
                name = table_name(table)
                if name in ledger.names():
                    raise ValueError(f"the layer {layer} fills {name}, which is filled already")
                ledger._names[layer].append(name)
                ledger._tables[name] = table._replace(rows=list(dict.fromkeys(table.rows)))
        return ledger

    def is_fresh(self, name: str) -> bool:
        return name not in self._packed

    def projected(self, name: str) -> Table:
        """A table as the graph holds it: without edges that lack an end."""
        table = self._table(name)
        if isinstance(table, Nodes):
            return table
        sources, targets = self.ids(table.source), self.ids(table.target)
        return table._replace(rows=[row for row in table.rows if row[0] in sources and row[1] in targets])

    def ids(self, label: str) -> set[Any]:
        if label not in self._ids:
            rows = self._table(label).rows if label in self.names() else ()
            self._ids[label] = {row[0] for row in rows}
            if len(self._ids[label]) != len(rows):
                raise ValueError(f"two {label} nodes have the same id")
        return self._ids[label]

    def _table(self, name: str) -> Table:
        if name not in self._tables:
            fields = marshal.loads(self._packed[name])
            self._tables[name] = Edges(*fields) if "-" in name else Nodes(*fields)
        return self._tables[name]
