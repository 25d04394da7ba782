"""Finds the project's decisions in force that a memory conflicts with."""

import functools
import json
import re
from collections.abc import Iterable

from engram.core.answer import Answer, Row
from engram.core.text import shorten
from engram.memory import index
from engram.memory.decisions import index_decisions
from engram.memory.housekeeping import unless_busy
from engram.memory.terms import search_terms
from engram.store.database import Store

_CANDIDATES = 6
_MOST_TERMS = 24
# The detector compares single statements, and a longer text is many.
_LONGEST = 600

# Two numbers of proposals or threads are two names, not two values of one thing.
_REFERENCE = re.compile(r"\b(?:KEP|ADR|RFC|PEP)[- ]?\d+:?|#\d+|\((?:provisional|draft|proposed)\)")

_STATEMENTS = """
    SELECT decisions.id, statement FROM json_each(?) CROSS JOIN chunks ON chunks.id = value
    CROSS JOIN decisions ON decisions.project_id = chunks.project_id AND decisions.id = item"""


def contradicted(store: Store, project_id: int, text: str, others: Iterable[Row] = ()) -> dict[str, str]:
    """Their statements by id. `others` are decisions in force that the store may lack, such as a team server's."""
    with unless_busy(store):
        index_decisions(store, project_id)
    candidates = {row["id"]: row["statement"] for row in others} | _sharing_words(store, project_id, text)
    return {key: statement for key, statement in candidates.items() if in_conflict(statement, text)}


def flag(store: Store, project_id: int, answer: Answer) -> Answer:
    """Give each memory among the rows its `conflicts_with`, and say what those decisions are."""
    for row in answer.rows:
        found = contradicted(store, project_id, row["text"]) if row.get("status", "active") == "active" else {}
        row["conflicts_with"] = list(found)
        answer.notes += [warning(row["id"], *each) for each in found.items()]
    return answer


def warning(memory: str, decision: str, statement: str) -> str:
    return f"{memory} conflicts with decision {decision}, which is in force: {shorten(statement, 160)}"


def _sharing_words(store: Store, project_id: int, text: str) -> dict[str, str]:
    if not store.value("SELECT 1 FROM chunks WHERE project_id = ? AND kind = 'decision' LIMIT 1", (project_id,)):
        return {}
    counted = index.frequencies(store, list(dict.fromkeys(search_terms(text)))[:_MOST_TERMS])
    found = index.match(store, index.Scope(project_id, ["decision"]), counted, _CANDIDATES)
    return dict(store.rows(_STATEMENTS, (json.dumps(list(found)),)))


@functools.lru_cache(maxsize=4096)
def in_conflict(statement: str, memory: str) -> bool:
    from engram.decisions.conflict import compare

    return compare(_REFERENCE.sub("", statement), _REFERENCE.sub("", memory[:_LONGEST])).relation == "conflict"
