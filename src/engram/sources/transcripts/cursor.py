"""Cursor: JSON Lines with no ids, times or folder. The folder's slug is in the file's path."""

import re
from collections.abc import Iterator
from pathlib import Path

from engram.sources.transcripts.records import Format, Message, Record, State, calls_in, mapping, text_of

_SLUG = re.compile(r"([^/]+)/agent-transcripts/")


def _recognises(record: Record) -> bool:
    return "role" in record and "content" in mapping(record.get("message"))


def _read(record: Record, state: State) -> Iterator[Message]:
    if record.get("role") not in ("user", "assistant"):
        return
    content, path = mapping(record.get("message")).get("content"), Path(state["path"])
    text = text_of(content)
    if record["role"] == "user":
        text = text.rpartition("<user_query>")[2].partition("</user_query>")[0]
    slug = _SLUG.search(path.as_posix())
    yield Message(
        role=record["role"],
        # Cursor writes this where the model's reasoning was.
        text=text.removesuffix("[REDACTED]"),
        calls=calls_in(content),
        folder_alias=slug[1] if slug else "",
        delegated=path.parent.name == "subagents",
    )


def _usual_files(_: list[Path]) -> Iterator[Path]:
    return Path.home().glob(".cursor/projects/*/agent-transcripts/**/*.jsonl")


FORMAT = Format("cursor", _recognises, _read, _usual_files)
