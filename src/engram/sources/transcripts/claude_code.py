"""Claude Code: JSON Lines, in which most user records are tool results rather than prompts."""

import os
from collections.abc import Iterator
from pathlib import Path

from engram.sources.transcripts.records import (
    Format,
    Message,
    Record,
    State,
    calls_in,
    mapping,
    moment,
    string,
    text_of,
)

_BOOKKEEPING = ("summary", "file-history-snapshot", "queue-operation", "permission-mode", "last-prompt")
_NOT_SAID = ("isMeta", "isCompactSummary", "isApiErrorMessage", "isVisibleInTranscriptOnly")


def _recognises(record: Record) -> bool:
    return record.get("type") in _BOOKKEEPING or ("type" in record and "uuid" in record and "role" not in record)


def _read(record: Record, state: State) -> Iterator[Message]:
    kind, message, queued = record.get("type"), mapping(record.get("message")), mapping(record.get("attachment"))
    # What a person types while the agent works arrives as an attachment.
    if queued.get("type") == "queued_command" and queued.get("commandMode", "prompt") == "prompt":
        kind, message = "user", {"content": queued.get("prompt")}
    if kind not in ("user", "assistant") or any(map(record.get, _NOT_SAID)) or message.get("model") == "<synthetic>":
        return
    text, delegated = text_of(message.get("content")), bool(record.get("isSidechain"))
    subagent = string(record.get("agentId")) or "subagent"
    if delegated and kind == "user" and text:
        # The program sends this to its subagents to fill a cache.
        state["warming_up"] = text == "Warmup"
    if delegated and state.get("warming_up"):
        return
    session = string(record.get("sessionId"))
    # The first folder: later ones are wherever the agent's shell has wandered.
    state["folder"] = state.get("folder") or string(record.get("cwd"))
    yield Message(
        conversation=f"{session}/{subagent}" if delegated else session,
        role="user" if kind == "user" else "assistant",
        text=text,
        calls=calls_in(message.get("content")),
        id=string(record.get("uuid")),
        at=moment(record.get("timestamp")),
        folder=state["folder"],
        branch=string(record.get("gitBranch")),
        delegated=delegated,
    )


def _usual_files(_: list[Path]) -> Iterator[Path]:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").glob("projects/**/*.jsonl")


FORMAT = Format("claude-code", _recognises, _read, _usual_files)
