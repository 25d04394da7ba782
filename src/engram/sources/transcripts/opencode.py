"""OpenCode: its JSON exports, and its database, which holds the same records."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from engram.sources.transcripts.records import (
    Format,
    Malformed,
    Message,
    Record,
    State,
    call,
    mapping,
    mappings,
    moment,
    string,
    text_of,
)


def _recognises(record: Record) -> bool:
    return "id" in mapping(record.get("info")) and not record.keys() - {"info", "messages", "parts"}


def _read(record: Record, state: State) -> Iterator[Message]:
    info, parts = mapping(record.get("info")), mappings(record.get("parts"))
    if "role" not in info:
        state["session"] = {
            "conversation": string(info.get("id")),
            "folder": string(info.get("directory")),
            "delegated": bool(info.get("parentID")),
        }
        for message in mappings(record.get("messages")):
            yield from _read(message, state)
    elif info["role"] in ("user", "assistant") and info.get("summary") is not True:
        times = mapping(info.get("time"))
        # A reply that is still being written will be read whole next time.
        if info["role"] == "assistant" and times and not times.get("completed") and not info.get("error"):
            return
        used = [part for part in parts if part.get("type") == "tool"]
        yield Message(
            role=info["role"],
            text=text_of(parts),
            calls=tuple(call(part.get("tool"), mapping(part.get("state")).get("input")) for part in used),
            id=string(info.get("id")),
            at=moment(times.get("created")),
            **state.get("session", {}),
        )


def database_records(path: Path) -> Iterator[Record]:
    """Each session and then its messages, in the shape of an export."""
    # Even a read-only connection would create a log beside a database that is at rest.
    mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True)) as database:
            for session, folder, parent in database.execute("SELECT id, directory, parent_id FROM session").fetchall():
                yield {"info": {"id": session, "directory": folder, "parentID": parent}}
                messages = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
                for message, info in database.execute(messages, (session,)):
                    parts = database.execute("SELECT data FROM part WHERE message_id = ? ORDER BY id", (message,))
                    yield {"info": json.loads(info) | {"id": message}, "parts": [json.loads(part) for (part,) in parts]}
    except (sqlite3.Error, ValueError, TypeError, RecursionError) as error:
        raise Malformed(f"is not a readable OpenCode database ({error})") from None


def _usual_files(_: list[Path]) -> Iterator[Path]:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share").glob("opencode/opencode.db")


FORMAT = Format("opencode", _recognises, _read, _usual_files)
