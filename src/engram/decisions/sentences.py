"""Finds the sentences that someone wrote in their own words, and where in the text each stands."""

import re
from typing import NamedTuple

# Only this much of a post or commit message is read.
LONGEST_TEXT = 20_000

_NOT_PROSE = re.compile(
    r"(?ms)<!--.*?(?:-->|\Z)|<(details|pre|table|blockquote)\b.*?(?:</\1>|\Z)|^[ \t]*(```|~~~).*?(?:^[ \t]*\2|\Z)"
    r"|^ACKs for .*"
)
_SKIPPED_LINE = re.compile(
    r"\s*(?:[>|$]|/[a-z][\w-]*(?:\s|$)|[-*] \[[ xX]?\]|[-=_*~]{3,}\s*$|!\[|<\w|\[[\w^]+\]:|[0-9a-f]{7,40} "
    r"|@@ |https?://\S+\s*$"
    r"|[A-Z][a-zA-Z]*(?:-[A-Za-z]+)+: |(?i:fix(?:es|ed)?|close[sd]?|resolves?|updates?|for|refs?"
    r"|see):? \S*(?:#|/)\d+\W*$)"
)
_HEADING = re.compile(r"\s*(?:#{1,6} +(.*)|\*\*([^*]+)\*\*:?\s*$|(Pull request description):)")
_BULLET = re.compile(r"\s*(?:[-*+•]|\d{1,2}[.)])\s+")
_CODE_SPAN = re.compile(r"`[^`\n]{1,200}`")
_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\betc)(?<!\bcf)(?<!\beg)(?<!\bie)(?<!\.\.)[.!?]+[)\"']?(?=\s)")
_LINK = re.compile(r"\[([^\]\n]{1,200})\]\([^)\s]{1,500}\)")
_THREAD_URL = re.compile(r"https?://\S{1,100}?/(?:pull|issues)/(\d+)(?:[/#][\w/#-]*)?")
_LOOKS_LIKE_CODE = re.compile(r"[{};]\s*$|:=|==|->|=>|\(\)\s*\{|\t.*\t|\S {3,}\S|^\s*(?://|#|\+|\d\d:\d\d)")
# A line that a writer broke by hand is at least this long.
_WRAPPED = 45


class Sentence(NamedTuple):
    start: int
    end: int
    # On one line, with links reduced to their words.
    text: str
    # Those of one paragraph or list item share it.
    paragraph: int
    # The heading above it, in lower case.
    heading: str
    listed: bool


def sentences(text: str) -> list[Sentence]:
    """Without quoted replies, code, logs, tables, checklists, hidden comments, headings, trailers and bot commands."""
    text = text[:LONGEST_TEXT]
    if "<" in text or "```" in text or "~~~" in text or "ACKs for" in text:
        text = _NOT_PROSE.sub(lambda found: "\n" * len(found[0]), text)
    found = []
    for number, (start, end, heading, listed) in enumerate(_paragraphs(text)):
        paragraph = text[start:end]
        masked = _CODE_SPAN.sub(lambda code: "x" * len(code[0]), paragraph) if "`" in paragraph else paragraph
        position = 0
        for stop in (*(each.end() for each in _END.finditer(masked)), len(paragraph)):
            piece = paragraph[position:stop]
            if words := piece.strip():
                begin = start + position + len(piece) - len(piece.lstrip())
                found.append(Sentence(begin, begin + len(words), tidy(words), number, heading, listed))
            position = stop
    return found


def tidy(text: str) -> str:
    if "](" in text:
        text = _LINK.sub(r"\1", text)
    if "://" in text:
        text = _THREAD_URL.sub(r"#\1", text)
    return " ".join(text.replace("**", "").replace("’", "'").split())


def _paragraphs(text: str) -> list[tuple[int, int, str, bool]]:
    found: list[tuple[int, int, str, bool]] = []
    heading, position, is_open, quoting = "", 0, False, False
    # A merge commit indents the description that it copies.
    for line in text.split("\n"):
        start, position = position, position + len(line) + 1
        words = line.strip()
        # Markdown carries a quotation on to the next blank line.
        quoting = bool(words) and (quoting or words[0] == ">")
        if not words or quoting or _SKIPPED_LINE.match(line):
            is_open = False
        elif titled := _HEADING.match(line):
            heading, is_open = (titled[1] or titled[2] or titled[3] or "").lower(), False
        elif bullet := _BULLET.match(line):
            found.append((start + bullet.end(), start + len(line), heading, True))
            is_open = len(words) >= _WRAPPED
        elif (line.startswith(("    ", "\t")) and not is_open) or _LOOKS_LIKE_CODE.search(_CODE_SPAN.sub("x", words)):
            # What was wrapped around code is not whole without it.
            if is_open and not text[found[-1][0] : found[-1][1]].rstrip().endswith((".", ":")):
                found.pop()
            is_open = False
        else:
            goes_on = is_open or (words[0].islower() and bool(found) and found[-1][1] == start - 1)
            if goes_on:
                found[-1] = (found[-1][0], start + len(line), *found[-1][2:])
            else:
                found.append((start, start + len(line), heading, False))
            is_open = _WRAPPED <= len(words) <= 2 * _WRAPPED + 10
    return found
