"""Weighs the signs that some words state a decision."""

import re
from typing import NamedTuple

from engram.decisions import phrasing
from engram.decisions.sentences import Sentence
from engram.decisions.statements import is_readable

_LEAD_IN = r"(?:so|instead|therefore|thus|hence|also|now|additionally|finally|for now|as a result|to \w+ (?:this|that))"
_THIS_CHANGE = r"(?:pr|commit|change|patch|cl|pull request|mr)"
_ACT = re.compile(
    r"(?P<ground>(?:since|because|as(?! (?:we )?(?:a|an|part|of|per|discussed|suggested|mentioned|noted)\b)"
    r"|given that|now that"
    r"|to (?:avoid|prevent|ensure|keep)|in order to|instead of|rather than) [^,]{8,160}, |.{25,200}[,;] so,? )?"
    rf"(?P<lead>(?:{_LEAD_IN},? )*)"
    rf"(?P<speaker>(?:this|the) {_THIS_CHANGE} (?:will )?"
    rf"|(?:(?:in|with) this {_THIS_CHANGE},? )?(?:we now |we |i |i've |i have |we've |let's )"
    r"|(?P<proposal>we (?:should|must|need to|want to) |i propose to |the (?:fix|solution|idea"
    r"|approach)(?: here)? is to )|)"
    r"(?:(?:also|just|simply|now|instead|explicitly|temporarily) )*"
    r"(?P<firm>(?:do not|not|don't|never|always|only|no longer) )?(?P<verb>[a-z]+) (?P<next>\S+)"
)
# After a word that may be a noun or a participle, these show that it was: "Changes in Y were...", "Used when...".
_NO_OBJECT = re.compile(
    r"(?:of|is|are|was|were|has|have|can|will|would|should|may|in|for|and|or|which|with|when|by|as|because|since|so"
    r"|sure|use|sense|cases?)\W*"
)
_OPENERS = frozenset(
    """since because as given now to in with instead rather so therefore thus hence also additionally finally for this
    the we we've i i've let's just simply explicitly temporarily do don't not never always only no""".split()  # noqa: SIM905
)
_IDENTIFIER = re.compile(r"[`_$=]|\w\.\w|\(\)|\b[A-Za-z][a-z]+[A-Z]")
ENOUGH = 3


class Signs(NamedTuple):
    # 0 for upkeep, 1 for a choice, and up to 3 for a rule of the project or what is called a decision outright.
    strength: int
    reason: bool
    contrast: bool
    # Whether it is about a test, a doc or a tidying.
    minor: bool
    # Whether it speaks in words rather than in names from the code.
    worded: bool
    # Whether reviewers discussed the change at length.
    debated: bool = False

    @property
    def points(self) -> int:
        alternative = self.contrast * (2 if (self.worded or self.debated) and self.strength and not self.reason else 1)
        return self.strength + 2 * self.reason + alternative - (self.minor and not (self.debated and self.reason))

    @property
    def confidence(self) -> float:
        """0 where there are too few signs."""
        return min(0.95, 0.65 + 0.1 * (self.points - ENOUGH + self.reason)) if self.points >= ENOUGH else 0


def act_in(text: str) -> re.Match[str] | None:
    """Where a lower-case sentence says what the change does, and not what the code did before it."""
    first = text.partition(" ")[0]
    act = _ACT.match(text) if first in phrasing.ACTING or first.rstrip(",") in _OPENERS or " so" in text else None
    if not act or act["verb"] not in phrasing.ACTING or _NO_OBJECT.fullmatch(act["next"]):
        return None
    if act["speaker"] == "we ":
        # "We use X" tells how things were, unless something marks it as the outcome.
        return act if f"{act['ground'] or ''}{act['lead']}".startswith(("instead", "rather", "now", "to ")) else None
    return act if act["speaker"] or act["verb"] in phrasing.IMPERATIVE or not act["ground"] else None


def chooses(act: re.Match[str]) -> bool:
    return bool(act["firm"]) or act["verb"] in phrasing.CHOOSING


def signs_of(sentence: str, act: re.Match[str] | None, *, is_title: bool = False) -> Signs:
    text = sentence.lower()
    contrast = bool(phrasing.CONTRAST.search(text))
    strength = 0
    if act:
        strength = int(act["verb"] not in phrasing.TENDING)
        start = act.start("firm") if act["firm"] else act.start("verb")
        if (
            (is_title or not (act["ground"] or act["proposal"]))
            and phrasing.POLICY.match(text, start)
            and text.count(" ") >= 2
        ):
            strength = ENOUGH
        contrast = contrast or (is_title and bool(phrasing.EXCHANGE.match(text, start)))
    elif settled := phrasing.SETTLED.search(text):
        # "We decided" speaks for the project.
        strength = ENOUGH if settled[0].startswith(("we", "it", "the")) else 2
    grounded = bool(act and act["ground"] and not act["ground"].startswith(("instead", "rather")))
    reason = grounded or bool(phrasing.REASON.search(text))
    worded = text.count(" ") >= (9 if _IDENTIFIER.search(sentence) else 5)
    return Signs(strength, reason, contrast, bool(phrasing.MINOR.search(text)), worded)


def with_benefit(pair: list[Sentence], signs: Signs) -> tuple[list[Sentence], Signs]:
    """The next sentence too, where it gives the reason that the first lacks."""
    if len(pair) == 2 and not signs.reason and pair[0].paragraph == pair[1].paragraph:
        after = pair[1].text.lower()
        if phrasing.BENEFIT.match(after) and is_readable(pair[1].text) and not phrasing.DOUBT.search(after):
            return pair, signs._replace(reason=True)
    return pair[:1], signs
