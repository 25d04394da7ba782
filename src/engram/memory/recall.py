"""Recall: a search, turned into rows that fit a budget."""

import itertools
import time
from collections.abc import Iterator

from engram.core.answer import Answer, Node, Row
from engram.core.clock import iso
from engram.core.redaction import redact, without_private
from engram.core.text import count
from engram.memory import vectors
from engram.memory.budget import within
from engram.memory.contradicting import contradicted
from engram.memory.decisions import index_decisions
from engram.memory.details import details_of
from engram.memory.embedding import mismatch
from engram.memory.housekeeping import unless_busy
from engram.memory.index import Scope
from engram.memory.search import Fusion, Hit, Meaning, search, searching_by_words
from engram.models.embedder import ModelUnavailable
from engram.store.database import Store

# A few new memories or decisions are embedded on the way; a backlog is left to `ingest`.
_MOST_EMBEDDED = 64
_LONGEST_QUERY = 4000


def recall(store: Store, scope: Scope, query: str, budget: int, limit: int | None, fusion: Fusion) -> Answer:
    query = redact(without_private(query[:_LONGEST_QUERY]))
    with unless_busy(store):
        index_decisions(store, scope.project_id)
    with searching_by_words(store, scope, query) as words:
        meaning, notes = _meaning(store, query)
        with store.reading():
            hits = search(store, scope, words, meaning, fusion)
            answer = within(budget, itertools.islice(_rows(store, scope.project_id, hits), limit), notes)
    if not answer.rows:
        return nothing_found(answer.notes)
    answer.summary = f"Recalled {count(len(answer.rows), 'excerpt')}; `show` expands an id."
    _trace(answer)
    with unless_busy(store):
        _note_use(store, answer.rows)
    return answer


def nothing_found(notes: list[str]) -> Answer:
    return Answer(status="no_evidence", summary="Nothing remembered bears on that.", totals={"tokens": 0}, notes=notes)


def _meaning(store: Store, query: str) -> tuple[Meaning | None, list[str]]:
    try:
        # Only a store with vectors has had the model; then it is worth fetching again.
        embedder = vectors.embedder_for(store, download=bool(store.meta("embedder")))
        if 0 < vectors.waiting(store) <= _MOST_EMBEDDED:
            with unless_busy(store):
                vectors.catch_up(store, embedder)
        meaning = Meaning(vectors.query_vector(store, embedder, query), embedder.profile)
    except ModelUnavailable as reason:
        return None, ["No embedding model: searched by words only.", f"The cause: {reason}."]
    waiting = vectors.waiting(store)
    backlog = [f"{count(waiting, 'passage')} searched by words only, until `engram ingest` runs."] if waiting else []
    return meaning, backlog + mismatch(embedder.name)


def _rows(store: Store, project_id: int, hits: Iterator[Hit]) -> Iterator[Row]:
    for hit in hits:
        details = details_of(store, project_id, hit.kind, hit.item)
        if details and details.get("status", "active") == "active":
            if hit.kind == "memory":
                details["conflicts_with"] = list(contradicted(store, project_id, hit.text))
                details["labels"] += [f"conflicts with decision {each}" for each in details["conflicts_with"]]
            yield {
                "id": f"{hit.item}.{hit.position + 1}" if hit.kind == "exchange" else hit.item,
                "kind": hit.kind,
                "text": hit.text,
                "message_ids": hit.message_ids,
                "at": iso(hit.at),
                "score": round(hit.score, 4),
            } | details


def _trace(answer: Answer) -> None:
    nodes: dict[str, Node] = {}
    for row in answer.rows:
        found = Node(row["kind"].capitalize(), row["id"])
        origins = [("FROM", Node("Exchange", each)) for each in row.get("exchanges", ())]
        if row["kind"] == "exchange":
            origins = [("IN", Node("Conversation", row["conversation"]))]
        nodes |= {node.id: node for node in (found, *(node for _, node in origins))}
        answer.path["edges"] += [{"from": found.id, "to": node.id, "type": link} for link, node in origins]
        if row.get("url"):
            answer.sources.append({"title": row["source"], "url": row["url"]})
    answer.path["nodes"] = [{"id": node.id, "label": node.label, "name": node.name} for node in nodes.values()]


def _note_use(store: Store, rows: list[Row]) -> None:
    if used := {(int(time.time()), int(row["id"][1:])) for row in rows if row["kind"] == "memory"}:
        store.execute_many("UPDATE memories SET used_at = ?, uses = uses + 1 WHERE id = ?", used)
