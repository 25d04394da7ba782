"""What lies next to a match: the turns around it, and the memories drawn from it or the exchanges behind them."""

import json
from collections import defaultdict
from collections.abc import Mapping

from engram.store.database import Store

# The shares of a match's score that pass to the chunks one and two steps away. A reply follows what it answers,
# and often does not repeat its subject.
_AFTER = (0.3, 0.15)
_BEFORE = (0.3, 0.15)
_LINKED = 0.3

_AROUND = """
    WITH seeds AS (
        SELECT DISTINCT exchanges.id, conversation_id, exchanges.project_id FROM json_each(?)
        CROSS JOIN chunks ON chunks.id = value CROSS JOIN exchanges ON exchanges.id = CAST(substr(item, 2) AS INTEGER)
        WHERE kind = 'exchange'
    ), around (id, conversation_id, project_id) AS (
        SELECT * FROM seeds
        UNION SELECT (SELECT max(id) FROM exchanges WHERE conversation_id = seeds.conversation_id AND id < seeds.id),
            conversation_id, project_id FROM seeds
        UNION SELECT (SELECT min(id) FROM exchanges WHERE conversation_id = seeds.conversation_id AND id > seeds.id),
            conversation_id, project_id FROM seeds
    )
    SELECT conversation_id, chunks.id FROM around
    CROSS JOIN chunks ON item = 'e' || around.id AND chunks.project_id = around.project_id
    ORDER BY conversation_id, around.id, position"""

_LINKS = """
    WITH seeds AS (
        SELECT id, project_id, kind, CAST(substr(item, 2) AS INTEGER) AS number
        FROM chunks WHERE id IN (SELECT value FROM json_each(?))
    ), links AS (
        SELECT id, project_id, 'm' || memory_id AS item, '' AS quote
        FROM seeds CROSS JOIN memory_sources ON exchange_id = number WHERE kind = 'exchange'
        AND instr((SELECT text FROM chunks WHERE id = seeds.id), substr(quote, 1, 40))
        UNION ALL SELECT id, project_id, 'e' || exchange_id, substr(quote, 1, 40)
        FROM seeds CROSS JOIN memory_sources ON memory_id = number WHERE kind = 'memory'
    )
    SELECT links.id, chunks.id FROM links CROSS JOIN chunks USING (item, project_id) WHERE instr(text, quote)"""


def passed_on(store: Store, seeds: Mapping[int, float]) -> dict[int, float]:
    """What each chunk gains from the scores of the seeds near it, by chunk id."""
    ids = json.dumps(list(seeds))
    gains: dict[int, float] = defaultdict(float)
    order = store.rows(_AROUND, (ids,))
    for place, (conversation, chunk_id) in enumerate(order):
        for direction, shares in ((1, _AFTER), (-1, _BEFORE)) if chunk_id in seeds else ():
            for steps, share in enumerate(shares, 1):
                other = place + direction * steps
                if 0 <= other < len(order) and order[other][0] == conversation:
                    gains[order[other][1]] += share * seeds[chunk_id]
    for seed, linked in store.rows(_LINKS, (ids,)):
        gains[linked] = max(gains[linked], _LINKED * seeds[seed])
    return gains
