"""Turns quoted sentences into a statement that reads well alone."""

import re
from collections.abc import Sequence

from engram.core.text import shorten
from engram.decisions import phrasing
from engram.decisions.discussions import Passage
from engram.decisions.sentences import Sentence
from engram.decisions.topics import topic_words

_FEWEST_WORDS, _LONGEST_SENTENCE, _LONGEST_STATEMENT = 5, 360, 480
_CUT_SHORT = re.compile(r"(?:[:,…]|\.\.\.|\b(?:in|the|a|an|of|to|about|by|and|with|like))$|\b(?:the following|below)\b")
_CODE = re.compile(r"`[^`]*`")
_NO_LETTER = re.compile(r"[^\w ]|[\d_]")
_CHATTER = re.compile(
    r"(?i)^(?:(?:@[\w-]+|ok(?:ay)?|yes|yeah|yep|no|sure|right|well|actually|also|so|and|but|btw|fwiw|note(?: that)?"
    r"|done|thanks|additionally|finally|anyway|hmm+|ah|oh)(?:[,:.!]+ +| +(?=(?:i|we|let's)\b))|@[\w-]+ +|also +)+"
)
# The sentence ends by pointing at something before it.
_POINTS_BACK = re.compile(r"(?i)\b(?:(?:avoid|prevent|fix|solve) (?:it|this|that)|(?:in|into|from|to) there)\W*$")
_FOLLOWS_ON = re.compile(r"(?i)(?:instead,|so|therefore|thus|hence|as a result|however|but)\W")
_PRONOUN = re.compile(
    r"(?i)^(?:(?!since|because|as |to avoid).)*?\b(?:it|them|they|here|the (?:latter|former|same|above)"
    r"|(?:this|these|those|that(?= (?:is|was|one)\b|\W*$))(?! (?:pr|commit|change|patch|cl|pull request)\b))\b"
)


def is_readable(text: str) -> bool:
    """Whether it is a whole sentence of words, and not code, a log line or the opening of a list."""
    if len(text) > _LONGEST_SENTENCE or text.count(" ") < _FEWEST_WORDS - 1 or _CUT_SHORT.search(text):
        return False
    if text.count("`") % 2 or text.count("(") != text.count(")") or "://" in text or "~~" in text:
        return False
    words = _CODE.sub("code", text)
    return len(words) - len(_NO_LETTER.findall(words)) >= 0.85 * len(words)


def can_be_quoted(sentence: str) -> bool:
    """Whether it is readable, firm, and about the project rather than the upkeep of the change."""
    text = sentence.lower()
    if not is_readable(sentence) or text.startswith(("or ", "and ", "(")):
        return False
    return not phrasing.DOUBT.search(text) and not phrasing.CHORE.search(text) and is_substantial(sentence)


def is_substantial(text: str, telling_words: int = 2) -> bool:
    """Whether it names what it is about."""
    return len(topic_words(text)) >= telling_words


def leans_back(text: str, within: int = 7) -> bool:
    """Whether it needs what came before it to be understood: a pronoun comes before anything that it could mean."""
    opening = " ".join(text.split()[: within + 1]).partition(" so ")[0]
    return bool(_FOLLOWS_ON.match(text) or _PRONOUN.search(opening) or _POINTS_BACK.search(text))


def without_chatter(text: str) -> str:
    return _CHATTER.sub("", text)


def statement_of(*parts: str) -> str:
    text = " ".join([without_chatter(parts[0]), *parts[1:]])
    first = text.partition(" ")[0]
    # An identifier or an area keeps its spelling.
    return shorten(
        text[0].upper() + text[1:] if first.replace("'", "").isalpha() and first.islower() else text, _LONGEST_STATEMENT
    )


def quoted(passage: Passage, span: Sequence[Sentence]) -> str:
    return passage.text[span[0].start : span[-1].end]
