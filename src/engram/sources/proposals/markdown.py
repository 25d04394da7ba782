"""Finds the parts of a proposal's Markdown text."""

import re
from typing import NamedTuple

MOST_CHARACTERS = 2_000_000

_HIDDEN = re.compile(r"(?ms)<!--.*?(?:-->|\Z)|^ {0,3}(```|~~~).*?(?:^ {0,3}\1|\Z)")
_HEADING = re.compile(r"(?m)^(?:#{1,6}[ \t]+(\S.*)|([^\s#>*|-].*)\n(?:={3,}|-{3,})[ \t]*)$")
_FRONT_MATTER = re.compile(r"(?s)\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)")
_NOT_PROSE = re.compile(r"[|!<>]|[-*+] \[|\[[^\]]*\]:|(?i:\W*(?:tbd|tbc|todo|n/a)\b)")
_SHORTEST_PASSAGE, _LONGEST_PASSAGE = 25, 700


class Section(NamedTuple):
    heading: str
    text: str

    @property
    def name(self) -> str:
        """The heading in lower case, without a number or a symbol before it."""
        return re.sub(r"^[\W\d]+", "", self.heading).lower()


def split_front_matter(text: str) -> tuple[str, str]:
    found = _FRONT_MATTER.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


def sections(text: str) -> list[Section]:
    """The text under each heading, after that before the first. Comments and code blocks part paragraphs."""
    shown = _HIDDEN.sub("\n\n", text[:MOST_CHARACTERS])
    headings = list(_HEADING.finditer(shown))
    starts = [found.start() for found in headings] + [len(shown)]
    return [Section("", shown[: starts[0]])] + [
        Section((found[1] or found[2]).strip(" \t#*:"), shown[found.end() : end])
        for found, end in zip(headings, starts[1:], strict=True)
    ]


def opening_passage(text: str, headings: tuple[str, ...]) -> str:
    """Word for word, the first prose under the first of these headings that has any."""
    parts = sections(split_front_matter(text)[1])
    for wanted in headings:
        for index in (index for index, part in enumerate(parts) if part.name == wanted):
            # A heading may be followed at once by a lower one.
            body = parts[index].text.strip() or "".join(part.text for part in parts[index + 1 : index + 2])
            if passage := _first_prose(body, text) or (_terse(body) if wanted.startswith("decision") else ""):
                return passage
    return ""


def _first_prose(body: str, source: str) -> str:
    paragraphs = [each.strip() for each in re.split(r"\n[ \t]*\n", body) if each.strip()]
    for paragraph, following in zip(paragraphs, [*paragraphs[1:], ""], strict=False):
        if paragraph.endswith(":") and following and f"{paragraph}\n\n{following}" in source:
            paragraph = f"{paragraph}\n\n{following}"
        if len(paragraph) >= _SHORTEST_PASSAGE and not _NOT_PROSE.match(paragraph):
            return _whole_sentences(paragraph)
    return ""


def _terse(body: str) -> str:
    """A decision may be as short as "Use Bazel.", and is still a better quote than its context."""
    is_one_phrase = re.fullmatch(r".+ .*[^:\n]", body) and len(body) < _SHORTEST_PASSAGE
    return body if is_one_phrase and not _NOT_PROSE.match(body) else ""


def _whole_sentences(paragraph: str) -> str:
    if len(paragraph) <= _LONGEST_PASSAGE:
        return paragraph
    head = paragraph[:_LONGEST_PASSAGE]
    ends = [found.end() for found in re.finditer(r"(?<!e\.g)(?<!i\.e)[.!?](?=\s)|(?=\n[ \t]*[-*] )", head)]
    return head[: ends[-1]] if ends and ends[-1] >= _SHORTEST_PASSAGE else head.rsplit(None, 1)[0]
