"""A person as the signatures that they left, and which of their names and logins to show."""

import re
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from engram.core.clock import YEAR
from engram.core.text import slug

_PLACEHOLDER_NAMES = frozenset(
    {"", "root", "admin", "administrator", "user", "unknown", "none", "nobody", "anonymous", "ubuntu", "your-name",
     "yourname", "username", "user-name", "no-name", "no-author", "first-last", "firstname-lastname", "test-user",
     "unknown-user", "unknown-author", "git-user", "local-user", "default-user", "cloud-user", "ec2-default-user",
     "ec2-user", "system-administrator", "merge-script", "developer", "maintainer", "contributor", "localhost",
     "name", "deleted-user", "github-user", "dev-user", "admin-user", "root-user"}
)  # fmt: skip


@dataclass
class Signature:
    id: int
    name: str = ""
    address_hash: str = ""
    login: str = ""
    account_id: int = 0
    bot: bool = False
    first_seen: int = 0
    last_seen: int = 0
    # Signatures that a user split off share a group, and join nothing outside it.
    group: int = 0
    # Whether it was met in a thread, which shows an account's login as it was when the thread was copied.
    hosted: bool = False


@dataclass
class Person:
    signatures: list[Signature] = field(default_factory=list)
    # The account from whose fork this person's pull requests come.
    fork_login: str = ""

    @cached_property
    def id(self) -> int:
        return min(signature.id for signature in self.signatures)

    def login(self) -> str:
        """The current one: of those in recent use, the one that appeared last."""
        if not any(each.login for each in self.signatures) or self.is_only_listed_as(self.fork_login):
            return self.fork_login
        spans: dict[str, tuple[int, int]] = {}
        for each in self.signatures:
            if each.login:
                first, last = spans.get(each.login, (each.first_seen, each.last_seen))
                spans[each.login] = (min(first, each.first_seen) or first or each.first_seen, max(last, each.last_seen))
        if hosted := [each for each in self.signatures if each.hosted]:
            # A commit can carry a former login for years, so only one that is newer than every thread counts.
            shown = max(hosted, key=lambda each: (each.last_seen, each.id))
            spans = {login: span for login, span in spans.items() if span[0] > shown.last_seen}
            if not spans:
                return shown.login
        latest = max((last for _, last in spans.values()), default=0)
        recent = [login for login, (_, last) in spans.items() if last >= latest - YEAR]
        return max(recent, key=spans.__getitem__, default=self.fork_login)

    def is_only_listed_as(self, login: str) -> bool:
        """Whether their logins were all typed into files, and are this one but for a slip with its hyphens."""
        return bool(login) and all(
            not (each.last_seen or each.hosted) and each.login.replace("-", "") == login.replace("-", "")
            for each in self.signatures
            if each.login
        )

    def name(self, proper: set[int]) -> str:
        """The name from `.mailmap`, else the latest full name, else the latest of any kind."""

        def merit(each: Signature) -> tuple[bool, ...]:
            return (
                not is_placeholder(each.name),
                bool(each.name),
                each.id in proper,
                bool(full_name(each.name)),
            )

        return max(self.signatures, key=lambda each: (merit(each), each.last_seen, -each.id)).name


def is_placeholder(name: str) -> bool:
    return slug(name) in _PLACEHOLDER_NAMES


@lru_cache(maxsize=1 << 16)
def full_name(name: str) -> str:
    """A comparable form of a name that is specific enough to identify someone; otherwise nothing."""
    surname, comma, given = name.partition(", ")
    key = slug(re.sub(r"\(.*?\)", "", f"{given} {surname}" if comma else name))
    if key in _PLACEHOLDER_NAMES:
        return ""
    words = [word for word in key.split("-") if len(word) > 1]
    written_without_spaces = re.fullmatch(r"[\u3040-\u9fff\uac00-\ud7af]{3,}", key.replace("-", ""))
    return key if (len(words) > 1 and re.search(r"[ .]", name)) or written_without_spaces else ""
