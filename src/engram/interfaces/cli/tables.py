"""Lays rows out for the width at hand. No name, path or address is ever split across lines."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from engram.core.answer import Row
from engram.core.text import printable

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
_GAP = 2
# A row with text this long is shown as a paragraph: in a table it would be a narrow tower.
_PROSE_LENGTH = 140
# Five words with no comma between them, so not a name or a list of names.
_SENTENCE = re.compile(r"[^,] (?:[^\s,]+ ){3}")
_NARROWEST_FOR_SENTENCES = 26

type Cells = dict[str, str]


def print_rows(console: Console, rows: list[Row], columns: tuple[str, ...]) -> None:
    present = list(dict.fromkeys(key for row in rows for key in row))
    keys = [key for key in columns if key in present] or present
    # A column that says nothing in any row is noise.
    keys = [key for key in keys if any(row.get(key) for row in rows)] or keys
    cells = [{_heading(key): printable(_cell(key, row.get(key))) for key in keys} for row in rows]
    if any(isinstance(row.get(key), str) and len(row[key]) > _PROSE_LENGTH for row in rows for key in keys):
        console.print(Text("\n\n").join(_paragraph(row, console.width) for row in cells), soft_wrap=True)
    else:
        numeric = {_heading(key) for key in keys if all(type(row.get(key)) in (int, float, type(None)) for row in rows)}
        console.print(Text("\n").join(_table(cells, numeric, console.width)), soft_wrap=True)


def wrap(text: str, width: int) -> list[str]:
    """Lines that break between words only. Unlike `textwrap`, it knows that some characters are wide."""
    lines = []
    for part in text.expandtabs(4).splitlines():
        lines.append("")
        for word in re.findall(r"\s*\S+", part.rstrip()):
            if lines[-1] and cell_len(lines[-1] + word) > width:
                lines.append(word.lstrip())
            else:
                lines[-1] += word
    return lines


def _column_widths(cells: list[Cells], numeric: set[str], room: int) -> dict[str, int]:
    """The columns that stand side by side. Those that name a row get room first, then numbers, then short text."""
    wanted, widths = {}, {}
    for heading in cells[0]:
        texts = [heading, *(row[heading] for row in cells)]
        wanted[heading] = max(map(cell_len, texts))
        longest_word = max(cell_len(word) for text in texts for word in text.split())
        readable = _NARROWEST_FOR_SENTENCES if any(map(_SENTENCE.search, texts)) else 0
        widths[heading] = max(longest_word, min(readable, wanted[heading]))
    # Where the first column repeats itself, as `kind` does, the second says which row this is.
    naming = 1 if len({next(iter(row.values())) for row in cells}) == len(cells) else 2
    headings = list(widths)
    others = sorted(headings[naming:], key=lambda heading: (heading not in numeric, wanted[heading]))
    spare = room - widths[headings[0]]
    for heading in headings[1:naming] + others:
        if _GAP + widths[heading] <= spare:
            spare -= _GAP + widths[heading]
        else:
            del widths[heading]
    while spare > 0 and (short := [heading for heading in widths if widths[heading] < wanted[heading]]):
        widths[min(short, key=widths.__getitem__)] += 1
        spare -= 1
    return widths


def _table(cells: list[Cells], numeric: set[str], room: int) -> Iterator[Text]:
    widths = _column_widths(cells, numeric, room)

    def side_by_side(row: Cells, first_style: str, style: str) -> Iterator[Text]:
        for parts in zip_longest(*(wrap(row[heading], width) for heading, width in widths.items()), fillvalue=""):
            line = Text()
            for index, (part, (heading, width)) in enumerate(zip(parts, widths.items(), strict=True)):
                fill = " " * (width - cell_len(part))
                line.append(fill + part if heading in numeric else part + fill, style if index else first_style)
                line.append(" " * _GAP)
            line.rstrip()
            yield line

    yield from side_by_side({heading: heading for heading in widths}, "dim", "dim")
    yield Text("─" * min(room, sum(widths.values()) + _GAP * (len(widths) - 1)))
    for row in cells:
        yield from side_by_side(row, "bold", "")
        title = next(iter(row.values()))
        left_over = {key: text for key, text in row.items() if key not in widths and text not in ("", title)}
        yield from _below_a_row(left_over, room)


def _paragraph(row: Cells, width: int) -> Text:
    """A line or more for each field."""
    margin = max(map(len, row)) + _GAP
    return Text("\n").join(
        Text.assemble((("" if number else heading).ljust(margin), "dim"), (line, "" if index else "bold"))
        for index, (heading, text) in enumerate(row.items())
        for number, line in enumerate(wrap(text, width - margin))
    )


def _below_a_row(fields: Cells, width: int) -> Iterator[Text]:
    """As many labelled fields to a line as fit."""
    line = Text()
    for heading, text in fields.items():
        if line and line.cell_len + cell_len(f"  {heading}: {text}") > width:
            yield line
            line = Text()
        margin = len(heading) + 2 * _GAP
        first, *rest = wrap(text, width - margin) or [""]
        line = Text.assemble(line, (f"  {heading}: ", "dim"), first)
        for more in rest:
            yield line
            line = Text(" " * margin + more)
    if line:
        yield line


def _heading(key: str) -> str:
    return key.replace("_", " ")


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
