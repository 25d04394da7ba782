"""The extractor that needs no model. It keeps what the person said outright, in their words, and prefers to miss."""

import re

from engram.core.words import terms
from engram.decisions.conflict.claims import read_claim, telling
from engram.memory.dream.findings import Candidate
from engram.memory.dream.plans import memories_in_plan, is_plan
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
    |by the way|please|one more thing|thinking again|on second thoughts?|to be clear|anyway|then|now(?=,
    | let))\b[,.:!]? +)+"""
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
_HEDGE = pattern(
    r"""\b(?:maybe|perhaps|probably|possibly|might|somehow|something|not sure|i (?:think|guess|wonder|suppose|feel)|whether
    |what if|kind of|sort of|consider|could|(?:don't|not) (?:know|think|remember)|never ?mind|let's say|haven't decided
    |(?:can|would|will) you|(?:want|like|need) you to|your help)\b|^(?:if|when|why|what|how|should|do we|does|is
    |are)\b(?![^,]*,)"""
)
_REASON = pattern(r"\b(?:because|since|so that|otherwise|to avoid|to prevent)\b")
_REASON_FOLLOWS = pattern(
    r"^(?:because|otherwise|that way|the reason is|(?:that|this|it)(?:'ll| will)? (?:makes?|keeps?|avoids?))\b"
)
_CONTRAST = r"(?:instead of|rather than|and not|, not|in favou?r of)"
_EVERYWHERE = r"(?:everywhere|wherever|whenever|by default|(?:any|every|all(?: new)?) (?!the |of |my |\w+ \()\w+)"
_WE = r"\b(?:we|i|the team)(?:'ve|'re|'ll|'m| have| has| are| will)?(?: (?:\w+ly|all|now|just|already|also))?"
_ORDER = r"(?:^|[,:;] |\band )(?:please )?"
_LETS = r"\blet'?s (?:\w+ly |also |just |instead |all )?"

# What is said outright. The first that matches gives the type.
_EXPLICIT = [
    (type, pattern(expression))
    for type, expression in (
        ("decision", rf"""{_WE} (?:decided|agreed|chose|choosed|chosen|settled on|opted|standardi[sz]ed on|picked
        |went with
            |(?:go|going|stick|sticking|stay|staying) with|adopted|(?:switch|migrat)(?:ed|ing)|no longer
            |stopped using)\b
            |\b(?:the|our|my) decision (?:is|was)\b|^(?:decided|switched) (?:to|on|from)\b
            |{_LETS}(?:go with|stick (?:with|to)|switch|migrate|adopt|standardi[sz]e|settle on|stop using)\b
            |\bwe(?:'ve| have|'re| are)? (?:mov|chang|replac|renam|dropp)(?:ed|ing) .*\b(?:to|with|for)\b
            |\bwe (?:don't|do not) (?:use|have|support) .* any ?more\b"""),
        ("decision", rf"{_LETS}(?:remove|drop|retire) .*\b(?:command|feature|support|flag|endpoint|restriction)\b"),
        ("preference", r"""\bi(?:'d| would)?(?: (?:\w+ly|much|always))? (?:prefer|rather)\b|\bmy preference\b
            |\bi (?:\w+ly )?(?:hate|dislike|(?:don't|do not) like \w+ (?:in|on|for|as)|(?:always|never) (?:want|use|like))\b
            |\bi (?:\w+ly )?like .* (?:better|more than|over)\b|\bwe (?:\w+ly )?prefer\b
            |\bwe (?:\w+ly )?(?:don't|do not|never) want\b|^prefer\b"""),
        ("convention", rf"""{_ORDER}(?:always|never) (?!\w+(?:ed|[^s]s|ing)\b|mind|seen|been)\w+
            |\b(?:we|you|should|must)(?: should| must)? (?:always|never) (?!\w+ed\b|had|got|saw|did|said|forget)
            |\b(?:from now on|going forward|in (?:the )?future,|as a rule|by convention)
            |\b(?:our|the) (?:\w+ )?(?:convention|policy|rule|standard) (?:here )?is\b
            |{_ORDER}(?:don't|do not) ever\b|{_ORDER}stop (?:using|adding|writing|putting)\b
            |^(?:all|every|each) [\w -]+ (?:must|should|needs? to|ha(?:s|ve) to)\b"""),
    )
]  # fmt: skip
# What lasts only if it names something, holds everywhere or gives a reason.
_IMPLIED = [
    (type, pattern(expression))
    for type, expression in (
        ("decision", rf"""(?:{_LETS}|\bwe(?:'ll| will| should(?: be)?|(?:'re| are) going to) |^
            |\b(?:i|we) (?:do |also )*want to )(?:use|(?<=be )using|keep(?! \w+ing\b)|store|default to)\b
            |{_LETS}(?:(?:remove|drop|retire) `
            |make .* (?:hidden|optional|required|private|public|the default))
            |\b(?:cli|api|app|command|service|server|endpoint) should (?!be (?:fine|ok|working)|work)
            |^when [^,]+, {_LETS}|^for (?:a|an|all|every) [^,]+, we need to|^ensure that\b"""),
        ("preference", rf"\bi(?:'d| would)? (?:like|want)\b.*{_CONTRAST}|\bi (?:don't|do not) (?:like|want)\b"),
        ("convention", rf"""\b(?:should|must)\b.*\b{_EVERYWHERE}|{_ORDER}(?:don't|do not|avoid) (?:use|using|commit
        |push|edit|mock)\b
            |^[^:]*\bmust\b|\bshould use\b.*{_CONTRAST}|\bwe (?:don't|do not) (?:use|commit|allow|support|\w*ignore)\b"""),
        ("fact", r"""(?<!\bif )(?<!when )(?<!how )(?<!what )(?<!that )\bwe(?:'re| are)? (?:now |only )?(?:use|using
        |deploy|store|host)\b
            |\bsource of truth\b|\b(?:cli|api|flag|library|server) (?:expects|requires|only (?:accepts|supports))\b"""),
    )
]  # fmt: skip
_STATED = pattern(
    r"""^(?:the|our) [\w ./-]{2,50}? (?:now )?(?:(?:listens|runs|lives?) (?:on|in|at)|uses|expires? (?:after|in)
    |(?:is|are) (?:now )?(?:stored|hosted|deployed|kept|written|set|limited) (?:in|on|to|at|with)|(?:has )?moved to)\b
    |^(?:the|our) [\w ./-]{0,40}(?:port|timeout|limit|version|database|region|default \w+) is\b"""
)
_SPELLED_OUT = re.compile(r"`|\"[\w -]{3,30}\"|~/")
# An errand for the agent, which ends with the task.
_ERRAND = pattern(
    r"^(?:use|keep|store)\b.*\b(?:tools?|skills?|agents?|commands?|mcp)\b(?!.*\bnot\b)|\bthe diff\b|\bi just\b"
)
_COMPLAINT = pattern(
    r"\b(?:wrong|broken|fail\w*|instead of|but|still|too|incorrect\w*|errors?|which|again|missing|(?:doesn't|not) work|hard-?coded)\b"
)
_LASTING = pattern(rf"\b{_EVERYWHERE}|\b(?:our|we|codebase|project|repo)\b.*{_CONTRAST}|\bour \w+|{_CONTRAST}.* for ")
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
    text = text[label.end() :] if label else text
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
    is_named = bool(names_in(text)) or any(word.is_value for word in claim.words) or bool(_SPELLED_OUT.search(text))
    # Beyond the marker itself, it must be about something.
    if len(set(terms(text))) < (2 if is_named or text.lower().startswith("all ") else 3) or not telling(claim.words):
        return None
    if type := next((type for type, marker in _EXPLICIT if marker.search(text)), None):
        return type
    lasts = insisted or is_named or _LASTING.search(text) or _REASON.search(text)
    if lasts and (type := next((type for type, marker in _IMPLIED if marker.search(text)), None)):
        return type
    is_stated = (is_named and _STATED.search(text)) or (insisted and claim.subject and not _PERSONAL.search(text))
    return "fact" if is_stated and not _COMPLAINT.search(text) else None
