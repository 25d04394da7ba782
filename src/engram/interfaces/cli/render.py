"""Draws an answer in a terminal. Everything goes through `plain`, so a repository's text stays text."""

import json
import re
import shutil
import sys
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from engram.core.answer import Answer, Path, Row
from engram.core.text import printable, shorten

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
_WIDTH_OF_A_PIPE = 160
_NAME_WIDTH = 56
_MOST_CHAINS = 16
_MOST_SOURCES = 12
# A row with text this long is shown as a paragraph: in a table it would be a narrow tower.
_PROSE_LENGTH = 140


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def terminal() -> Console:
    width = None if sys.stdout.isatty() else shutil.get_terminal_size((_WIDTH_OF_A_PIPE, 24)).columns
    return Console(width=width, markup=False, emoji=False, highlight=False)


def render(answer: Answer, columns: tuple[str, ...] = (), *, explain: bool = False) -> None:
    console = terminal()
    console.print(plain(answer.summary, "bold" if answer.status == "ok" else "yellow"), soft_wrap=True)
    if answer.rows:
        console.print()
        _print_rows(console, answer.rows, columns)
    sections = {
        "Evidence": _chains(answer.path),
        "Sources": [
            Text.assemble(plain(source["url"], "cyan"), "  ", plain(shorten(source["title"], 90), "dim"))
            for source in answer.sources[:_MOST_SOURCES]
        ],
        "Notes": [plain(note) for note in answer.notes],
        "Cypher": [line for query in answer.queries for line in _query_lines(query)] if explain else [],
    }
    for heading, lines in sections.items():
        if lines:
            console.print(Text(f"\n{heading}", "bold"))
            console.print(Text("\n").join(Text.assemble("  ", line) for line in lines), soft_wrap=True)


def _print_rows(console: Console, rows: list[Row], columns: tuple[str, ...]) -> None:
    present = list(dict.fromkeys(key for row in rows for key in row))
    keys = [key for key in columns if key in present] or present
    # A column that says nothing in any row is noise.
    keys = [key for key in keys if any(row.get(key) for row in rows)] or keys
    if any(isinstance(row.get(key), str) and len(row[key]) > _PROSE_LENGTH for row in rows for key in keys):
        _print_paragraphs(console, rows, keys)
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, header_style="dim")
    for key in keys:
        numeric = all(type(row.get(key)) in (int, float, type(None)) for row in rows)
        width = max(len(_cell(key, row.get(key))) for row in rows)
        table.add_column(
            key.replace("_", " "), justify="right" if numeric else "left", overflow="fold", min_width=min(width, 10)
        )
    for row in rows:
        table.add_row(*(plain(_cell(key, row.get(key)), "bold" if key == keys[0] else "") for key in keys))
    console.print(table)


def _print_paragraphs(console: Console, rows: list[Row], keys: list[str]) -> None:
    for index, row in enumerate(rows):
        grid = Table.grid(padding=(0, 2))
        grid.add_column(style="dim", min_width=max(map(len, keys)))
        grid.add_column(overflow="fold")
        for key in keys:
            if row.get(key) not in (None, "", [], False):
                grid.add_row(key.replace("_", " "), plain(_cell(key, row[key]), "bold" if key == keys[0] else ""))
        if index:
            console.print()
        console.print(grid)


def _cell(key: str, value: Any) -> str:
    if value is None or value is False:
        return ""
    if value is True:
        return "yes"
    if isinstance(value, float):
        return f"{value:.0%}" if key.endswith("share") else f"{value:.{1 if key.startswith('hit@') else 2}f}"
    if isinstance(value, int):
        return f"{value:,}" if not key.endswith(("id", "number", "year")) else str(value)
    if isinstance(value, list):
        return ("; " if key == "reasons" else ", ").join(_cell(key, item) for item in value)
    if isinstance(value, dict):
        return " ".join(_cell(name, item) for name, item in value.items())
    return value[:10] if _TIMESTAMP.fullmatch(value) else str(value)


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
