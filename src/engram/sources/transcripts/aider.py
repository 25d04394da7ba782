"""Aider: Markdown in which `#### ` marks the person's lines and `> ` the program's."""

import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from engram.sources.transcripts.records import Call, Format, Message, Record, State, moment

HISTORY = ".aider.chat.history.md"
SESSION = "# aider chat started at "

_FILE_EVENT = re.compile(r"> (?:Applied edit to (?P<edited>.+)|Added (?P<added>.+) to the chat\.?)")
_REQUESTS = ("/ask ", "/code ", "/architect ")


def passages(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Record]]:
    """Joins lines of one kind. Takes and gives each with the number of its first line."""
    fenced = False

    def kind(line: tuple[int, str]) -> str:
        nonlocal fenced
        text = line[1]
        if text.startswith((SESSION, "#### ")) or text.rstrip() == "####":
            fenced = False
            return "session" if text.startswith(SESSION) else "user"
        fenced ^= text.startswith("```")
        # An edit block's closing mark also starts with '>'.
        return "program" if not fenced and text.rstrip()[:2] in (">", "> ") else "assistant"

    for name, group in itertools.groupby(lines, kind):
        numbers, texts = zip(*group, strict=True)
        yield numbers[0], {"aider": name, "lines": [text.rstrip() for text in texts]}


def _read(record: Record, state: State) -> Iterator[Message]:
    kind, lines, path = record["aider"], record["lines"], Path(state["path"])
    text, calls = "\n".join(lines), []
    if kind == "session":
        state["started"] = lines[-1].removeprefix(SESSION)
        return
    if kind == "user":
        text = "\n".join(line[5:] for line in lines)
        if re.match(r"/[a-z-]+(\s|$)", text) and not text.startswith(_REQUESTS):
            return
    elif kind == "program":
        text = ""
        for event in filter(None, map(_FILE_EVENT.fullmatch, lines)):
            edited = event["edited"]
            calls.append(Call("edit", (edited,), edits=True) if edited else Call("add", (event["added"],)))
    started = state.get("started", "")
    yield Message(
        conversation=started,
        lineage=started,
        role="user" if kind == "user" else "assistant",
        text=text,
        calls=tuple(calls),
        at=moment(started),
        folder=str(path.parent) if path.name == HISTORY else "",
    )


def _usual_files(folders: list[Path]) -> Iterator[Path]:
    return (folder / HISTORY for folder in folders)


# It is not JSON, so `reading` knows it by its session line instead.
FORMAT = Format("aider", lambda _: False, _read, _usual_files)
