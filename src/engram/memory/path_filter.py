"""Narrows a recall to what concerns one path."""

import json

from engram.memory.about import mentions, touches
from engram.memory.linking import Linker
from engram.store.database import Store


def exchanges_touching(store: Store, project_id: int, path: str) -> list[str]:
    """The public ids of the exchanges that used or named a file, or one in a folder."""
    linker = Linker(store, project_id, {path: False})
    if linker.knows_them:
        return [f"e{each}" for each in touches(linker, most=-1).keys() | mentions(linker, most=-1)]
    # With no history to say which file is meant, any part of a path will do.
    sql = """
        SELECT DISTINCT 'e' || id FROM exchange_files CROSS JOIN exchanges ON id = exchange_id
        WHERE instr('/' || path || '/', :path) AND project_id = :project"""
    return [item for (item,) in store.rows(sql, {"path": f"/{path.strip('/')}/", "project": project_id})]


def items_about(store: Store, project_id: int, path: str) -> list[str]:
    """Those exchanges, the memories drawn from them or that name the path, and the decisions that affect it."""
    exchanges = exchanges_touching(store, project_id, path)
    sql = """
        SELECT 'm' || memory_id FROM json_each(:exchanges)
        CROSS JOIN memory_sources ON exchange_id = CAST(substr(value, 2) AS INTEGER)
        UNION SELECT 'm' || id FROM memories WHERE project_id = :project AND instr(text, :path)
        UNION SELECT decisions.id FROM decisions, json_each(paths) AS affected WHERE project_id = :project
        AND (instr('/' || replace(value, ':', '/') || '/', '/' || :path || '/')
            OR instr(:path, rtrim(substr(value, instr(value, ':') + 1), '/') || '/') = 1)"""
    given = {"exchanges": json.dumps(exchanges), "project": project_id, "path": path.strip("/")}
    return exchanges + [item for (item,) in store.rows(sql, given)]
