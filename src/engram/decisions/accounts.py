"""Finds decisions in an author's own account of a change: a pull request's description, or a commit message."""

import re
from collections.abc import Iterator

from engram.decisions import phrasing
from engram.decisions.discussions import Finding, Passage
from engram.decisions.sentences import Sentence, sentences
from engram.decisions.statements import can_be_quoted, is_readable, leans_back, quoted, statement_of
from engram.decisions.supersession import altered_by
from engram.decisions.topics import overlap
from engram.decisions.weighing import ENOUGH, Signs, act_in, chooses, signs_of, with_benefit

_OTHER_SECTIONS = re.compile(r"test|checklist|reproduc|screenshot|type of|todo|future|alternativ|which issue")
_FOR_USERS = re.compile(r"user-facing|release note|breaking")
_ASIDE = re.compile(
    r"(?:also|and|but|or|however|furthermore|additionally|besides|while|along|now|note|see|then|so|for context|\()\b"
)
_PURPOSE = re.compile(
    r"(?:in order |mainly |mostly )?to (?!do\b|the\b|an?\b|be clear|test\b|reproduce|fix \S+$|address|verify"
    r"|run\b|use\b|see\b|get\b|add\b|list\b|support|provide|implement)\w+ |because |so that "
)
_REFERS_TO_THE_TITLE = re.compile(r"(?:it|its|they|these|this|those|we|there)\b")
_ABOUT_THE_CHANGE = re.compile(
    r"\b(?:this (?:pr|cl|commit|patch|change|fixes|closes|is (?:a )?part)|(?:requested|suggested|noticed"
    r"|found|reported) "
    r"(?:by|in|here)|no functional|release note|see #|i )\b|^(?:part of|related|relates|depends|based on|fix|resolve)"
)
_ENABLES = re.compile(r"(?:\w+ ){1,3}(?:allow|enable|let)")
# What may and may not be done is a rule of the project, once reviewers have argued over it.
_PERMITS = re.compile(r"(?:allow|permit|prevent|force|disable|drop)(?: \S+){4}")
# Told to users, one thing in place of another is a choice about the product.
_SWAPS = re.compile(
    r"replace\w* .* (?:with|by) |rename\w* .* to |(?:change|switch)\w* .*\bfrom .* to |(?:use|introduce) .* instead of "
)
_STATES = re.compile(r"\b(?:is|are|was|were|has|have|can|cannot|does|will|would)\b|n't\b|'s\b")
_SENTENCES_OF_GROUNDS = 3
_LONGEST_QUOTE = 500
# A sentence with this share of the title's words says the same again.
_RESTATED = 0.7
# Below this share, it is a second decision.
_ANOTHER = 0.3


def in_account(passage: Passage, *, debated: bool, is_a_step: bool) -> Iterator[Finding]:
    """Its best decision, and any on other matters. A step is one of a change's several commits."""
    subject, _, body = passage.text.partition("\n")
    title = phrasing.without_number(subject).rstrip(".")
    act = act_in(phrasing.bare_title(title).lower())
    # A subject that runs on into the next line is only half a sentence.
    if act and (body[:1].islower() or (not body and act["verb"] in phrasing.TENDING)):
        act = None
    worth_reading = passage.kind == "body" or phrasing.has_hint(body)
    if not (act or worth_reading):
        return
    everything = sentences(passage.text, len(subject)) if body else []
    said = [each for each in everything if not (each.heading and _OTHER_SECTIONS.search(each.heading))]
    found = list(_from_title(passage, title, act, said, debated and not is_a_step, is_a_step)) if act else []
    # Few texts get this far, so the title is checked last.
    found = found if found and _is_a_firm_title(title) else []
    found += _from_sentences(passage, title, said) if worth_reading else ()
    if found and not phrasing.CHORE.search(title.lower()):
        best = max(found, key=lambda each: each.confidence)
        yield best._replace(refers=altered_by([title, *(each.text for each in everything)]))
        yield from (each for each in found if each is not best and overlap(each.statement, best.statement) < _ANOTHER)


def _is_a_firm_title(title: str) -> bool:
    if title.endswith("…") or title.count("(") != title.count(")") or phrasing.DOUBT.search(title.lower()):
        return False
    return not leans_back(phrasing.bare_title(title), within=2)


def _from_title(
    passage: Passage, title: str, act: re.Match[str], said: list[Sentence], debated: bool, is_a_step: bool
) -> Iterator[Finding]:
    """A title that chooses, with the ground that it or the text below it gives."""
    words = phrasing.bare_title(title)
    signs = signs_of(words, act, is_title=True)._replace(debated=debated)
    if words != title:
        signs = signs._replace(minor=bool(phrasing.MINOR.search(title.lower())))
    if debated and _PERMITS.match(words.lower()):
        signs = signs._replace(strength=ENOUGH)
    ground = (
        None
        if signs.reason or not signs._replace(reason=True).confidence
        else _ground_of(words, said, chosen=chooses(act) and (debated or not signs.minor), removes=chooses(act))
    )
    if ground and (confidence := signs._replace(reason=True).confidence):
        # A pull request's title and description are two texts, and a quote comes from one.
        whole = passage.kind == "commit" and ground.end <= _LONGEST_QUOTE and ground.paragraph == 0
        quote = passage.text[0 if whole and not ground.heading else ground.start : ground.end]
        yield Finding.of(passage, statement_of(f"{title}.", ground.text), quote, confidence)
    elif signs.confidence and (not is_a_step or signs.reason or signs.strength > 1):
        yield Finding.of(passage, statement_of(title), title, signs.confidence)


def _ground_of(title: str, said: list[Sentence], *, chosen: bool, removes: bool) -> Sentence | None:
    """The sentence near the top that says why, where nothing else has become the subject.

    Under a title that plainly chooses, any account of how things stand is the reason, though no word marks it.
    """
    fresh = [each for each in said if phrasing.bare_title(each.text).rstrip(".") != title]
    for position, sentence in enumerate(fresh[:_SENTENCES_OF_GROUNDS]):
        text = sentence.text.lower()
        if _ASIDE.match(text) or sentence.listed:
            return None
        if not is_readable(sentence.text) or phrasing.DOUBT.search(text) or phrasing.CHORE.search(text):
            continue
        if overlap(sentence.text, title, whole=True) >= _RESTATED or act_in(phrasing.bare_title(text)):
            continue
        shared = overlap(title, sentence.text)
        opens = all(overlap(title, each.text) >= _RESTATED for each in fresh[:position])
        if opens and (_PURPOSE.match(text) or text.startswith("otherwise")):
            return sentence
        # What a new feature allows is what it is, and not why it is so.
        if phrasing.BENEFIT.match(text) and not text.startswith("otherwise") and (chosen or not _ENABLES.match(text)):
            return sentence
        related = shared > 0 or (opens and _REFERS_TO_THE_TITLE.match(text))
        if not related or _ABOUT_THE_CHANGE.search(phrasing.bare_title(text)):
            continue
        if chosen and phrasing.REASON.search(text) and not text.startswith(("if ", "when ")):
            return sentence
        argues = text.startswith("since ") or (chosen and phrasing.ARGUMENT.search(text))
        argues = argues or (removes and phrasing.DRAWBACK.search(text))
        if argues or (opens and chosen and _STATES.search(text)):
            return sentence
    return None


def _from_sentences(passage: Passage, title: str, said: list[Sentence]) -> Iterator[Finding]:
    minor = bool(phrasing.MINOR.search(title.lower()))
    notes = [each for each in said if _FOR_USERS.search(each.heading)]
    breaks = any(phrasing.BREAKING.search(each.text) for each in notes[1:])
    for index, sentence in enumerate(said):
        signs = _signs_in(sentence, breaks=breaks and sentence is notes[0])
        if not signs:
            continue
        signs = signs._replace(minor=signs.minor or minor or (sentence.listed and passage.kind == "commit"))
        span, signs = with_benefit(said[index : index + 2], signs)
        if not signs.confidence:
            continue
        parts = [each.text for each in span]
        if leans_back(sentence.text):
            earlier = said[index - 1] if index else None
            if earlier and earlier.paragraph == sentence.paragraph and is_readable(earlier.text):
                span, parts = [earlier, *span], [earlier.text, *parts]
            elif earlier:
                continue
            if leans_back(parts[0]) and title.startswith("Merge "):
                continue
            if leans_back(parts[0]):
                parts.insert(0, f"{title}.")
        yield Finding.of(passage, statement_of(*parts), quoted(passage, span), signs.confidence - 0.01 * min(index, 4))


def _signs_in(sentence: Sentence, *, breaks: bool) -> Signs | None:
    words = phrasing.bare_title(sentence.text)
    text = words.lower()
    act = strength = None
    for_users = _FOR_USERS.search(sentence.heading)
    if for_users and not text.startswith(("fix", "provide", "improve")) and (breaks or _SWAPS.match(text)):
        strength = ENOUGH
    elif phrasing.SETTLED.search(text) or (act := act_in(text)):
        pass
    elif for_users and phrasing.ANNOUNCEMENT.match(text):
        strength = ENOUGH
    elif phrasing.REQUIREMENT.match(text) and not leans_back(text):
        strength = 1
    else:
        return None
    if not can_be_quoted(sentence.text):
        return None
    signs = signs_of(words, act)
    return signs._replace(strength=strength) if strength else signs
