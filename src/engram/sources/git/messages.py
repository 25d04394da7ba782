"""What a commit message says about pull requests, co-authors and reviewers."""

import re
from typing import NamedTuple

AUTHORED, REVIEWED = "AUTHORED", "REVIEWED"

_LOGIN = r"[A-Za-z0-9][\w-]*(?:\[bot\])?"
_GITHUB_MERGE = re.compile(r"Merge (?:pull request|PR) #(\d{1,9})(?: from ([\w-]+)[/:](\S*))?")
_BORS_MERGE = re.compile(rf"(?:Auto|Rollup) merge of #(\d{{1,9}})(?: - ({_LOGIN}):(\S*),)?")
_SCRIPT_MERGE = re.compile(r"Merge (?:[\w.-]+/[\w.-]+)?#(\d{1,9})\b:? *(.*)")
_BITBUCKET_MERGE = re.compile(r"Merged in \S+ \(pull request #(\d{1,9})\)")
_AZURE_MERGE = re.compile(r"Merged PR (\d{1,9}): *(.*)")
_GITEA_MERGE = re.compile(r"Merge pull request '(.*)' \(#(\d{1,9})\) from ")
_GITLAB_MERGE = re.compile(r"^See merge request \S*!(\d{1,9})\s*$", re.MULTILINE)
_SQUASH = re.compile(r"(.*?)\s*\((?:#|GH-)(\d{1,9})\)\.?\s*")

_TRAILER = re.compile(r"(?im)^[ \t]*(co-authored|co-developed|reviewed|acked|approved)-by:[ \t]*(\S.*)$")
_BORS_REVIEWERS = re.compile(rf"(?:^|[\s,(\[])r=(@?{_LOGIN}(?:, ?@?{_LOGIN}(?![\w=]))*)")
_BORS_NG_LINE = re.compile(r"(?m)^\d+: .* r=\S+ a=\S+\s*$")
_ACK_LIST = re.compile(r"(?ms)^ACKs for (?:top )?commit.*?(?=^\S|\Z)")
_NAME_AND_ADDRESS = re.compile(r"([^<>]*)<([^<>]*)>")


class PullRequest(NamedTuple):
    number: int
    title: str
    # Whose fork the branch came from: often, but not always, the author.
    fork_owner: str = ""
    branch: str = ""


class Credit(NamedTuple):
    role: str
    name: str = ""
    address: str = ""
    login: str = ""


def subject_of(message: str) -> str:
    return message.lstrip().partition("\n")[0].strip()


def pull_request(message: str, *, is_merge: bool) -> PullRequest | None:
    """The pull request that a commit merged, where its message shows one."""
    subject, _, body = message.lstrip().partition("\n")
    subject = subject.strip()
    if subject.startswith(("Merge", "Auto merge", "Rollup merge")):
        first_body_line = subject_of(body) or subject
        if found := _GITHUB_MERGE.match(subject) or _BORS_MERGE.match(subject):
            return PullRequest(int(found[1]), first_body_line, found[2] or "", found[3] or "")
        if found := _SCRIPT_MERGE.match(subject) or _AZURE_MERGE.match(subject):
            return PullRequest(int(found[1]), first_body_line if found[2][:5] in ("", "from ") else found[2])
        if found := _GITEA_MERGE.match(subject):
            return PullRequest(int(found[2]), found[1])
        if found := _BITBUCKET_MERGE.match(subject) or (_GITLAB_MERGE.search(body) if is_merge else None):
            return PullRequest(int(found[1]), first_body_line)
    if ")" in subject[-3:] and (found := _SQUASH.fullmatch(subject)):
        return PullRequest(int(found[2]), found[1] or subject)
    return None


def credits(message: str) -> list[Credit]:
    """The co-authors and reviewers that a message names."""
    found: list[Credit] = []
    if "-by:" in message.lower():
        for kind, value in _TRAILER.findall(message):
            found += _trailer_credits(AUTHORED if kind.lower().startswith("co-") else REVIEWED, value.strip())
    if "r=" in message:
        # Only where bors writes it: in a body, `r=5` is usually mathematics.
        lines = _BORS_NG_LINE.findall(message)
        subject = subject_of(message)
        for line in [subject, *lines]:
            for logins in _BORS_REVIEWERS.findall(line):
                names = (login.strip(" @") for login in logins.split(","))
                found += [Credit(REVIEWED, login=login) for login in names if _is_reviewer(login)]
    if "ACKs for " in message:
        for block in _ACK_LIST.findall(message):
            found += [Credit(REVIEWED, login=login) for login in re.findall(rf"(?m)^  ({_LOGIN}):\s*$", block)]
    return found


def _is_reviewer(login: str) -> bool:
    return len(login) > 1 and not login.isdigit() and login.lower() not in ("me", "try", "self", "none", "nobody")


def _trailer_credits(role: str, value: str) -> list[Credit]:
    if people := _NAME_AND_ADDRESS.findall(value):
        return [Credit(role, name.strip(' ,"'), address.strip()) for name, address in people]
    if re.fullmatch(r"[^\s@]+@\S+", value):
        return [Credit(role, address=value)]
    parts = [part.strip() for part in value.split(",")]
    if all(re.fullmatch(rf"@?{_LOGIN}", part) for part in parts):
        return [Credit(role, login=login) for part in parts if _is_reviewer(login := part.lstrip("@"))]
    # A bare name; anything longer is a sentence.
    return [Credit(role, part) for part in parts if part.istitle() and len(part.split()) <= 4 and "@" not in part]
