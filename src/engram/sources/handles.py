"""Finds account handles in fields that people fill in freely."""

import re
import unicodedata

_HANDLE = r"[a-z0-9][\w-]{0,38}(?:/[\w.-]+)?"
_MENTION = re.compile(rf"(?<![\w.])@({_HANDLE})", re.ASCII)
_BARE = re.compile(_HANDLE, re.ASCII)
_PLACEHOLDER = re.compile(r"tb[dac]|todo|n/?a|none|null|unknown|x+|.*\.doe|(?:jane|john|alice|bob|oscar)-?doe")
_GROUP = re.compile(
    r"@@.*|.*/.*|(?:sig|wg|ug|committee)-.*"
    r"|.*[-_](?:approvers?|reviewers?|maintainers|leads|owners|admins|chairs|team|committee|managers)"
)


def handles_in(text: str) -> list[str]:
    """Every `@handle`, or the whole text where that is one bare handle. Names, addresses and "TBD" give none."""
    text = re.sub(r"@\w+\.doe\b", "", unicodedata.normalize("NFKC", text).lower()).strip(" \t\"'“”‘’.,")
    found = _MENTION.findall(text) or _BARE.findall(text) * bool(_BARE.fullmatch(text))
    return [handle for handle in found if not _PLACEHOLDER.fullmatch(handle)]


def names_a_group(name: str) -> bool:
    """Whether a name is by its form a team's, a role's or anything else that is not one account."""
    return bool(_GROUP.fullmatch(name)) or not re.fullmatch(r"\w[\w.-]{0,254}(?:\[bot\])?", name)
