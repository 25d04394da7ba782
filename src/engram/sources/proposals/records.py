"""What all kinds of proposal share: the record, the statuses, the passage to quote, and how a text refers to one."""

import difflib
import re
from collections.abc import Container
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, pairwise, tee
from typing import NamedTuple

from engram.core.errors import Problem
from engram.text.markdown import Section, sections, split_front_matter

KEP, ADR, RFC = "kep", "adr", "rfc"
UNKNOWN = "unknown"

OPEN = ("provisional", "implementable", "proposed", "draft", "pending", "review", "last call")
AGREED = (
    "implementable", "implemented", "accepted", "approved", "adopted", "decided", "partly superseded",
    "final", "active", "living", "deployed",
)  # fmt: skip
SUPERSEDED = ("replaced", "superseded")
DROPPED = (
    "withdrawn",
    "rejected",
    "deferred",
    "removed",
    "deprecated",
    "declined",
    "abandoned",
    "obsolete",
    "stagnant",
)
USUAL = (*OPEN, *AGREED, *SUPERSEDED, *DROPPED)

_MENTION = re.compile(
    r"(?i)\b([a-z]{2,6})[-_ :#]{0,3}(\d{1,7})\b|\b(kep)s/(?:[a-z][\w-]*/){0,2}(\d{1,7})-"
    r"|\b(enhancements)(?:/issues/|#)(\d{1,7})\b"
)

_NOT_PROSE = re.compile(r"[|!<>]|\.\. |[-*+] \[|\[[^\]]*\]:|(?i:\W*(?:tbd|tbc|todo|n/a)\b)")
_SHORTEST_PASSAGE, _LONGEST_PASSAGE = 25, 700


class Author(NamedTuple):
    name: str
    address: str
    login: str


@dataclass
class WrittenProposal:
    kind: str
    number: int | None
    title: str
    status: str
    stage: str = ""
    milestone: str = ""
    team: str = ""
    participating: list[str] = field(default_factory=list)
    authors: list[str] = field(default_factory=list)
    # Authors who are given by name, not only by handle.
    writers: list[Author] = field(default_factory=list)
    approvers: list[str] = field(default_factory=list)
    gates: list[str] = field(default_factory=list)
    # As written: a path, a link or a number.
    replaces: list[str] = field(default_factory=list)
    replaced_by: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


@lru_cache(maxsize=1024)
def status_of(text: str) -> str:
    """The standard word for a status, which may be misspelt, qualified, or still a template's list of choices."""
    words = re.findall(r"[a-z]+", text.lower())
    if not words or "|" in text:
        return UNKNOWN
    if {"partly", "partially", "part"} & set(words[:4]) and re.search(r"(?i)super[sc]eded", text):
        return "partly superseded"
    if words in (["not", "accepted"], ["not", "approved"], ["not", "adopted"]):
        return "rejected"
    known = difflib.get_close_matches(words[0][:30], USUAL, 1, 0.85)
    # "Unaccepted" is spelled much like its opposite.
    if known and known[0][0] == words[0][0]:
        return str(known[0])
    return " ".join(words) if len(words) <= 3 else UNKNOWN


def mentioned_numbers(text: str, kinds: Container[str]) -> set[tuple[str, int]]:
    """The kind and number of each proposal of these kinds that a text mentions."""
    pairs = ([group.lower() for group in found if group] for found in _MENTION.findall(text))
    named = ((KEP if kind == "enhancements" else kind, int(number)) for kind, number in pairs)
    return {each for each in named if each[0] in kinds}


def as_markdown(path: str, text: str) -> str:
    """With the headings of AsciiDoc, MediaWiki or reST written as Markdown's. The rest is left as it is."""
    if path.lower().endswith((".adoc", ".asciidoc", ".mediawiki")):
        return re.sub(r"(?m)^(={1,6}) *([^=\s].*?)[ =]*$", lambda found: f"{'#' * len(found[1])} {found[2]}\n", text)
    if path.lower().endswith((".rst", ".txt")):
        return re.sub(r"(?m)^(?:[=~^*#-]{3,}\n *)?(\w.*)\n[=~^*#'-]{3,} *$", r"## \1\n", text)
    return text


def opening_passage(text: str, headings: tuple[str, ...]) -> str:
    """Word for word, the first prose under the first of these headings that has any."""
    # Sections are parsed on demand, since the first heading is nearly always near the top.
    passes = tee(sections(split_front_matter(text)[1]), len(headings))
    for wanted, parts in zip(headings, passes, strict=True):
        for part, following in pairwise(chain(parts, [Section("", "")])):
            if part.name == wanted:
                # A heading may be followed at once by a lower one.
                body = part.text.strip() or following.text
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
