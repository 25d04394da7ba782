"""Turns CODEOWNERS patterns into RE2, which takes linear time whatever the pattern."""

import functools
import re
from collections.abc import Callable

_TOKEN = re.compile(r"\\.|\*+|\[[!^]?[^\]]+\]|.", re.DOTALL)
_WILDCARD = re.compile(r"[*?\[\\]")
_ANY_FOLDERS = "(?:.*/)?"


class BadPattern(Exception):
    pass


@functools.lru_cache(maxsize=1 << 14)
def searcher(regex: str) -> Callable[[str], object]:
    """A function whose result is true for text in which the expression is found."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    try:
        search = re2.compile(regex.encode(errors="replace"), options).search
    except re2.error:
        raise BadPattern("is not a valid RE2 expression") from None
    return lambda text: search(text.encode(errors="replace"))


def github_regex(pattern: str) -> str:
    if pattern.startswith("!"):
        raise BadPattern("starts with !, which GitHub does not support")
    if "***" in pattern or re.search(r"[\[\]]", re.sub(r"\\.", "", pattern)):
        raise BadPattern("holds *** or a bracket that is not escaped, which GitHub does not support")
    body = pattern.strip("/")
    if not body:
        # The root alone names no file.
        return "^$"
    # `docs/*` stops at that folder's own files; any other pattern may name a folder, and so all within it.
    ending = "/" if pattern.endswith("/") else "$" if pattern.endswith("/*") else "(?:/|$)"
    return _start(anchored=_github_anchors(pattern)) + _segments(body) + ending


def gitlab_regex(pattern: str) -> str:
    body = pattern.strip("/")
    if not body:
        return "^"
    # A closing `**` is only `*` to the shell.
    body = re.sub(r"\*\*$", "*", body)
    return _start(anchored=pattern.startswith("/")) + _segments(body) + ("/" if pattern.endswith("/") else "$")


def fixed_folder(pattern: str, *, github: bool) -> str:
    """The deepest path that is, or holds, everything the pattern matches."""
    if not (_github_anchors(pattern) if github else pattern.startswith("/")):
        return ""
    segments = pattern.strip("/").split("/")
    fixed = next((index for index, segment in enumerate(segments) if _WILDCARD.search(segment)), len(segments))
    return "/".join(segments[:fixed])


def _github_anchors(pattern: str) -> bool:
    return "/" in pattern.rstrip("/")


def _start(*, anchored: bool) -> str:
    return "(?s)^" if anchored else f"(?s)^{_ANY_FOLDERS}"


def _segments(body: str) -> str:
    *folders, last = body.split("/")
    leading = "".join(_ANY_FOLDERS if folder == "**" else f"{_segment(folder)}/" for folder in folders)
    return leading + (".+" if last == "**" else _segment(last))


def _segment(segment: str) -> str:
    return "".join(map(_token, _TOKEN.findall(segment)))


def _token(token: str) -> str:
    if token.startswith("*"):
        return "[^/]*"
    if token == "?":
        return "[^/]"
    if token.startswith("[") and len(token) > 1:
        negated = token[1] in "!^"
        members = "".join(char if char == "-" else _literal(char) for char in token[1 + negated : -1])
        return f"[^/{members}]" if negated else f"[{members}]"
    return _literal(token[-1])


def _literal(char: str) -> str:
    return f"\\{char}" if char in r"\.+*?()|[]{}^$" else char
