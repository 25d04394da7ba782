"""Finds the proposals that a text names by number."""

import re

from engram.sources.proposals.records import KEP

_MENTION = re.compile(
    r"(?i)\b(kep|adr)[-_ :#]{0,3}(\d{1,7})\b|\b(kep)s/(?:[a-z][\w-]*/){0,2}(\d{1,7})-"
    r"|\b(enhancements)(?:/issues/|#)(\d{1,7})\b"
)


def mentioned_numbers(text: str) -> set[tuple[str, int]]:
    """The kind and number of each."""
    pairs = ([group for group in found if group] for found in _MENTION.findall(text))
    return {(KEP if kind.lower() == "enhancements" else kind.lower(), int(number)) for kind, number in pairs}
