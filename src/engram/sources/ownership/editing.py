"""Adds and removes names in ownership files, and leaves every other byte as it is."""

import re
from typing import Any

import yaml

from engram.sources.ownership.codeowners import PATTERN
from engram.sources.ownership.prow import normalise
from engram.sources.ownership.records import GITLAB


class NotEditable(Exception):
    """The file is laid out in a way that a line edit cannot follow."""


def with_name(text: str, keys: tuple[str, ...], name: str) -> str:
    """YAML with a name at the end of the list under these keys, which is made if it is missing."""
    parent = _node_at(text, keys[:-1])
    key, items = _entry(parent, keys[-1])
    written = name if isinstance(yaml.safe_load(name), str) else f'"{name}"'
    if not isinstance(items, yaml.SequenceNode):
        if not isinstance(parent, yaml.MappingNode) or parent.flow_style:
            raise NotEditable
        indent = " " * parent.value[0][0].start_mark.column
        model = next((each for _, each in parent.value if _is_block_list(each)), None)
        item = (_bullet(text, model.value[0]) if model else f"{indent}- ") + written
        if key:
            return _after_line(text, key.end_mark.index, [item])
        return _after_line(text, _end(parent), [f"{indent}{keys[-1]}:", item])
    if any(normalise(each.value) == name for each in items.value):
        return text
    if items.flow_style:
        return _rewritten(text, items, [*(_source(text, each) for each in items.value), written])
    return _after_line(text, _end(items), [_bullet(text, items.value[-1]) + written])


def without_name(text: str, keys: tuple[str, ...], name: str, *, keep_key: bool = False) -> str:
    """YAML without this name in the list under these keys. A list that is left empty may lose its key."""
    key, items = _entry(_node_at(text, keys[:-1]), keys[-1])
    if not isinstance(items, yaml.SequenceNode):
        return text
    unwanted = [each for each in items.value if normalise(each.value) == name]
    if items.flow_style and unwanted:
        return _rewritten(text, items, [_source(text, each) for each in items.value if each not in unwanted])
    for node in reversed([key, *unwanted] if unwanted == items.value != [] and not keep_key else unwanted):
        start, end = _line_around(text, node.start_mark.index)
        text = text[:start] + text[end:]
    return text


def with_owners(line: str, dialect: str, owners: list[str], added: list[str], removed: list[str]) -> str:
    """A CODEOWNERS line with other owners. `owners` are its present ones, which may be its section's."""
    parts = re.fullmatch(rf"(\s*{PATTERN.pattern})([^#]*?)(\s*(?:#.*)?)", line, re.DOTALL)
    if not parts:
        raise NotEditable
    pattern, listed, ending = parts.groups()
    words = re.findall(r"[^\s,]+", listed)
    if not words and dialect == GITLAB:
        words = [name if "@" in name else f"@{name}" for name in owners]
    kept = [word for word in words if normalise(word) not in removed]
    kept += [f"@{name}" for name in added if name not in owners]
    gap = listed[: len(listed) - len(listed.lstrip())] or " "
    return pattern + gap + " ".join(kept) + ending


def line_ending(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _node_at(text: str, keys: tuple[str, ...]) -> Any:
    try:
        node = yaml.compose(text, yaml.BaseLoader)
    except yaml.YAMLError:
        raise NotEditable from None
    for key in keys:
        node = _entry(node, key)[1]
    return node


def _entry(mapping: Any, wanted: str) -> tuple[Any, Any]:
    """Of two entries with one key, the later holds."""
    entries = reversed(mapping.value) if isinstance(mapping, yaml.MappingNode) else ()
    return next((entry for entry in entries if str(entry[0].value).lower() == wanted.lower()), (None, None))


def _is_block_list(node: Any) -> bool:
    return isinstance(node, yaml.SequenceNode) and not node.flow_style


def _end(node: Any) -> int:
    """Where its last value ends. A block's own end mark lies past the comments that follow it."""
    while not isinstance(node, yaml.ScalarNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _source(text: str, node: Any) -> str:
    return text[node.start_mark.index : node.end_mark.index]


def _rewritten(text: str, flow_list: Any, items: list[str]) -> str:
    return f"{text[: flow_list.start_mark.index]}[{', '.join(items)}]{text[flow_list.end_mark.index :]}"


def _bullet(text: str, item: Any) -> str:
    return text[_line_around(text, item.start_mark.index)[0] : item.start_mark.index]


def _line_around(text: str, index: int) -> tuple[int, int]:
    return text.rfind("\n", 0, index) + 1, text.find("\n", index) + 1 or len(text)


def _after_line(text: str, index: int, lines: list[str]) -> str:
    end, ending = _line_around(text, index)[1], line_ending(text)
    before = text[:end] if text[:end].endswith("\n") else text[:end] + ending
    return before + "".join(line + ending for line in lines) + text[end:]
