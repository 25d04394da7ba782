"""Finds decisions without a model, from what was said, who said it, and what the reply was.

Every text here belongs to a change that landed, so what its author says it does was accepted. What anyone else
proposes counts only once the author takes it up.
"""

import re
from collections.abc import Iterator

from engram.decisions import phrasing
from engram.decisions.discussions import Discussion, Finding, Passage
from engram.decisions.remarks import in_remarks
from engram.decisions.reverts import find_revert
from engram.decisions.sentences import Sentence, sentences
from engram.decisions.statements import is_readable, leans_back, quoted, statement_of
from engram.decisions.supersession import altered_by

# Raise it when the same text would be read differently, so that it is at the next build.
VERSION = 1

_LEAD_IN = (
    r"(?:(?:so|instead|therefore|thus|hence|also|now|additionally|finally"
    r"|for now|as a result|to \w+ (?:this|that)),? )*"
)
_SPEAKER = (
    r"(?P<speaker>(?:this|the) (?:pr|commit|change|patch|cl|pull request|mr) (?:will )?"
    r"|(?:(?:in|with) this (?:pr|commit|change|patch|cl),? )?(?:we now |we |i |i've |i have |we've |let's )|)"
)
_ACT = re.compile(
    rf"(?P<ground>(?:since|because|as|given that|now that|to (?:avoid|prevent|ensure|keep)|in order to"
    rf"|instead of|rather than) "
    rf"[^,]{{8,160}}, |.{{15,200}}[,;] so,? )?(?P<lead>{_LEAD_IN}){_SPEAKER}(?:(?:also|just|simply|now"
    rf"|instead|explicitly) )*"
    r"(?P<firm>(?:do not|don't|never|always|only|no longer) )?(?P<verb>[a-z]+) (?P<next>\S+)"
)
# After a word that may be a noun, these show that it was one: "Support for X is...", "Changes in Y were...".
_AFTER_A_NOUN = frozenset("of is are was were has have can will would should may in for and or that which with".split())  # noqa: SIM905
_HARDLY_A_CHOICE = re.compile(r"make sure|makes sure|(?:set|run|return|mark)s? ")
_OTHER_SECTIONS = re.compile(
    r"test|checklist|reproduc|user-facing|release note|screenshot|type of|todo|future|alternativ"
)
_SENTENCES_OF_GROUNDS = 4


def read(discussion: Discussion) -> list[Finding]:
    accounts = [each for each in discussion.passages if each.kind in ("body", "commit")]
    if revert := find_revert(discussion, accounts):
        return [revert]
    found = [finding for passage in accounts for finding in _in_account(passage)]
    return [*found, *in_remarks(discussion)]


def _in_account(passage: Passage) -> Iterator[Finding]:
    """A description or a commit message gives its best decision, and any that it calls one outright."""
    title, _, body = passage.text.partition("\n")
    if not body.strip() and not phrasing.CONTRAST.search(title) and not phrasing.REASON.search(title):
        return
    said = [
        each for each in sentences(passage.text) if each.start > len(title) and not _OTHER_SECTIONS.search(each.heading)
    ]
    if phrasing.CHORE.search(title.lower()):
        return
    found = [*_from_title(passage, title.strip(), said), *_from_sentences(passage, title, said)]
    if found:
        best = max(found, key=lambda each: each.confidence)
        yield best._replace(refers=altered_by([title, *(each.text for each in said)]))
        yield from (each for each in found if each is not best and phrasing.SETTLED.search(each.quote.lower()))


def _from_title(passage: Passage, title: str, said: list[Sentence]) -> Iterator[Finding]:
    """A title that chooses, with the ground that it or the text below it gives."""
    words = phrasing.bare_title(title).lower()
    act = _ACT.match(words)
    if not act or not _chooses(act, words) or phrasing.DOUBT.search(words) or title.endswith("…"):
        return
    contrast = bool(phrasing.CONTRAST.search(words))
    name = phrasing.without_number(title).rstrip(".")
    for sentence in said[:_SENTENCES_OF_GROUNDS]:
        text = sentence.text.lower()
        is_ground = phrasing.BENEFIT.match(text) or phrasing.DRAWBACK.search(text)
        if is_ground and is_readable(sentence.text) and not sentence.listed and not phrasing.DOUBT.search(text):
            start = 0 if sentence.end < 500 and sentence.paragraph <= 1 and not sentence.heading else sentence.start
            quote = passage.text[start : sentence.end]
            yield Finding.of(passage, statement_of(f"{name}.", sentence.text), quote, 0.85 if contrast else 0.8)
            return
    if (reason := phrasing.REASON.search(words)) or (contrast and len(words.split()) >= 6):
        yield Finding.of(passage, statement_of(name), name, 0.7 if reason else 0.6)


def _from_sentences(passage: Passage, title: str, said: list[Sentence]) -> Iterator[Finding]:
    for index, sentence in enumerate(said):
        text = sentence.text.lower()
        act = _ACT.match(text)
        acts = bool(act and _acts(act, text))
        settled = ("i " in text or "we" in text or "ly " in text) and phrasing.SETTLED.search(text)
        if not (acts or settled) or not is_readable(sentence.text):
            continue
        if phrasing.DOUBT.search(text) or phrasing.CHORE.search(text):
            continue
        span = [sentence]
        contrast = phrasing.CONTRAST.search(text)
        reason = bool(phrasing.REASON.search(text) or (act and act["ground"] and not contrast))
        following = said[index + 1] if index + 1 < len(said) else None
        if following and not reason and following.paragraph == sentence.paragraph:
            after = following.text.lower()
            if phrasing.BENEFIT.match(after) and is_readable(following.text) and not phrasing.DOUBT.search(after):
                span, reason = [sentence, following], True
        chooses = bool(act and acts and (_chooses(act, text)))
        if not (settled or (reason and (chooses or contrast)) or (chooses and contrast)):
            continue
        confidence = 0.55 + 0.2 * reason + 0.12 * bool(contrast) + 0.15 * bool(settled) + 0.03 * chooses
        parts = [each.text for each in span]
        if leans_back(sentence.text):
            earlier = said[index - 1] if index else None
            if earlier and earlier.paragraph == sentence.paragraph and is_readable(earlier.text):
                span, parts = [earlier, *span], [earlier.text, *parts]
            if leans_back(parts[0]):
                parts.insert(0, f"{phrasing.without_number(title).rstrip('.')}.")
            confidence -= 0.05
        yield Finding.of(passage, statement_of(*parts), quoted(passage, span), min(confidence, 0.95))


def _acts(act: re.Match[str], text: str) -> bool:
    """Whether the sentence says what the change does, and not what the code did before it."""
    verb, speaker = act["verb"], act["speaker"]
    if verb not in phrasing.ACTING:
        return False
    if speaker.endswith("we "):
        # "We use X" tells how things were, unless something marks it as the outcome.
        return bool(act["lead"] or speaker != "we " or act["firm"] == "no longer ")
    if speaker:
        return True
    return act["next"] not in _AFTER_A_NOUN and (verb in phrasing.IMPERATIVE or not act["ground"])


def _chooses(act: re.Match[str], text: str) -> bool:
    if act["firm"]:
        return act["verb"] in phrasing.ACTING
    return act["verb"] in phrasing.CHOOSING and not _HARDLY_A_CHOICE.match(text, act.start("verb"))
