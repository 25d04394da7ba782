"""Reads YAML that anyone may have written, within limits, and converts no value.

Scalars stay text, so `1.30`, `0000` and the date `2023-14-05` arrive as written.
"""

import re
from collections.abc import Iterator
from typing import Any

import yaml

MOST_CHARACTERS = 4_000_000
MOST_DEPTH = 64
# Counted with every alias expanded, which stops a small file from standing for a huge one.
MOST_VALUES = 500_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULL = frozenset({"", "~", "null", "Null", "NULL"})
_NOT_A_STRING = re.compile(r"[-+]?\d+(?:\.\d*)?|true|True|TRUE|false|False|FALSE")


class Unreadable(Exception):
    """The message never quotes the file, which may hold addresses."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.line = line


class Mapping(dict[str, Any]):
    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


class Unquoted(str):
    """A scalar that YAML would take for a number or a truth value."""


def load(text: str) -> Any:
    """The first document, as mappings, lists, text and None."""
    if len(text) > MOST_CHARACTERS:
        raise Unreadable(f"it is larger than {MOST_CHARACTERS // 10**6} MB")
    try:
        builder = _Builder(yaml.parse(text, _LOADER))
        first = next((event for event in builder.events if isinstance(event, yaml.NodeEvent)), None)
        document = builder.value(first, 0) if first else None
        # What follows the top value is only found to be wrong when the document's end is asked for.
        next(builder.events, None)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Unreadable(f"it is not valid YAML ({error.problem})", line) from None
    except (yaml.YAMLError, UnicodeError):
        raise Unreadable("it is not valid YAML (it holds control characters)") from None
    return document


def texts(value: Any) -> list[str]:
    """The scalars of a list. Absent, null and empty are alike, and a lone scalar is a list of one."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, str)]


def text_of(value: Any) -> str:
    return " ".join(value.split()) if isinstance(value, str) else ""


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0

    def value(self, event: Any, depth: int) -> Any:
        before, line = self._values, event.start_mark.line + 1
        if depth > MOST_DEPTH:
            raise Unreadable(f"it is nested more than {MOST_DEPTH} deep", line)
        if before > MOST_VALUES:
            raise Unreadable(f"it holds more than {MOST_VALUES:,} values", line)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise Unreadable("it uses an alias (*) that is not defined", line)
            built, size = self._anchors[event.anchor]
            self._values += size
            return built
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            built = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            built = [self.value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            built = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (built, self._values - before)
        return built

    def _mapping(self, depth: int) -> Mapping:
        mapping = Mapping()
        for event in self._until(yaml.MappingEndEvent):
            key, value = self.value(event, depth), self.value(next(self.events), depth)
            if key == "<<":
                merged = [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, Mapping)]
                entries = {
                    name: item for each in reversed(merged) for name, item in each.items() if name not in mapping
                }
            else:
                entries = {str(key): value} if isinstance(key, str) else {}
            mapping.update(entries)
            mapping.lines.update(dict.fromkeys(entries, event.start_mark.line + 1))
        return mapping

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self.events), end):
            yield event


def _scalar(event: yaml.ScalarEvent) -> str | None:
    if event.style:
        return str(event.value)
    if event.value in _NULL:
        return None
    return Unquoted(event.value) if _NOT_A_STRING.fullmatch(event.value) else str(event.value)
