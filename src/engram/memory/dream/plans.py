"""The decision in a plan that the person approved: what is to be done, and why."""

import re

from engram.memory.dream.findings import Candidate
from engram.memory.dream.prose import paragraphs, tidy
from engram.memory.dream.wording import pattern

_IMPORTANCE = 0.7
_APPROVAL = pattern(
    r"^\W*(?:please )?(?:implement|execute|carry out|go ahead with) (?:the|this)(?: following| approved)? plan\b"
)
_TITLE = pattern(r"(?m)^# +(?:(?:plan|fix|proposal|design): +)?(.{10,160})$")
_SECTION = re.compile(r"(?m)^#{2,3} +(.+)$")
_WHY = pattern(r"^(?:context|problem|background|motivation|why|rationale|root cause)\b")
_WHAT = pattern(r"^(?:summary|goal|approach|fix|solution|change|plan|decision|design)$")
# Upkeep decides nothing.
_CHORE = pattern(
    r"""^review\b|\btests?\b|\b(?:docs|documentation|readme|typos?|lint errors|(?:warning )?messages?|issues)\b(?! )
    |\btests?\b|\.md\b"""
)
_PLACE = re.compile(r" \(`?[\w./-]+:\d+(?:-\d+)?`?\)| \(lines? [\d, -]+\)")
_LONGEST_REASON = 330


def is_plan(prompt: str) -> bool:
    return bool(_APPROVAL.match(prompt))


def decisions_in_plan(plan: str) -> list[Candidate]:
    title = _TITLE.search(plan)
    if not title or _CHORE.search(title[1]):
        return []
    pieces = _SECTION.split(plan)
    sections = list(zip(pieces[1::2], pieces[2::2], strict=True))
    why = next((found for heading, body in sections if _WHY.match(heading) and (found := _opening(body))), [])
    what = next((found for heading, body in sections if _WHAT.match(heading) and (found := _opening(body))), [])
    if not why and not what:
        return []
    told = " ".join(tidy(_PLACE.sub("", sentence)) for sentence in why or what)
    text = f"{tidy(title[1])} {'Before: ' if why else ''}{told}"
    return [Candidate("decision", text, title[1].strip(), _IMPORTANCE)]


def _opening(body: str) -> list[str]:
    """The first whole sentences of a section."""
    kept: list[str] = []
    for sentence in next(iter(paragraphs(body)), []):
        if (
            sentence.endswith(":")
            or sentence.startswith("**File")
            or sum(map(len, [*kept, sentence])) > _LONGEST_REASON
        ):
            break
        kept.append(sentence)
    return kept
