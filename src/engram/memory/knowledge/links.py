"""Reads the entity graph's edges, for `explore` and for recall."""

import json
from collections.abc import Collection
from typing import NamedTuple

from engram.core.answer import Row
from engram.core.text import count
from engram.store.database import Store

_MOST_SOURCES = 5
_MOST_TOLD = 4
# An entity with more memories than this says little of any one of them.
_MOST_MEMORIES = 12

# A relationship that a retired memory states is retired with it.
LIVE = "(memory_id IS NULL OR (SELECT status FROM memories WHERE id = memory_id) = 'active')"

_EDGES = f"""
    SELECT subject, one.name, type, object, other.name, count(*) AS weight,
        json_group_array(coalesce('m' || memory_id, 'e' || exchange_id))
    FROM relations JOIN entities AS one ON one.id = subject JOIN entities AS other ON other.id = object
    WHERE (subject = :id OR object = :id) AND {LIVE} GROUP BY subject, type, object
    ORDER BY type IN ('changed_with', 'named_with'), weight DESC, one.name, other.name"""

_NEAR = f"""
    WITH seeds AS (
        SELECT id, project_id, kind, CAST(substr(item, 2) AS INTEGER) AS number
        FROM chunks WHERE id IN (SELECT value FROM json_each(?)) AND kind IN ('memory', 'entity')
    ), named (seed, project_id, entity) AS (
        SELECT id, project_id, number FROM seeds WHERE kind = 'entity'
        UNION SELECT id, project_id, entity_id FROM seeds CROSS JOIN memory_entities ON memory_id = number
        WHERE kind = 'memory'
    ), reached (seed, project_id, entity) AS (
        SELECT * FROM named
        UNION SELECT seed, project_id, object FROM named CROSS JOIN relations ON subject = entity
        WHERE type != 'changed_with' AND {LIVE}
        UNION SELECT seed, project_id, subject FROM named CROSS JOIN relations ON object = entity
        WHERE type != 'changed_with' AND {LIVE}
    )
    SELECT DISTINCT seed, chunks.id FROM reached CROSS JOIN memory_entities ON entity_id = entity
    CROSS JOIN chunks ON item = 'm' || memory_id AND chunks.project_id = reached.project_id
    WHERE chunks.id != seed AND (SELECT count(*) FROM memory_entities WHERE entity_id = entity) <= {_MOST_MEMORIES}"""


class Edge(NamedTuple):
    subject_id: int
    subject: str
    type: str
    object_id: int
    object: str
    # How many exchanges and memories show it, and the latest of them.
    weight: int
    sources: list[str]

    @property
    def text(self) -> str:
        return f"{self.subject} {self.type.replace('_', ' ')} {self.object}"


def edges_of(store: Store, entity: int) -> list[Edge]:
    """Stated relationships first, and then the most frequent."""
    return [
        Edge._make((*row, sorted(json.loads(sources), key=lambda item: -int(item[1:]))[:_MOST_SOURCES]))
        for *row, sources in store.rows(_EDGES, {"id": entity})
    ]


def memories_of(store: Store, entity: int) -> list[Row]:
    sql = """
        SELECT id, type, text FROM memory_entities JOIN memories ON id = memory_id
        WHERE entity_id = ? AND status = 'active' ORDER BY pinned DESC, importance DESC, at DESC"""
    return store.records(sql, (entity,))


def memories_near(store: Store, chunk_ids: Collection[int]) -> list[tuple[int, int]]:
    """Pairs of chunks: a memory or an entity, and a memory about the same entity or one that it relates to."""
    return store.rows(_NEAR, (json.dumps(list(chunk_ids)),))


def entity_details(store: Store, entity: int) -> Row | None:
    """What recall shows of an entity. It is read afresh, so that it tells nothing forgotten or retired."""
    for name, kind in store.rows("SELECT name, kind FROM entities WHERE id = ?", (entity,)):
        memories = [f"m{each['id']}" for each in memories_of(store, entity)]
        told = [edge.text for edge in edges_of(store, entity)[:_MOST_TOLD]]
        told += [f"in {count(len(memories), 'memory', 'memories')}: {', '.join(memories[:_MOST_TOLD])}"] * bool(
            memories
        )
        if told:
            return {"text": f"{name}: {'; '.join(told)}", "name": name, "labels": [kind]}
    return None
