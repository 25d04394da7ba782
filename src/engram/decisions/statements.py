"""Turns quoted sentences into a statement that reads well alone."""

import re
from collections.abc import Sequence

from engram.core.text import shorten
from engram.decisions.discussions import Passage
from engram.decisions.sentences import Sentence

_FEWEST_WORDS, _LONGEST_SENTENCE, _LONGEST_STATEMENT = 5, 360, 480
_CODE = re.compile(r"`[^`]*`")
_LETTERS = re.compile(r"[^\W\d_]| ")
_CHATTER = re.compile(
    r"(?i)^(?:(?:@[\w-]+|ok(?:ay)?|yes|yeah|yep|no|sure|right|well|actually|also|so|and|but|btw|fwiw|note(?: that)?"
    r"|done|thanks|additionally|finally|anyway|hmm+|ah|oh)(?:[,:.!]+ +| +(?=(?:i|we|let's)\b))|@[\w-]+ +)+"
)
# A pronoun near the start, where nothing in the sentence can be what it stands for.
_POINTS_BACK = re.compile(
    r"(?i)^(?:instead,|so\b|therefore|thus|hence|as a result|to \w+ (?:this|that)\b)"
    r"|^(?:[\w',]+ ){0,6}?(?:it|them|they|(?:this|that|these|those)(?! (?:pr|commit|change|patch|cl|pull request)\b)"
    r"|here|the (?:latter|former|same|above))\b"
)


def is_readable(text: str) -> bool:
    """Whether it is a whole sentence of words, and not code, a log line or the opening of a list."""
    if len(text) > _LONGEST_SENTENCE or text.count(" ") < _FEWEST_WORDS - 1 or text.endswith((":", ",", "…", "...")):
        return False
    if text.count("`") % 2 or text.count("(") != text.count(")") or "://" in text or "~~" in text:
        return False
    words = _CODE.sub("code", text)
    return len(_LETTERS.findall(words)) >= 0.85 * len(words)


def leans_back(text: str) -> bool:
    """Whether it needs what came before it to be understood."""
    return bool(_POINTS_BACK.search(text))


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
