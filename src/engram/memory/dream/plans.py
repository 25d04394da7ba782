"""The decision in a plan that the person approved: what is to be done, and why."""

import re

from engram.memory.dream.findings import Candidate
from engram.memory.dream.prose import paragraphs, tidy, without_places
from engram.memory.dream.wording import is_passing, leans_on_context, pattern

_DECISION, _FACT = 0.7, 0.5
_APPROVAL = pattern(
    r"^\W*(?:please )?(?:implement|execute|carry out|go ahead with) (?:the|this)(?: following| approved)? plan\b"
)
_TITLE = pattern(r"(?m)^# +(?:(?:plan|fix|proposal|design): +)?(.{10,160})$")
_SECTION = re.compile(r"(?m)^#{2,3} +(.+)$")
_WHY = pattern(r"^(?:context|problem|background|motivation|why|rationale)\b")
_WHAT = pattern(r"^(?:summary|goal|approach|fix|solution|change|plan|decision|design)$")
_LEARNT = pattern(r"^(?:root cause|(?:key |design )decisions?|constraints?)$")
_RESOLVE = pattern(r"^(?:\*\*the fix:\*\* |(?=we(?:'re| are|'ll| will) (?:replac|mov|us|switch))|the user wants to )")
# Upkeep decides nothing.
_CHORE = pattern(r"^review\b|\btests?\b|\.md\b|\b(?:docs|documentation|readme|typos?|lint errors|messages?|issues)$")
# A title that names a symptom or a subject needs the plan's own words for what is to be done.
_NO_ORDER = pattern(r"\b(?:not|fails?|broken)\b|\bplan$|^fix\b")
_GENRE = pattern(r"(?: implementation| plan)+$")
_CHOICE = pattern(r"^(?:use|replace|move|switch|migrate|adopt) .* (?:in|for|with|to) ")
_UNSURE = pattern(r"\b(?:actually|wait|might|maybe)\b")
_REASONED = pattern(r"^.{30,}\b(?:because|since|so that|to avoid|to prevent) ")
# What the plan relies on. What the code lacks is left out, as the plan is about to change that.
_RELIED_ON = pattern(r"^(?!.*(?:n't|\bnot|\bno|\bmissing)\b).{30,}, so (?!(?:it|that|they)\b)")
_LACK = pattern(r"^(?:the|our|there|currently)\b.*\b(?:is missing|are missing|lacks?|doesn't|does not|is no)\b")
_CHECKS = pattern(r"\b(?:verif|test)")
_MOST_POINTS = 2
_LONGEST_PART = 260


def is_plan(prompt: str) -> bool:
    return bool(_APPROVAL.match(prompt))


def memories_in_plan(plan: str) -> list[Candidate]:
    pieces = _SECTION.split(plan)
    sections = list(zip(pieces[1::2], pieces[2::2], strict=True))
    learnt = [
        Candidate("fact" if "cause" in heading.lower() else "decision", tidy(without_places(first)), first, _FACT)
        for heading, body in sections
        if _LEARNT.match(heading)
        for first in _opening(body)[:1]
        if not leans_on_context(first) and not is_passing(first)
    ]
    title = _TITLE.search(plan)
    decided = _decision(plan, title[1].strip(), sections) if title and not _CHORE.search(title[1]) else []
    return decided + learnt + _reasoned(sections)


def _reasoned(sections: list[tuple[str, str]]) -> list[Candidate]:
    """The points of design that come with their reason, and the facts that come with their consequence."""
    points = [
        Candidate("decision" if _REASONED.search(sentence) else "fact", text, sentence, _FACT)
        for heading, body in sections
        if not _WHY.match(heading) and not _CHECKS.search(heading)
        for paragraph in paragraphs(body)
        for sentence in paragraph
        if _REASONED.search(sentence) or _RELIED_ON.search(sentence)
        if "`" in sentence and not sentence.endswith((":", "?")) and not _UNSURE.search(sentence)
        if not is_passing(text := tidy(without_places(sentence))) and not leans_on_context(text)
    ]
    return points[:_MOST_POINTS]


def _decision(plan: str, title: str, sections: list[tuple[str, str]]) -> list[Candidate]:
    why = next((found for heading, body in sections if _WHY.match(heading) and (found := _opening(body))), [])
    what = next((found for heading, body in sections if _WHAT.match(heading) and (found := _opening(body))), [])
    what = what[:1] or [
        sentence[resolved.end() :]
        for heading, body in sections
        if _WHY.match(heading)
        for paragraph in paragraphs(body)
        for sentence in paragraph
        if (resolved := _RESOLVE.match(sentence))
    ]
    why = [sentence for sentence in why if not _RESOLVE.match(sentence)]
    # A summary that states the fault would read as if the fault were still there.
    if what and _LACK.match(what[0]):
        why, what = why or what, []
    if not what and not _CHOICE.match(title) and (not why or _NO_ORDER.search(title)):
        return []
    told = [tidy(without_places(each)) for each in (_GENRE.sub("", title), *what[:1])]
    told += ["Before:", *(tidy(without_places(each)) for each in why)] if why else []
    return [Candidate("decision", " ".join(told), _passage(plan, what[:1] or why or [title]), _DECISION)]


def _passage(plan: str, sentences: list[str]) -> str:
    """The sentences as the plan has them, or the first where they do not stand together."""
    together = re.search(r"\s+".join(map(re.escape, sentences)), plan)
    return together[0] if together else sentences[0]


def _opening(body: str) -> list[str]:
    """The first whole sentences of a section."""
    kept: list[str] = []
    for sentence in next((each for each in paragraphs(body) if not each[0].startswith("**File")), []):
        if sentence.endswith(":") or sum(map(len, [*kept, sentence])) > _LONGEST_PART:
            break
        kept.append(sentence)
    return kept
