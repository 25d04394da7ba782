"""Codex CLI: JSON Lines of events and of what the model saw, so that a message can appear twice."""

import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from engram.sources.git.remote import Remote
from engram.sources.transcripts.records import (
    Call,
    Format,
    Message,
    Record,
    State,
    call,
    mapping,
    moment,
    string,
    text_of,
)

_TYPES = ("session_meta", "turn_context", "response_item", "event_msg")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "web_search_call")
# The editor extension puts the open files before this line.
_REQUEST = "## My request for Codex:"


def _recognises(record: Record) -> bool:
    return record.get("type") in _TYPES and "payload" in record


def _read(record: Record, state: State) -> Iterator[Message]:
    payload = mapping(record.get("payload"))
    source, kind, item = record.get("type"), payload.get("type"), mapping(payload.get("item"))

    def message(role: Literal["user", "assistant"], text: str = "", *calls: Call) -> Message:
        at, lineage = moment(record.get("timestamp")), state.get("lineage", "")
        return Message(role=role, text=text, calls=calls, at=at, lineage=lineage, **state.get("session", {}))

    def once(role: Literal["user", "assistant"], text: str) -> Iterator[Message]:
        said = [role, zlib.crc32(text.strip().encode())]
        if state.get("said") == said and state.pop("said_as") != kind:
            del state["said"]
        else:
            state.update(said=said, said_as=kind)
            yield message(role, text)

    if source == "session_meta":
        _note_session(payload, state)
    elif source == "event_msg" and (kind == "user_message" or item.get("type") == "UserMessage"):
        # Not from the model's side, where the user's messages are mixed with injected context.
        yield from once("user", text_of(payload.get("message") or item.get("content")).rpartition(_REQUEST)[2])
    elif source == "event_msg" and kind == "agent_message":
        yield from once("assistant", string(payload.get("message")))
    elif source == "response_item" and kind == "message" and payload.get("role") == "assistant":
        yield from once("assistant", text_of(payload.get("content")))
    elif source == "response_item" and kind in _CALLS:
        arguments = _parsed(payload.get("arguments") or payload.get("input"))
        yield message("assistant", "", call(payload.get("name") or kind, arguments))


def _note_session(meta: Record, state: State) -> None:
    # A fork starts with its own header, and then copies its ancestors' headers and history.
    state["lineage"] = string(meta.get("forked_from_id") or meta.get("id"))
    git = mapping(meta.get("git"))
    remote = Remote.parse(string(git.get("repository_url")))
    session = {
        "conversation": string(meta.get("id")),
        "folder": string(meta.get("cwd")),
        "branch": string(git.get("branch")),
        "remote": remote.url if remote else "",
        "delegated": "subagent" in mapping(meta.get("source")),
    }
    state.setdefault("session", session)


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments)
    except (TypeError, ValueError, RecursionError):
        return arguments


def _usual_files(_: list[Path]) -> Iterator[Path]:
    home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    for folder in ("sessions", "archived_sessions"):
        yield from home.glob(f"{folder}/**/*.jsonl")


FORMAT = Format("codex", _recognises, _read, _usual_files)
