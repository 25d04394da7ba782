"""Engram's own format, for any other agent: one message a line."""

from collections.abc import Iterator

from engram.sources.transcripts.records import (
    Format,
    Malformed,
    Message,
    Record,
    State,
    calls_in,
    label,
    moment,
    string,
    text_of,
)

_AGENT_ROLES = ("assistant", "agent", "ai", "model", "bot")
_PERSON_ROLES = ("user", "human")
_NOT_SPEECH = ("system", "developer", "tool", "function")


def _recognises(record: Record) -> bool:
    return "role" in record and "content" in record


def _read(record: Record, state: State) -> Iterator[Message]:
    role, content = string(record.get("role")).strip(), record.get("content")
    if not role or "content" not in record or not isinstance(content, str | list | None):
        raise Malformed("lacks a role or a content of text")
    if role.lower() in _NOT_SPEECH:
        return
    conversation, folder, at = label(record.get("conversation")), string(record.get("cwd")), record.get("timestamp")
    yield Message(
        conversation=conversation,
        # Ids here are anyone's invention, and often start again in each conversation.
        lineage=f"{conversation}\n{folder}\n{moment(at)}",
        role="assistant" if role.lower() in _AGENT_ROLES else "user",
        text=text_of(content),
        calls=calls_in(content),
        id=label(record.get("id")),
        speaker=label(record.get("name")) or ("" if role.lower() in _AGENT_ROLES + _PERSON_ROLES else role),
        at=moment(at),
        folder=folder,
    )


FORMAT = Format("chat", _recognises, _read)
