"""Draws an answer in a terminal. Everything goes through `plain`, so a repository's text stays text."""

import json
import shutil
import sys
from typing import Any

from rich.console import Console
from rich.text import Text

from engram.core.answer import Answer, Path
from engram.core.text import printable, shorten
from engram.interfaces.cli.tables import print_rows, wrap

_WIDTH_OF_A_PIPE = 160
_NAME_WIDTH = 56
_MOST_CHAINS = 16
_MOST_SOURCES = 12


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def terminal() -> Console:
    width = None if sys.stdout.isatty() else shutil.get_terminal_size((_WIDTH_OF_A_PIPE, 24)).columns
    return Console(width=width, markup=False, emoji=False, highlight=False)


def render(answer: Answer, columns: tuple[str, ...] = (), *, explain: bool = False) -> None:
    console = terminal()
    summary = _sentence(answer.summary, console.width)
    console.print(plain(summary, "bold" if answer.status == "ok" else "yellow"), soft_wrap=True)
    if answer.rows:
        console.print()
        print_rows(console, answer.rows, columns)
    sections = {
        "Evidence": _chains(answer.path),
        "Sources": [
            Text.assemble(plain(source["url"], "cyan"), "  ", plain(shorten(source["title"], 90), "dim"))
            for source in answer.sources[:_MOST_SOURCES]
        ],
        "Notes": [plain(_sentence(note, console.width - 4).replace("\n", "\n    ")) for note in answer.notes],
        "Cypher": [line for query in answer.queries for line in _query_lines(query)] if explain else [],
    }
    for heading, lines in sections.items():
        if lines:
            console.print(Text(f"\n{heading}", "bold"))
            console.print(Text("\n").join(Text.assemble("  ", line) for line in lines), soft_wrap=True)


def _sentence(text: str, width: int) -> str:
    """Left whole in a pipe, for grep; a terminal would break it in the middle of a word."""
    return "\n".join(wrap(text, width)) if sys.stdout.isatty() else text


def _chains(path: Path) -> list[Text]:
    """The path as lines that each follow edges onward, so that every edge shows at least once."""
    names = {node["id"]: shorten(node["name"], _NAME_WIDTH if " " in node["name"] else 200) for node in path["nodes"]}
    edges = [(edge["from"], edge["type"], edge["to"]) for edge in path["edges"]]
    targets = {target for _, _, target in edges}
    undrawn = sorted(edges, key=lambda edge: edge[0] in targets)
    lines: list[Text] = []
    while undrawn and len(lines) < _MOST_CHAINS:
        edge: tuple[str, str, str] | None = undrawn[0]
        line = plain(names[undrawn[0][0]], "bold")
        while edge:
            undrawn.remove(edge)
            line = Text.assemble(line, plain(f" ─{edge[1]}→ ", "dim"), plain(names[edge[2]]))
            edge = next((onward for onward in undrawn if onward[0] == edge[2]), None)
        lines.append(line)
    if undrawn:
        lines.append(Text(f"… and {len(undrawn)} more steps, which --json shows", "dim"))
    return lines


def _query_lines(query: dict[str, Any]) -> list[Text]:
    lines = [plain(line) for line in query["text"].splitlines()]
    return [*lines, plain(f"// {shorten(json.dumps(query['params'], ensure_ascii=False), 400)}", "dim"), Text()]
