"""What a post on a pull request says about approving it."""

import re
from typing import NamedTuple

NOTIFIER_MARK = "[APPROVALNOTIFIER]"

_COMMAND = re.compile(r"(?im)^/(remove-)?approve(?:[ \t]+([^\r\n]*))?\r?$")
_APPROVED_BY = re.compile(r"(?m)^.{0,80}approved by:(.*)$")
_BULLET = re.compile(r"(?m)^- (?:~~|\*\*)\[([^\]\n]*)\]\([^)\n]*\)(?:~~|\*\*)(?: \[([^\]\n]*(?:\[bot\][^\]\n]*)*)\])?")
_LOGIN = re.compile(r"[\w-]+(?:\[bot\])?")
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]*(?<![0-9a-f]{7})`|<!--.*?(?:-->|\Z)")
_ACK = re.compile(r"(?<![\w/-])(?:(?i:re)-?|[Uu][Tt]-?|[Tt]|[Cc][Rr]-?)*(N?)ACK\b")
_COMMIT = re.compile(r"[ :`]*(?:[0-9a-f]{6,40}\b|https?://\S+/commits?/)")
# What may stand between the start of a sentence and a verdict: "Tested ACK", "code review re-ACK".
_LEAD_IN = re.compile(
    r"(?i)(?:\W|\b(?:tested|untested|code|review|reviewed|light|lightly|re|post|merge|and|also|so|anyway|otherwise"
    r"|still|ok|okay|obvious|trivial|diff|only|cr|ut)\b)*+"
)
_ONLY_THE_IDEA = re.compile(r"(?i)\b(?:concept|conceptual|approach|idea|would|will|not|can't|cannot|to|my|your)\W*$")


class Notice(NamedTuple):
    """Prow's summary of a pull request's approvals."""

    # Everyone who said so, whether or not they had the right.
    named: set[str]
    # For each OWNERS file that had to agree, the approvers who did.
    by_file: dict[str, set[str]]


def read_notice(body: str) -> Notice | None:
    if not body.lstrip().startswith(NOTIFIER_MARK):
        return None
    line = _APPROVED_BY.search(body)
    named = _logins(re.sub(r"<[^<>]*>", " ", line[1])) if line else set()
    return Notice(named, {file: _logins(names) for file, names in _BULLET.findall(body)})


def command_verdict(body: str) -> bool | None:
    """Whether the last `/approve` gives or withdraws approval; None where there is none."""
    commands = _COMMAND.findall(body)
    return not (commands[-1][0] or "cancel" in commands[-1][1].lower()) if commands else None


def ack_verdict(body: str) -> bool | None:
    """True for an ACK of the code, False for a NACK. A Concept ACK, or talk of ACKs, is neither."""
    verdict = None
    for line in _CODE.sub(" ", body).split("\n") if "ACK" in body else ():
        for found in () if line.lstrip().startswith(">") else _ACK.finditer(line):
            before = re.split(r"[.!?,;:] ", line[max(0, found.start() - 200) : found.start()])[-1]
            after = line[found.end() : found.end() + 200]
            opens_a_sentence = _LEAD_IN.fullmatch(before) and not re.match(r"\?| (?:is|was|packets?|flags?)\b", after)
            if not _ONLY_THE_IDEA.search(before) and (opens_a_sentence or _COMMIT.match(after)):
                verdict = not found[1]
    return verdict


def _logins(text: str) -> set[str]:
    return set(_LOGIN.findall(text.lower()))
