"""The extractor that needs no model. It keeps what the person said outright, in their words, and prefers to miss."""

import re

from engram.core.words import terms
from engram.decisions.conflict.claims import read_claim, telling
from engram.decisions.conflict.tokens import Word
from engram.memory.dream.findings import Candidate
from engram.memory.dream.markers import CONTRAST, EVERYWHERE, EXPLICIT, IMPLIED, STATED
from engram.memory.dream.plans import is_plan, memories_in_plan
from engram.memory.dream.prose import paragraphs, tidy
from engram.memory.dream.wording import is_passing, leans_on_context, pattern
from engram.memory.knowledge.names import names_in

# A longer prompt is mostly a paste, with the person's own words at its start or its end.
_LONGEST_TYPED = 2500
_MOST_MEMORIES = 8
_IMPORTANCE = {"decision": 0.7, "convention": 0.7, "preference": 0.6, "fact": 0.5}
_FOR_A_REASON = 0.1

_FILLER = pattern(
    r"""^(?:(?:ok(?:ay)?|alright|right|great|good|thanks|yes|yeah|sure|hmm+|oh|ah|well|also|so|and|but|however|btw|fyi
    |by the way|please|one more thing|thinking again|on second thoughts?|to be clear|anyway|then
    |now(?=,| let))\b[,.:!]? +)+"""
)
_CORRECTION = pattern(
    r"""^(?:(?:no|nope|wrong|sorry|wait)[,.:!] +|actually,? +|correction: +|my point is:? +
    |.{0,200}?(?:is|are|'s|'re) (?:not (?:correct|right|true)|wrong|incorrect)[,:;.] +)+"""
)
_TO_KEEP = pattern(
    r"""^(?:(?:remember|note|keep in mind|bear in mind)(?: that|[:,])|for (?:the record|future reference)[:,]?
    |(?:(?P<type>decision|convention|preference)|rule|important):) +"""
)
_CLAUSE = re.compile(
    r",? (?:so|but|and then) | and that |; | [-—] |, (?=(?:and |this |can |could |please |let'?s |right\b))"
)
_FOR_NOW = pattern(r"\b(?:for now|for the (?:moment|time being)|temporar\w+|this (?:time|once)|today)\b")
# How things stand before the work that is asked for.
_AS_IT_STANDS = pattern(r"(?:,? but (?:the|our) (?:code|current)|, i (?:do )?(?:have already|already have))\b[^?]*$")
_PLEASE = pattern(r",? please(?=\W*$)")
_HEDGE = pattern(
    r"""\b(?:maybe|perhaps|probably|possibly|might|somehow|something|not sure|i (?:think|guess|wonder|suppose|feel)
    |whether|what if|kind of|sort of|consider|could|(?:don't|not) (?:know|think|remember)|never ?mind|let's say
    |haven't decided|(?:can|would|will) you|(?:want|like|need) you to|your help)\b
    |^(?:if|when|why|what|how|should|do we|does|is|are)\b(?![^,]*,)"""
)
_REASON = pattern(r"\b(?:because|since|so that|otherwise|to avoid|to prevent)\b")
_REASON_FOLLOWS = pattern(
    r"^(?:because|otherwise|that way|the reason is|(?:that|this|it)(?:'ll| will)? (?:makes?|keeps?|avoids?))\b"
)
_SPELLED_OUT = re.compile(r"`|\"[\w -]{3,30}\"|~/")
# An errand for the agent, which ends with the task.
_ERRAND = pattern(
    r"^(?:use|keep|store)\b.*\b(?:tools?|skills?|agents?|commands?|mcp)\b(?!.*\bnot\b)|\bthe diff\b|\bi just\b"
)
_COMPLAINT = pattern(
    r"""\b(?:wrong|broken|fail\w*|instead of|but|still|too|incorrect\w*|errors?|which|again|missing
    |(?:doesn't|not) work|hard-?coded)\b"""
)
_LASTING = pattern(rf"\b{EVERYWHERE}|\b(?:our|we|codebase|project|repo)\b.*{CONTRAST}|\bour \w+|{CONTRAST}.* for ")
_SAYS_ENOUGH = pattern(r"^all |\bsupport \w")
_PERSONAL = pattern(r"\b(?:i|you|me|my|your|let'?s|was|were|did|didn't)\b|^(?:just|try|go|do|run|check|look)\b")


def memories_in(prompt: str) -> list[Candidate]:
    if is_plan(prompt):
        return memories_in_plan(prompt)
    said = paragraphs(prompt)
    if len(prompt) > _LONGEST_TYPED:
        said = [each for each in said if prompt.startswith(each[0]) or prompt.endswith(each[-1])]
    found = [
        candidate
        for sentences in said
        for sentence, following in zip(sentences, [*sentences[1:], ""], strict=True)
        if (candidate := _memory(prompt, sentence, following))
    ]
    return found[:_MOST_MEMORIES]


def _memory(prompt: str, sentence: str, following: str) -> Candidate | None:
    text = _FILLER.sub("", " ".join(sentence.replace("’", "'").split()))
    text, corrects = _CORRECTION.subn("", text)
    label = _TO_KEEP.match(text := _FILLER.sub("", text))
    text = _PLEASE.sub("", _AS_IT_STANDS.sub("", text[label.end() :] if label else text))
    if sentence.endswith(":") or not (text := _standing_part(text)) or _HEDGE.search(text) or _ERRAND.search(text):
        return None
    if not (type := _type_of(text, insisted=bool(corrects or label))):
        return None
    type = label["type"].lower() if label and label["type"] else type
    importance = _IMPORTANCE[type] + _FOR_A_REASON * bool(_REASON.search(text))
    both = re.search(rf"{re.escape(sentence)}\s+{re.escape(following)}", prompt)
    if both and _REASON_FOLLOWS.match(following) and not following.endswith("?"):
        return Candidate(type, f"{tidy(text)} {tidy(following)}", both[0], _IMPORTANCE[type] + _FOR_A_REASON)
    return Candidate(type, tidy(text), sentence, importance)


def _standing_part(text: str) -> str:
    """The sentence up to its first clause that asks, or that points at the conversation; '' if that is its first."""
    ends = [match.start() for match in _CLAUSE.finditer(text)] + [len(text)]
    for end in reversed(ends):
        part, rest = text[:end], text[end:]
        # A question is cut off only where it is a request; "…, right?" asks about all that came before.
        if rest.endswith("?") and not re.match(r"\W+(?:so )?(?:can|could) (?:you|we)\b", rest):
            continue
        # What "but" takes back must not be kept without it.
        is_limited = re.match(r",? but\b", rest) or _FOR_NOW.search(rest)
        if "?" not in part and not (is_limited or leans_on_context(part) or is_passing(part)):
            return part
    return ""


def _type_of(text: str, *, insisted: bool) -> str | None:
    claim = read_claim(text)
    is_named = bool(names_in(text)) or any(map(_is_specific, claim.words)) or bool(_SPELLED_OUT.search(text))
    # Beyond the marker itself, it must be about something.
    if len(set(terms(text))) < (2 if is_named or _SAYS_ENOUGH.search(text) else 3) or not telling(claim.words):
        return None
    if type := next((type for type, marker in EXPLICIT.items() if marker.search(text)), None):
        return type
    lasts = insisted or is_named or _LASTING.search(text) or _REASON.search(text)
    if lasts and (type := next((type for type, marker in IMPLIED.items() if marker.search(text)), None)):
        return type
    is_stated = (is_named and STATED.search(text)) or (insisted and claim.subject and not _PERSONAL.search(text))
    return "fact" if is_stated and not _COMPLAINT.search(text) else None


def _is_specific(word: Word) -> bool:
    return word.is_value or word.shape == "path"
