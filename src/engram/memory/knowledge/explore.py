"""Walks the entity graph outward from one name."""

import difflib
import re

from engram.core.answer import Answer, Node, Row
from engram.core.text import count, listing, shorten
from engram.memory.knowledge.conflicts import rivals
from engram.memory.knowledge.links import Edge, edges_of, memories_of
from engram.memory.knowledge.names import LONGEST_NAME, Name, key_of
from engram.store.database import Store

_MOST_EXCHANGES = 5
_MOST_NEAR = 5
_PROMPT_WIDTH = 120

_BY_MENTIONS = "ORDER BY (SELECT count(*) FROM mentions WHERE entity_id = id) DESC, id"
_NAMED = f"""
    SELECT id, name, kind FROM entities WHERE project_id = :project
    AND (name = :name OR key = :key OR 'n' || id = :name) {_BY_MENTIONS}"""
_ENDING = f"""
    SELECT id, name, kind FROM entities WHERE project_id = :project
    AND lower(substr('/' || name, -length(:name) - 1)) = lower('/' || :name) {_BY_MENTIONS}"""
_EXCHANGES = """
    SELECT id, substr(iif(prompt = '', reply, prompt), 1, 1000), spelling
    FROM mentions JOIN exchanges ON id = exchange_id WHERE entity_id = ? ORDER BY at DESC"""


def explore(store: Store, project_id: int | None, name: str, depth: int, limit: int) -> Answer:
    name = name.encode(errors="replace").decode().strip().strip("`").removeprefix("./")[:LONGEST_NAME]
    given = {"project": project_id, "name": name, "key": key_of(Name(name, "concept"))}
    found = (store.records(_NAMED, given) or store.records(_ENDING, given)) if project_id else []
    if not found:
        summary = f"No conversation or memory names '{shorten(name, 60)}'."
        return Answer(status="no_evidence", summary=summary, notes=_near(store, project_id, name))
    entity = found[0]
    exchanges, memories = store.rows(_EXCHANGES, (entity["id"],)), memories_of(store, entity["id"])
    edges = _walk(store, entity["id"], depth, limit)
    said = [_memory_row(store, each) for each in memories]
    related = [_edge_row(edge, steps) for edge, steps in edges]
    held: list[Row] = [
        {"id": f"e{each}", "kind": "exchange", "text": shorten(prompt, _PROMPT_WIDTH), "sources": [f"e{each}"]}
        for each, prompt, _ in exchanges[:_MOST_EXCHANGES]
    ]
    own = {
        "id": f"n{entity['id']}",
        "kind": "entity",
        "text": f"{entity['name']} ({entity['kind']})",
        "sources": [row["id"] for row in held or said[:_MOST_EXCHANGES]],
        "name": entity["name"],
        "spellings": sorted({spelling for _, _, spelling in exchanges} - {entity["name"]}),
    }
    totals = {"memories": len(memories), "relations": len(edges), "exchanges": len(exchanges)}
    answer = Answer(
        summary=f"{entity['name']} is in {count(len(exchanges), 'exchange')} and "
        f"{count(len(memories), 'memory', 'memories')}, with {count(len(edges), 'relationship')}.",
        rows=[own, *_shared_out(limit - 1, [said, related, held])],
        totals=totals,
        notes=[f"It could also be {listing([each['name'] for each in found[1:_MOST_NEAR]], 'or')}."] * (len(found) > 1),
    )
    _trace(answer, entity["name"])
    return answer


def _walk(store: Store, start: int, depth: int, limit: int) -> list[tuple[Edge, int]]:
    """Each edge once, with the steps to it. Each step goes on from the `limit` closest entities only."""
    walked: dict[tuple[int, str, int], tuple[Edge, int]] = {}
    seen, frontier = {start}, [start]
    for steps in range(1, depth + 1):
        edges = [edge for entity in frontier for edge in edges_of(store, entity)]
        for edge in edges:
            walked.setdefault((edge.subject_id, edge.type, edge.object_id), (edge, steps))
        ends = dict.fromkeys(end for edge in edges for end in (edge.subject_id, edge.object_id))
        frontier = [end for end in ends if end not in seen][:limit]
        seen.update(frontier)
    return list(walked.values())


def _shared_out(room: int, groups: list[list[Row]]) -> list[Row]:
    """The first rows of each group, taken in turn so that a long one does not crowd out the others."""
    turns = sorted((place, which) for which, group in enumerate(groups) for place in range(len(group)))
    return [groups[which][place] for which, place in sorted((which, place) for place, which in turns[:room])]


def _memory_row(store: Store, memory: Row) -> Row:
    sources = store.rows("SELECT 'e' || exchange_id FROM memory_sources WHERE memory_id = ?", (memory["id"],))
    return memory | {
        "id": f"m{memory['id']}",
        "kind": "memory",
        "sources": [each for (each,) in sources] or [f"m{memory['id']}"],
        "conflicts": rivals(store, memory["id"]),
    }


def _edge_row(edge: Edge, steps: int) -> Row:
    return {
        "id": f"n{edge.subject_id}-n{edge.object_id}",
        "kind": "relation",
        "text": edge.text,
        "sources": edge.sources,
        "from": edge.subject,
        "type": edge.type,
        "to": edge.object,
        "weight": edge.weight,
        "steps": steps,
    }


def _trace(answer: Answer, name: str) -> None:
    centre = Node("Entity", name)
    steps = [
        (Node("Entity", row["from"]), row["type"].upper(), Node("Entity", row["to"]))
        if row["kind"] == "relation"
        else (Node(row["kind"].capitalize(), row["id"]), "NAMES", centre)
        for row in answer.rows[1:]
    ]
    nodes = dict.fromkeys([centre, *(node for start, _, end in steps for node in (start, end))])
    answer.path["nodes"] = [{"id": node.id, "label": node.label, "name": node.name} for node in nodes]
    answer.path["edges"] = [{"from": start.id, "to": end.id, "type": type} for start, type, end in steps]


def _near(store: Store, project_id: int | None, name: str) -> list[str]:
    sql = f"SELECT name FROM entities WHERE project_id = ? {_BY_MENTIONS}"
    names = [each for (each,) in store.rows(sql, (project_id,))] if project_id else []
    if not names:
        return ["There are no entities yet: run `engram dream`."]
    wanted = re.sub(r"[\W_]", "", name.lower())
    short = {each.rpartition("/")[2].lower(): each for each in reversed(names)}
    holding = [each for each in names if wanted and wanted in re.sub(r"[\W_]", "", each.lower())]
    near = list(dict.fromkeys(holding + [short[each] for each in difflib.get_close_matches(name.lower(), short)]))
    return [f"Did you mean {listing(near[:_MOST_NEAR], 'or')}?"] if near else ["`engram recall` searches any words."]
