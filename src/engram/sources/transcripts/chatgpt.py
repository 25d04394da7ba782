"""ChatGPT's export: each conversation is a tree, of which the branch last shown is read."""

import re
from collections.abc import Iterator

from engram.sources.transcripts.records import Call, Format, Message, Record, State, mapping, moment, string, text_of

_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue202-\ue206]|【[^【】]*†[^【】]*】")


def _recognises(record: Record) -> bool:
    return isinstance(record.get("mapping"), dict)


def _read(record: Record, state: State) -> Iterator[Message]:
    for message in _shown_branch(record):
        role, content = mapping(message.get("author")).get("role"), mapping(message.get("content"))
        hidden = mapping(message.get("metadata")).get("is_visually_hidden_from_conversation")
        if role not in ("user", "assistant") or hidden:
            continue
        recipient = string(message.get("recipient")) or "all"
        is_said = recipient == "all" and content.get("content_type") in ("text", "multimodal_text")
        yield Message(
            conversation=string(record.get("conversation_id") or record.get("id")),
            role=role,
            text=_CITATION.sub("", text_of(content.get("parts"))) if is_said else "",
            calls=() if recipient == "all" else (Call(recipient),),
            id=string(message.get("id")),
            at=moment(message.get("create_time") or record.get("create_time")),
        )


def _shown_branch(conversation: Record) -> list[Record]:
    nodes = dict(mapping(conversation.get("mapping")))
    branch = []
    key = string(conversation.get("current_node")) or next(reversed(nodes), "")
    # Each node is taken out as it is passed, so a loop ends.
    while node := mapping(nodes.pop(key, None)):
        branch.append(mapping(node.get("message")))
        key = string(node.get("parent"))
    return branch[::-1]


FORMAT = Format("chatgpt", _recognises, _read)
