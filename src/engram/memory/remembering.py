"""The memories that a person enters, and the list of all memories."""

import time

from engram.core.answer import Answer
from engram.core.clock import iso
from engram.core.errors import BadInput
from engram.core.redaction import redact, without_private
from engram.core.text import count
from engram.memory.embedding import embed_waiting
from engram.memory.memories import add_memory, wording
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
    now, said = int(time.time()), wording(text)
    with store.writing():
        sql = "SELECT id, text FROM memories WHERE project_id = ? AND status = 'active'"
        known = next((number for number, other in store.rows(sql, (project_id,)) if wording(other) == said), None)
        number = known or add_memory(
            store, project_id, text, type=type, origin="person", at=now, importance=_IMPORTANCE, pinned=pinned
        )
        if known:
            store.execute(
                "UPDATE memories SET origin = 'person', pinned = max(pinned, ?), confirmed_at = ?,"
                " confirmations = confirmations + 1 WHERE id = ?",
                (pinned, now, known),
            )
    _, notes = embed_waiting(store, most=_MOST_EMBEDDED)
    summary = f"Already remembered as m{number}, and now confirmed." if known else f"Remembered as m{number}."
    rows = store.records("SELECT 'm' || id AS id, type, text FROM memories WHERE id = ?", (number,))
    return Answer(summary=summary, rows=rows, notes=notes)


def list_memories(store: Store, project_id: int, type: str | None, status: str, limit: int) -> Answer:
    sql = """
        SELECT 'm' || id AS id, type, text, origin, status, pinned, importance, at, count(*) OVER () AS total
        FROM memories WHERE project_id = :project AND type = coalesce(:type, type) AND :status IN (status, 'all')
        ORDER BY pinned DESC, at DESC, memories.id DESC LIMIT :limit"""
    rows = store.records(sql, {"project": project_id, "type": type, "status": status, "limit": limit})
    if not rows:
        return no_memories()
    total = rows[0]["total"]
    for row in rows:
        del row["total"]
        row.update(pinned=bool(row["pinned"]), at=iso(row["at"]))
    shown = f"; these are the first {len(rows):,}" if total > len(rows) else ""
    return Answer(summary=f"{count(total, 'memory', 'memories')}{shown}.", rows=rows, totals={"memories": total})


def no_memories() -> Answer:
    return Answer(
        status="no_evidence", summary="There are no such memories: `engram remember` and `engram dream` add some."
    )
