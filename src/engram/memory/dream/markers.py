"""The English turns of phrase by which a person marks a decision, a preference, a convention or a fact."""

from engram.memory.dream.wording import pattern

CONTRAST = r"(?:instead of|rather than|and not|, not|in favou?r of)"
EVERYWHERE = r"(?:everywhere|wherever|whenever|by default|(?:any|every|all(?: new)?) (?!the |of |my |\w+ \()\w+)"
_WE = r"\b(?:we|i|the team)(?:'ve|'re|'ll|'m| have| has| are| will)?(?: (?:\w+ly|all|now|just|already|also))?"
_ORDER = r"(?:^|[,:;] |\band )(?:please )?"
_LETS = r"\blet'?s (?:\w+ly |also |just |instead |all )?"
_INTENT = rf"(?:{_LETS}|\bwe(?:'ll| will| should(?: be)?|(?:'re| are) going to) |\b(?:i|we) (?:do |also )*want to )"
_USE = r"(?:use|(?<=be )using|keep(?! \w+ing\b)|store|default to)\b"
# A plural with no article speaks of all of them: "Commit messages", "Tokens".
_A_KIND = r"(?!(?:the|some|both|your|my|its|errors?|results|changes)\b)(?:[\w-]+ )?[\w-]{2,}[^\Wsiu]s"

_EXPLICIT = {
    "decision": (
        rf"{_WE} (?:decided|agreed|chose|choosed|chosen|settled on|opted|standardi[sz]ed on|picked|adopted)\b",
        rf"{_WE} (?:(?:went|go|going|stick|sticking|stay|staying) with|(?:switch|migrat)(?:ed|ing))\b",
        rf"{_WE} (?:no longer|stopped using)\b|\bwe (?:don't|do not) (?:use|have|support) .* any ?more\b",
        r"\b(?:the|our|my) decision (?:is|was)\b|^(?:decided|switched) (?:to|on|from)\b",
        r"\bwe (?:dropped|removed|abandoned) .* because\b",
        rf"{_LETS}(?:go with|stick (?:with|to)|switch|migrate|adopt|standardi[sz]e|settle on|stop using)\b",
        r"\bwe(?:'ve| have|'re| are)? (?:mov|chang|replac|renam|dropp)(?:ed|ing) .*\b(?:to|with|for)\b",
        rf"{_LETS}(?:remove|drop|retire) .*\b(?:command|feature|support|flag|endpoint|restriction)\b",
    ),
    "preference": (
        r"\bi(?:'d| would)?(?: (?:\w+ly|much|always))? (?:prefer|rather)\b|\bmy preference\b|^prefer\b",
        r"\bi (?:\w+ly )?(?:hate|dislike|(?:don't|do not) like \w+ (?:in|on|for|as))\b",
        r"\bi (?:always|never) (?:want|use|like)\b|\bi (?:\w+ly )?like .* (?:better|more than|over)\b",
        r"^i (?:want|like) (?:all|every) (?!the |of )\w+|^i like (?!the |this |that |your |how |what |an? ).*[^s]s\W*$",
        r"\bwe (?:\w+ly )?(?:prefer|(?:don't|do not|never) want)\b",
    ),
    "convention": (
        r"^(?:make sure|be sure|remember) to (?:always|never|.* (?:before|after) (?:\w+ing|each|every)\b)",
        r"^(?:don't|do not) .* without (?:asking|approval|permission|a review)\b",
        r"^(?:don't|do not) (?:add|write|put|use) (?!the |an? |any )\w+s (?:to|in|on|for) (?!the )",
        r"^we (?:don't|do not|won't|will not) support \w",
        r"^we (?:follow|use) (?:[\w-]+ ){0,2}(?:versioning|commits|style guide|conventions?|development)\b",
        rf"^{_A_KIND} (?:should|must) (?:be (?:in|written|named|kept)|follow|use|start|go)\b",
        rf"{_ORDER}(?:always|never) (?!\w+(?:ed|[^s]s|ing)\b|mind|seen|been)\w+",
        r"\b(?:we|you|should|must)(?: should| must)? (?:always|never) (?!\w+ed\b|had|got|saw|did|said|forget)",
        r"\b(?:from now on|going forward|in (?:the )?future,|as a rule|by convention)",
        r"\b(?:our|the) (?:\w+ )?(?:convention|policy|rule|standard) (?:here )?is\b",
        rf"{_ORDER}(?:(?:don't|do not) ever|stop (?:using|adding|writing|putting))\b",
        r"^(?:all|every|each) [\w -]+ (?:must|should|needs? to|ha(?:s|ve) to)\b",
    ),
}
_IMPLIED = {
    "decision": (
        rf"{_INTENT}{_USE}|^{_USE}.*(?:{CONTRAST}|\b(?:for|our|because|since)\b)",
        rf"{_LETS}(?:(?:remove|drop|retire) `|make .* (?:hidden|optional|required|private|public|the default))",
        r"\b(?:cli|api|app|command|service|server|endpoint) should (?!be (?:fine|ok|working)|work)",
        rf"^when [^,]+, {_LETS}|^for (?:a|an|all|every) [^,]+, we need to|^ensure that\b",
    ),
    "preference": (rf"\bi(?:'d| would)? (?:like|want)\b.*{CONTRAST}", r"\bi (?:don't|do not) (?:like|want)\b"),
    "convention": (
        rf"^[^:]*\bmust\b|\bshould\b.*\b{EVERYWHERE}|\bshould use\b.*{CONTRAST}",
        rf"{_ORDER}(?:don't|do not|avoid) (?:use|using|commit|push|edit|modify|mock)\b",
        r"\bwe (?:don't|do not|won't) (?:use|commit|allow|support|\w*ignore)\b",
    ),
    "fact": (
        r"(?<!\bif )(?<!when )(?<!how )(?<!what )(?<!that )\bwe(?:'re| are)? (?:now |only )?"
        r"(?:use|using|deploy|store|host)\b",
        r"^we (?:only )?(?:support|target|keep \w+ in|(?:run|build|test|release) (?!into)[\w ]*\b(?:with|on))\b",
        r"^we(?:'re| are) on \S+ v?\d",
        r"\bsource of truth\b|\b(?:cli|api|flag|library|server) (?:expects|requires|only (?:accepts|supports))\b",
    ),
}

# What is said outright, by type. The first that matches counts.
EXPLICIT = {type: pattern("|".join(each)) for type, each in _EXPLICIT.items()}
# What lasts only if it names something, holds everywhere or gives a reason.
IMPLIED = {type: pattern("|".join(each)) for type, each in _IMPLIED.items()}
# A plain statement of how the project is set up.
STATED = pattern(
    rf"""^(?:(?:the|our|this) (?!bug|crash|problem|issue)[\w ./-]{{2,50}}?|{_A_KIND}|ci) (?:now )?
    (?:(?:listens|runs|lives?|go) (?:on|in|at)|uses|expires? (?:after|in)|(?:has )?moved to
    |(?:is|are) (?:now )?(?:stored|hosted|deployed|kept|written|built|set|limited) (?:in|on|to|at|with))\b
    |^(?:the|our) [\w ./-]{{0,40}}(?:port|timeout|limit|version|database|region|default \w+) is\b"""
)
