"""Reads the teams of a Kubernetes-style `sigs.yaml`. Of each person, only the handle is taken."""

import functools
import re
from typing import Any, NamedTuple

from engram.core.text import slug
from engram.sources.bounded_yaml import MOST_CHARACTERS, Mapping, Unreadable, load, text_of
from engram.sources.handles import handles_in

CHAIR, LEAD = "chair", "lead"

_PREFIXES = {"sigs": "sig", "workinggroups": "wg", "committees": "committee", "usergroups": "ug"}
_TOP_KEY = re.compile(r"\n(\w+):[ \t]*(?=\n)")
_ANCHOR = re.compile(r" &(?<=[:-] &)\w")


class Team(NamedTuple):
    name: str
    title: str
    leaders: tuple[tuple[str, str], ...]


def read_teams(text: str) -> list[Team]:
    """Raises `Unreadable`."""
    if len(text) <= MOST_CHARACTERS and not _ANCHOR.search(text):
        try:
            if teams := [team for piece in _one_group_at_a_time(text) for team in _teams_of_piece(piece)]:
                return teams
        except Unreadable:
            pass
    return _teams(text)


def _one_group_at_a_time(text: str) -> list[str]:
    """The file is large and has many versions, which differ in one group; cut up, only that one is parsed again."""
    _, *parts = _TOP_KEY.split(f"\n{text}")
    pieces = []
    for key, body in zip(parts[::2], parts[1::2], strict=True):
        if key in _PREFIXES and (first := re.search(r"(?m)^ *- ", body)):
            items = f"\n{body}".split(f"\n{first[0]}")[1:]
            pieces += [f"{key}:\n{first[0]}{item}\n" for item in items]
    return pieces


def _teams(text: str) -> list[Team]:
    document = load(text)
    if not isinstance(document, Mapping):
        raise Unreadable("it is not a YAML mapping")
    teams = (_team(prefix, group) for key, prefix in _PREFIXES.items() for group in _mappings(document.get(key)))
    return [team for team in teams if team]


_teams_of_piece = functools.lru_cache(maxsize=256)(_teams)


def _team(prefix: str, group: Mapping) -> Team | None:
    title = text_of(group.get("name"))
    name = text_of(group.get("dir")).lower() or (title and f"{prefix}-{slug(title)}")
    leadership = group["leadership"] if isinstance(group.get("leadership"), Mapping) else {}
    # Before there were chairs and technical leads, a group had only `leads`.
    people = {CHAIR: leadership.get("chairs") or group.get("leads"), LEAD: leadership.get("tech_leads")}
    leaders = tuple(
        (role, handle)
        for role, listed in people.items()
        for person in _mappings(listed)
        for handle in handles_in(text_of(person.get("github")))
    )
    return Team(name, title, leaders) if name else None


def _mappings(value: Any) -> list[Mapping]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []
