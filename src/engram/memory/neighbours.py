"""What lies next to a match: the turns around it, and the memories drawn from it or the exchanges behind them."""

import json
from collections import defaultdict
from collections.abc import Mapping

from engram.memory.knowledge.links import memories_near
from engram.store.database import Store

# The share of a match's score that passes to a chunk so many steps on.
_SHARES = {-2: 0.15, -1: 0.3, 1: 0.3, 2: 0.15}
# What follows a question answers it, and often does not repeat its subject.
_ANSWER = 0.6
_LINKED = 0.3
_SAME_ENTITY = 0.45
# A conversation with one good match is likely to hold others.
_SAME_CONVERSATION = 0.4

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

_ASKING = """
    SELECT chunks.id FROM json_each(?) CROSS JOIN chunks ON chunks.id = value
    WHERE substr(text, -200) GLOB '*[?？]*'"""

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
    """What the seeds and the chunks near them gain, by chunk id.

    Each gains from its best neighbour only: a sum would favour long exchanges.
    """
    ids = json.dumps(list(seeds))
    gains: dict[int, float] = defaultdict(float, dict.fromkeys(seeds, 0.0))
    best_in: dict[int, float] = defaultdict(float)
    order = store.rows(_AROUND, (ids,))
    asking = {chunk_id for (chunk_id,) in store.rows(_ASKING, (ids,))}
    for place, (conversation, seed) in enumerate(order):
        if seed not in seeds:
            continue
        best_in[conversation] = max(best_in[conversation], seeds[seed])
        for steps, share in (_SHARES | ({1: _ANSWER} if seed in asking else {})).items():
            if 0 <= place + steps < len(order) and (other := order[place + steps])[0] == conversation:
                gains[other[1]] = max(gains[other[1]], share * seeds[seed])
    for share, links in ((_LINKED, store.rows(_LINKS, (ids,))), (_SAME_ENTITY, memories_near(store, seeds))):
        for seed, linked in links:
            gains[linked] = max(gains[linked], share * seeds[seed])
    # A memory or a decision is its own conversation.
    company = dict(seeds) | {chunk_id: best_in[conversation] for conversation, chunk_id in order}
    return {chunk_id: gain + _SAME_CONVERSATION * company.get(chunk_id, 0) for chunk_id, gain in gains.items()}
