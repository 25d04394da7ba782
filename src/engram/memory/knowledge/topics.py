"""The topics that dream found. A topic's name is made from its members each time, so it outlives none of them."""

from collections import Counter
from itertools import groupby
from pathlib import PurePosixPath

from engram.core.answer import Answer, Row
from engram.core.text import count, listing
from engram.store.database import Store

_IN_A_NAME = 3
_MOST_SHOWN = 12

_MEMBERS = """
    SELECT topic, name, kind, bridge,
        (SELECT count(*) FROM mentions WHERE entity_id = id)
        + (SELECT count(*) FROM memory_entities WHERE entity_id = id) AS named
    FROM entities WHERE project_id = ? AND topic IS NOT NULL ORDER BY topic, named DESC, name"""
_MEMORIES = """
    SELECT topic, count(DISTINCT memory_id) FROM entities JOIN memory_entities ON entity_id = entities.id
    JOIN memories ON memories.id = memory_id WHERE entities.project_id = ? AND status = 'active' GROUP BY topic"""


def list_topics(store: Store, project_id: int | None, limit: int) -> Answer:
    members = store.records(_MEMBERS, (project_id,)) if project_id else []
    if not members:
        return Answer(status="no_evidence", summary="There are no topics yet: `engram dream` finds them.")
    memories = dict(store.rows(_MEMORIES, (project_id,)))
    rows = [
        _row(topic, list(group), memories.get(topic, 0))
        for topic, group in groupby(members, lambda each: each["topic"])
    ]
    summary = f"{count(len(rows), 'topic')} among {count(len(members), 'entity', 'entities')}."
    return Answer(summary=summary, rows=rows[:limit], totals={"topics": len(rows), "entities": len(members)})


def _row(topic: int, members: list[Row], memories: int) -> Row:
    bridges = sorted((each for each in members if each["bridge"]), key=lambda each: -each["bridge"])
    return {
        "id": f"t{topic}",
        "name": _name(members),
        "size": len(members),
        "memories": memories,
        "entities": [each["name"] for each in members[:_MOST_SHOWN]],
        "bridges": [each["name"] for each in bridges],
    }


def _name(members: list[Row]) -> str:
    """Its most named members, after the folder that holds most of its files, if one does."""
    paths = [PurePosixPath(each["name"]) for each in members if each["kind"] == "file"]
    short = (
        PurePosixPath(each["name"]).stem.removesuffix("_test") if each["kind"] == "file" else each["name"]
        for each in members
    )
    folder, held = next(iter(Counter(path.parent.name for path in paths).most_common(1)), ("", 0))
    folder = folder if held > len(members) / 2 else ""
    leading = listing([each for each in dict.fromkeys(short) if each != folder][:_IN_A_NAME])
    return f"{folder}: {leading}" if folder and leading else folder or leading
