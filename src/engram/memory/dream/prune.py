"""The fifth phase: memories that have faded are archived."""

import time

from engram.core import settings
from engram.core.errors import BadInput
from engram.memory.dream.phase import Phase
from engram.memory.knowledge.strength import COLUMNS, decay_days, strength

_WEAK = 0.1


def weakest_kept() -> float:
    floor = settings.number("archive_below", _WEAK)
    if not 0 <= floor <= 1:
        raise BadInput("the setting archive_below must be from 0 to 1")
    return floor


def prune(phase: Phase) -> None:
    store, now, days, floor = phase.store, int(time.time()), decay_days(), weakest_kept()
    sql = f"""
        SELECT id, {COLUMNS} FROM memories
        WHERE {phase.in_scope} AND status = 'active' AND origin != 'person' AND NOT pinned
        AND id NOT IN (SELECT memory_id FROM shares)"""
    with store.writing():
        weak = [(memory["id"],) for memory in store.records(sql) if strength(memory, now, days) < floor]
        store.execute_many("UPDATE memories SET status = 'archived' WHERE id = ?", weak)
    phase.counts["archived"] = len(weak)
