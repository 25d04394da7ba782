"""What a row says of an item besides its text. `labels` are the words that its printed heading carries."""

import json

from engram.core.answer import Row
from engram.memory.knowledge.conflicts import rivals
from engram.memory.knowledge.links import entity_details
from engram.store.database import Store


def details_of(store: Store, project_id: int, kind: str, item: str) -> Row | None:
    """None if the item is gone."""
    if kind == "exchange":
        return _exchange(store, int(item[1:]))
    if kind == "memory":
        return _memory(store, int(item[1:]))
    if kind == "decision":
        sql = "SELECT title AS source, url FROM decisions WHERE project_id = ? AND id = ?"
        return next((row | {"labels": []} for row in store.records(sql, (project_id, item))), None)
    return entity_details(store, int(item[1:]))


def _exchange(store: Store, number: int) -> Row | None:
    sql = """
        SELECT conversation_id, agent, branch, tools, delegated
        FROM exchanges JOIN conversations ON conversations.id = conversation_id WHERE exchanges.id = ?"""
    for conversation, agent, branch, tools, delegated in store.rows(sql, (number,)):
        files = store.rows(
            "SELECT path FROM exchange_files WHERE exchange_id = ? ORDER BY edited DESC, path", (number,)
        )
        return {
            "conversation": f"c{conversation}",
            "agent": agent,
            "branch": branch,
            "tools": json.loads(tools),
            "files": [path for (path,) in files],
            "labels": ["subagent"] if delegated else [],
        }
    return None


def _memory(store: Store, number: int) -> Row | None:
    for memory in store.records("SELECT type, origin, status FROM memories WHERE id = ?", (number,)):
        sources = store.rows("SELECT exchange_id FROM memory_sources WHERE memory_id = ?", (number,))
        labels = [memory["type"], *([] if memory["status"] == "active" else [memory["status"]])]
        against = rivals(store, number)
        labels += [f"conflicts with {' and '.join(against)}"] if against else []
        return memory | {"exchanges": [f"e{each}" for (each,) in sources], "conflicts": against, "labels": labels}
    return None
