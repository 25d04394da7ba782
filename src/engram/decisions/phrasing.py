"""How English says that something was chosen, and why. None of it is particular to a project."""

import re

# Verbs that choose between ways for the project to be. Adding, fixing and updating only say that work was done.
_CHOOSING = """use remove drop delete replace switch deprecate disable enable stop require prefer avoid keep pin limit
restrict forbid disallow prohibit reject refuse allow permit ignore skip treat default move rename split make change
convert migrate expose hide raise lower increase decrease reduce enforce omit exclude store return rely unify
consolidate inline eliminate retire adopt standardize standardise defer delay postpone leave retain preserve restore
accept assume mark turn force cache separate abort relax cap unexport export promote graduate vendor set run"""
_WORKING = """add introduce implement support create define pass check call compute generate emit report print show put
build install load read write wrap provide extract merge combine simplify rewrite refactor update upgrade bump
downgrade apply handle initialize log send wait retry validate verify include give let clear reset sort copy embed
select pick choose specify declare fail warn revert parse track record trigger perform compare normalize detect"""
_IRREGULAR = {"keep": "kept", "make": "made", "leave": "left", "hide": "hid", "build": "built", "run": "ran",
              "write": "wrote", "rewrite": "rewrote", "choose": "chose", "forbid": "forbade"}  # fmt: skip


def _forms(verb: str) -> tuple[str, ...]:
    third = verb[:-1] + "ies" if re.search("[^aeiou]y$", verb) else verb + ("es" if verb.endswith(("s", "ch")) else "s")
    root = verb + verb[-1] if verb in ("drop", "stop", "pin", "skip", "prefer", "defer", "omit", "wrap") else verb
    past = _IRREGULAR.get(verb) or (third[:-1] + "d" if third.endswith("ies") else root.removesuffix("e") + "ed")
    return verb, third, past


CHOOSING = frozenset(form for verb in _CHOOSING.split() for form in _forms(verb))
ACTING = CHOOSING | {form for verb in _WORKING.split() for form in _forms(verb)}
IMPERATIVE = frozenset(_CHOOSING.split() + _WORKING.split())

# These are matched against lower-case text.
REASON = re.compile(
    r"\b(?:because\b|so that\b|in order (?:not )?to\b|otherwise,? (?:we|it|the|they|there|this)\b|due to\b"
    r"|(?<!ever )since (?:it|they|we|this|that|there|the|these|those|all|no|most|some|our|a|an|`)(?!\w)"
    r"(?! (?:last|first|beginning|start|initial))"
    r"|(?<!such )(?<!same )(?<!long )(?<!soon )(?<!well )as (?:it|they|we|this|that|there|these|those)"
    r"(?:'\w+| (?!is\W*$|were\b|did\b|do\b|used to)\w+) \w|, as (?:the|a|an|`)(?!\w)"
    r"|so (?:we|it|they|users|people|there|as to)\b"
    r"|(?<!need )(?<!needs )(?<!have )(?<!want )(?<!way )(?<!able )(?<!try )(?<!used )"
    r"to (?:avoid|prevent|ensure|reduce|simplify|minimi[sz]e|preserve|guarantee|save|protect|speed up|stay"
    r"|be consistent"
    r"|make (?:it|them|the \w+|things) (?:\w+er|more|less|clear|possible|easy)|keep (?:it|the|things)"
    r"|eliminate|improve)\b"
    r"|which (?:\w+ly )?(?:avoids|prevents|ensures|reduces|simplifies|allows|saves|eliminates|improves|lets|makes it"
    r"|is (?:much )?(?:simpler|faster|safer|clearer|cheaper|easier|more|less|no longer|deprecated|unused))\b"
    r"|for (?:consistency|simplicity|clarity|safety|readability|portability|(?:backwards?[ -])?compatibility"
    r"|\w+ reasons))"
)
CONTRAST = re.compile(r"\b(?:instead\b|rather than\b|in favou?r of\b|as opposed to\b|in place of\b)")
EXCHANGE = re.compile(r"\b(?:replac\w+ .{2,80} (?:with|by)|(?:switch|migrat)\w* (?:.{2,60} )?to) \S")
# A sentence that gives the ground for the one before it.
BENEFIT = re.compile(
    r"(?:this|that|it|doing (?:so|this))(?: (?:change|commit|patch|pr|approach))?(?: (?:will|should|also|\w+ly))* "
    r"(?:avoid|prevent|ensure|reduce|simplif|allow|save|eliminate|improve|let|keep|help|enable|speed|guarantee"
    r"|make(?:s)? (?:it|the|them|for|things)|way\b|is (?:needed|necessary|required|because|done|to )"
    r"|is (?:much |a bit )?(?:simpler|faster|safer|clearer|cheaper|easier|more|less|consistent))"
    r"|(?:the )?(?:main )?(?:reason|rationale|motivation|goal|advantage|benefit)(?: for this| here)?(?: is|:)"
    r"|otherwise\b"
)
# What speaks against the way things were.
DRAWBACK = re.compile(
    r"\b(?:no longer|not (?:\w+ly )?(?:needed|used|necessary|required|supported|maintained|worth|useful|safe|portable)"
    r"|n't (?:\w+ly )?(?:needed|used|necessary|required|supported|maintained|worth|useful|safe|need)"
    r"|no (?:good |real )?(?:need|reason|point|benefit)|(?:is|are|was|were|been|now|'s) (?:now |\w+ly )?"
    r"(?:unused|unnecessary|redundant|deprecated|obsolete|unmaintained|archived|superseded|confusing|misleading"
    r"|error-prone|unsafe|fragile|expensive|eol|too \w+|simpler|faster|safer|clearer|cheaper|easier|better"
    r"|more (?:\w+ent|\w+ble|robust|accurate|secure|idiomatic)))\b"
)
SETTLED = re.compile(
    r"\b(?:i|we)(?:'ve| have)?(?: (?:\w+ly|also|just|now|then|therefore|instead))? "
    r"(?:decided|chose|chosen|opted|settled on|went (?:with|for)|agreed (?:to|on|that))\b"
    r"|\b(?:i|we)(?:'ve| have|'m| am|'re| are)? (?:intentionally|deliberately|purposely|purposefully) \w"
    r"|\b(?:it was|it has been) (?:decided|agreed)\b|\bthe (?:decision|consensus) (?:is|was) (?:to|that)\b"
    r"|\b(?:is|are) (?:intentionally|deliberately) \w"
)
DOUBT = re.compile(
    r"\?|\b(?:maybe|perhaps|probably|possibly|might|not sure|unsure|wonder\w*|i guess|i suppose|tbd|todo|wip|fixme"
    r"|wdyt|let me know|lmk|hopefully|ideally|in (?:the )?future|follow[- ]?ups?|(?:separate|another|next"
    r"|later|future) "
    r"(?:pr|cl|commit|change|patch)|alternatively|feel free|happy to|open to|up to you|(?:if|unless) (?:you|we|people)"
    r"|(?:we|you|one) (?:could|may)|try(?:ing)? to|tried|attempt\w*|at first|initially|originally|experiment)\b"
)
# The upkeep of a change, of prose or of a flaky test is not a choice about the project.
CHORE = re.compile(
    r"\b(?:typos?|spelling|grammar|wording|whitespace|indentation|rebas\w+|squash\w*|force[- ]push\w*|nits?|fixup"
    r"|(?:merge )?conflicts|changelog|release[- ]notes?|comments?|docstrings?|flak\w+|lint(?:er"
    r"|ing)? (?:error|warning)s?"
    r"|(?:this|the|that|my|your) (?:issue|description|title|branch|review)|cherry[- ]?pick\w*|reword\w*"
    r"|sentence|paragraph"
    r"|unused (?:import|variable|var)s?|commit message|(?:first|second|last|separate|\w+ous|two|own) commits?|prs)\b"
)
TAKEN_UP = re.compile(
    r"(?:@[\w-]+\W+)?(?:(?:ok(?:ay)?|yes|yeah|yep|sure|right|thanks|thank you|ah|oh|indeed)\W+)*"
    r"(?:done|fixed|applied|addressed|changed|updated|removed|renamed|moved|switched|dropped|agreed?|sgtm|will do"
    r"|good (?:point|idea|call)|(?:that )?makes sense|sounds good)\b"
)
OBJECTION = re.compile(r"\?|\b(?:but|however|though|although|instead|not|unfortunately|follow[- ]?up|later)\b|n't\b")

_AREA = re.compile(r"^(?:\[[^\]]{1,40}\]:? *|[\w./*,{}()!-]{1,60}(?:, [\w./-]+)*: +){1,3}")
_PULL_NUMBER = re.compile(r"\s*\((?:#|GH-)\d+\)\.?$")


def bare_title(title: str) -> str:
    """Without the area before it ("net/http:", "[docs]") and the number after it."""
    return _AREA.sub("", without_number(title))


def without_number(title: str) -> str:
    return _PULL_NUMBER.sub("", title.strip())
