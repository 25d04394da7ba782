"""The memories that a person enters, and the list of all memories."""

import time

from engram.core.answer import Answer
from engram.core.clock import iso
from engram.core.errors import BadInput
from engram.core.redaction import redact, without_private
from engram.core.text import count, listing
from engram.memory.embedding import embed_waiting
from engram.memory.knowledge.conflicts import rivals
from engram.memory.knowledge.consolidation import Statement, absorb, catch_up, weigh
from engram.memory.knowledge.entities import index_entities, merge_spellings
from engram.memory.knowledge.judge import Judge
from engram.memory.knowledge.strength import decay_days, strength
from engram.models.language import LanguageModel
from engram.store.database import Store

_LONGEST = 10_000
_IMPORTANCE = 0.9
_MOST_EMBEDDED = 16


def storable(text: str) -> str:
    if len(text) > _LONGEST:
        raise BadInput(f"a memory holds at most {_LONGEST:,} characters: shorten it, or ingest it as a conversation")
    if kept := redact(without_private(text.encode(errors="replace").decode())).strip():
        return kept
    raise BadInput("all of that is marked private, so there is nothing to remember")


def remember(store: Store, project_id: int, text: str, type: str, pinned: bool) -> Answer:
    """`text` is already `storable`."""
    statement = Statement(project_id, text, type, "person", int(time.time()), _IMPORTANCE, pinned)
    judge = Judge(store, LanguageModel(private=True))
    catch_up(store, project_id)
    outcome = absorb(store, statement, weigh(store, statement, judge))
    merge_spellings(store, project_id)
    index_entities(store, project_id)
    _, notes = embed_waiting(store, most=_MOST_EMBEDDED)
    number = outcome.memory or 0
    summary = f"Remembered as m{number}." if outcome.is_new else f"Already remembered as m{number}, and now confirmed."
    (row,) = store.records("SELECT 'm' || id AS id, type, text FROM memories WHERE id = ?", (number,))
    row.update(conflicts=rivals(store, number), supersedes=[f"m{each}" for each in outcome.superseded])
    if row["supersedes"]:
        summary += f" It supersedes {listing(row['supersedes'])}."
    if row["conflicts"]:
        summary += f" It conflicts with {listing(row['conflicts'])}: see `engram conflicts`."
    return Answer(summary=summary, rows=[row], notes=notes + judge.entailer.notes + judge.model.notes)


def list_memories(store: Store, project_id: int, type: str | None, status: str, limit: int) -> Answer:
    sql = """
        SELECT 'm' || id AS id, type, text, origin, status, pinned, importance, at, confirmed_at, confirmations,
            used_at, uses, (SELECT decision_id FROM shares WHERE memory_id = id) AS shared, count(*) OVER () AS total
        FROM memories WHERE project_id = :project AND type = coalesce(:type, type) AND :status IN (status, 'all')
        ORDER BY pinned DESC, at DESC, memories.id DESC LIMIT :limit"""
    rows = store.records(sql, {"project": project_id, "type": type, "status": status, "limit": limit})
    if not rows:
        return no_memories()
    total = rows[0]["total"]
    now, days = int(time.time()), decay_days()
    for row in rows:
        row["strength"] = round(strength(row, now, days), 3)
        del row["total"], row["confirmed_at"], row["used_at"]
        row.update(pinned=bool(row["pinned"]), shared=bool(row["shared"]), at=iso(row["at"]))
    shown = f"; these are the first {len(rows):,}" if total > len(rows) else ""
    return Answer(summary=f"{count(total, 'memory', 'memories')}{shown}.", rows=rows, totals={"memories": total})


def no_memories() -> Answer:
    return Answer(status="no_evidence", summary="No memories to list: `engram remember` and `engram dream` add some.")
