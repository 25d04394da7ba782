"""Gemini CLI: a header and its messages, as one JSON document or as JSON Lines."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from engram.core.text import decode_file
from engram.sources.transcripts.records import (
    Format,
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
    return "projectHash" in record or record.get("type") == "gemini"


def _read(record: Record, state: State) -> Iterator[Message]:
    if "projectHash" in record:
        state["session"] = {
            "conversation": string(record.get("sessionId")),
            "folder": _project_root(Path(state["path"])),
            "folder_alias": string(record["projectHash"]),
            "delegated": record.get("kind") == "subagent",
        }
    for each in (record, *mappings(record.get("messages")), *mappings(mapping(record.get("$set")).get("messages"))):
        if each.get("type") in ("user", "gemini"):
            yield Message(
                role="user" if each["type"] == "user" else "assistant",
                text=text_of(each.get("displayContent") or each.get("content")),
                calls=tuple(call(used.get("name"), used.get("args")) for used in mappings(each.get("toolCalls"))),
                id=string(each.get("id")),
                at=moment(each.get("timestamp")),
                **state.get("session", {}),
            )


def _project_root(path: Path) -> str:
    with suppress(OSError):
        return decode_file((path.parent.parent / ".project_root").read_bytes()).strip()
    return ""


def _usual_files(_: list[Path]) -> Iterator[Path]:
    return Path.home().glob(".gemini/tmp/*/chats/**/*.json*")


FORMAT = Format("gemini", _recognises, _read, _usual_files)
