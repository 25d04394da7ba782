"""Stores the things that conversations name and how they relate, and merges the spellings of one thing."""

from collections import defaultdict
from collections.abc import Iterable

from engram.core.words import words
from engram.memory import index
from engram.memory.knowledge.names import Name, Relation, key_of, names_in, relations_in, usual_spelling
from engram.store.database import Store

# Relationships that have no direction are stored from the smaller id.
MUTUAL = ("changed_with", "named_with")
_MOST_NAMES = 8
_LONGEST_PHRASE = 3

_WORTH_RECALLING = """
    SELECT id, name FROM entities WHERE project_id = ? AND (
        EXISTS (SELECT 1 FROM memory_entities WHERE entity_id = id)
        OR EXISTS (SELECT 1 FROM relations WHERE subject = entities.id AND type NOT IN (?, ?))
        OR EXISTS (SELECT 1 FROM relations WHERE object = entities.id AND type NOT IN (?, ?))
    ) AND NOT EXISTS (SELECT 1 FROM chunks WHERE item = 'n' || entities.id AND text = name)"""


def entity_id(store: Store, project_id: int, name: Name) -> int:
    known = store.value("SELECT id FROM entities WHERE project_id = ? AND name = ?", (project_id, name.text))
    sql = "INSERT INTO entities (project_id, name, key, kind) VALUES (?, ?, ?, ?)"
    return int(known or store.execute(sql, (project_id, name.text, key_of(name), name.kind)))


def add_mentions(
    store: Store, project_id: int, exchange_id: int, names: Iterable[Name], relations: Iterable[Relation]
) -> None:
    """`names` must hold both ends of each relation."""
    ids = {name: entity_id(store, project_id, name) for name in names}
    rows = [(number, exchange_id, name.text) for name, number in ids.items()]
    store.execute_many("INSERT OR IGNORE INTO mentions VALUES (?, ?, ?)", rows)
    _relate(store, ids, relations, exchange_id, None)


def link_memory(store: Store, project_id: int, memory_id: int, text: str) -> None:
    """Join a memory to what it names, be that new or an entity that a language model found."""
    names = names_in(text)[:_MOST_NAMES]
    ids = {name: entity_id(store, project_id, name) for name in names}
    said = words(text)
    sql = "SELECT id FROM entities WHERE project_id = ? AND key = ? AND kind NOT IN ('file', 'tool')"
    known = {
        number
        for start in range(len(said))
        for end in range(start + 1, min(len(said), start + _LONGEST_PHRASE) + 1)
        for (number,) in store.rows(
            # A symbol such as `status` is not meant wherever that word stands.
            sql if end - start > 1 else f"{sql} AND kind != 'symbol'",
            (project_id, key_of(Name(" ".join(said[start:end]), "concept"))),
        )
    }
    store.execute_many(
        "INSERT OR IGNORE INTO memory_entities VALUES (?, ?)", [(each, memory_id) for each in {*ids.values(), *known}]
    )
    _relate(store, ids, relations_in(text, names), None, memory_id)


def merge_spellings(store: Store, project_id: int) -> int:
    """Returns how many entities were merged away. A part of a path merges only where one file ends in it."""
    by_key: dict[str, list[tuple[int, str, str]]] = defaultdict(list)
    sql = "SELECT key, id, name, kind FROM entities WHERE project_id = ? ORDER BY id"
    merged = 0
    with store.writing():
        for key, number, name, kind in store.rows(sql, (project_id,)):
            by_key[key].append((number, name, kind))
        for (kept, name, _), *others in by_key.values():
            for other, _, _ in others:
                merged += _merge(store, other, kept)
            if (usual := usual_spelling(name)) and usual != name:
                store.execute("UPDATE OR IGNORE entities SET name = ?, kind = 'tool' WHERE id = ?", (usual, kept))
        paths = {key: group[0][0] for key, group in by_key.items() if group[0][2] == "file"}
        edited = {path for (path,) in store.rows(_TOUCHED, (project_id,))}
        longer: dict[str, list[str]] = defaultdict(list)
        for path in sorted(paths, key=len, reverse=True):
            # A file that an agent opened under this very path is no abbreviation.
            if len(longer[path]) == 1 and path not in edited:
                merged += _merge(store, paths[path], paths[longer[path][0]])
            elif not longer[path] or path in edited:
                parts = path.split("/")
                for start in range(1, len(parts)):
                    longer["/".join(parts[start:])].append(path)
    return merged


_TOUCHED = "SELECT DISTINCT path FROM exchange_files JOIN exchanges ON id = exchange_id WHERE project_id = ?"


def index_entities(store: Store, project_id: int) -> None:
    """Let recall find the entities of which something is known beyond their name."""
    with store.writing():
        for number, name in store.rows(_WORTH_RECALLING, (project_id, *MUTUAL, *MUTUAL)):
            index.put(store, project_id, "entity", f"n{number}", store.value(_LAST_NAMED, {"id": number}), name)


_LAST_NAMED = """
    SELECT max(at) FROM (
        SELECT at FROM mentions JOIN exchanges ON id = exchange_id WHERE entity_id = :id
        UNION ALL SELECT at FROM memory_entities JOIN memories ON id = memory_id WHERE entity_id = :id)"""


def _relate(
    store: Store, ids: dict[Name, int], relations: Iterable[Relation], exchange_id: int | None, memory_id: int | None
) -> None:
    _add_relations(store, [(ids[one], type, ids[other], exchange_id, memory_id) for one, type, other in relations])


def _add_relations(store: Store, rows: list[tuple[int, str, int, int | None, int | None]]) -> None:
    store.execute_many(
        "INSERT OR IGNORE INTO relations VALUES (?, ?, ?, ?, ?)",
        [
            (other, type, one, *source) if type in MUTUAL and other < one else (one, type, other, *source)
            for one, type, other, *source in rows
            if one != other
        ],
    )


def _merge(store: Store, gone: int, kept: int) -> int:
    for table in ("mentions", "memory_entities"):
        store.execute(f"UPDATE OR IGNORE {table} SET entity_id = ? WHERE entity_id = ?", (kept, gone))
    sql = """
        SELECT iif(subject = :gone, :kept, subject), type, iif(object = :gone, :kept, object), exchange_id, memory_id
        FROM relations WHERE subject = :gone OR object = :gone"""
    _add_relations(store, store.rows(sql, {"gone": gone, "kept": kept}))
    store.execute("DELETE FROM entities WHERE id = ?", (gone,))
    return 1
