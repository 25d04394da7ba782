"""Finds the decisions that were made in review: those an author stood by, and proposals that the author took up."""

import re
from collections.abc import Iterator

from engram.decisions import phrasing
from engram.decisions.discussions import Discussion, Finding, Passage
from engram.decisions.sentences import Sentence, sentences
from engram.decisions.statements import is_readable, leans_back, quoted, statement_of, without_chatter

_PROPOSES = re.compile(
    r"(?:i think |imo,? |i believe )?(?:let's|lets|we should|i(?:'d| would) (?:prefer|rather|suggest)(?: to)?"
    r"|i (?:prefer|suggest)(?: to)?|please|it's better to|it would be better to) (?:just "
    r"|also )?(?P<firm>not |never |always )?(?P<verb>\w+)"
)
_HAS_DONE = re.compile(r"(?:i|we)(?:'ve| have)? (?:just |also |now )?(?P<verb>\w+)|(?P<bare>\w+ed|kept|made|left) ")
_WORTH_READING = re.compile(r"because|since|instead|rather|decided|chose|opted|went |settled|agreed|ly |avoid|so that")


def in_remarks(discussion: Discussion) -> Iterator[Finding]:
    remarks = [each for each in discussion.passages if each.kind not in ("body", "commit")]
    for index, passage in enumerate(remarks):
        if not (passage.by_author or passage.exchange) or not _WORTH_READING.search(passage.text):
            continue
        replies = [each for each in remarks[index + 1 :] if passage.exchange and each.exchange == passage.exchange]
        if passage.by_author and not _was_contested(replies):
            found = [each for sentence in _candidates(passage) if (each := _stood_by(passage, sentence))]
        elif not passage.by_author and _was_taken_up(replies):
            found = [each for sentence in _candidates(passage) if (each := _proposed(passage, sentence))]
        else:
            continue
        yield from sorted(found, key=lambda each: -each.confidence)[:1]


def _candidates(passage: Passage) -> Iterator[Sentence]:
    for sentence in sentences(passage.text):
        text = sentence.text.lower()
        stands_alone = is_readable(sentence.text) and not leans_back(without_chatter(text))
        if stands_alone and not phrasing.DOUBT.search(text) and not phrasing.CHORE.search(text):
            yield sentence


def _stood_by(passage: Passage, sentence: Sentence) -> Finding | None:
    text = without_chatter(sentence.text.lower())
    reason, contrast = bool(phrasing.REASON.search(text)), bool(phrasing.CONTRAST.search(text))
    done = _HAS_DONE.match(text)
    verb = (done["verb"] or done["bare"]) if done else ""
    if phrasing.SETTLED.search(text) and (reason or contrast):
        confidence = 0.85
    elif reason and verb in phrasing.CHOOSING and verb not in phrasing.IMPERATIVE:
        confidence = 0.7
    else:
        return None
    return Finding.of(passage, statement_of(sentence.text), quoted(passage, [sentence]), confidence)


def _proposed(passage: Passage, sentence: Sentence) -> Finding | None:
    text = without_chatter(sentence.text.lower())
    proposal = _PROPOSES.match(text)
    if (
        not proposal
        or not (proposal["firm"] or proposal["verb"] in phrasing.CHOOSING)
        or not phrasing.REASON.search(text)
    ):
        return None
    confidence = 0.75 if passage.by_approver else 0.68
    return Finding.of(passage, statement_of(sentence.text), quoted(passage, [sentence]), confidence)


def _own_words(passage: Passage) -> str:
    return " ".join(each.text for each in sentences(passage.text)).lower()


def _was_taken_up(replies: list[Passage]) -> bool:
    answers = [_own_words(each) for each in replies if each.by_author]
    return (
        len(replies) <= 2
        and any(map(phrasing.TAKEN_UP.match, answers))
        and not any(map(phrasing.OBJECTION.search, answers))
    )


def _was_contested(replies: list[Passage]) -> bool:
    """Whether a reviewer argued on, so that the author may have given way."""
    return any(not each.by_author and phrasing.OBJECTION.search(_own_words(each)) for each in replies) or any(
        each.by_author and phrasing.TAKEN_UP.match(_own_words(each)) for each in replies
    )
