"""The paths that a question about ownership is asked of. Unlike a scope, a target need not exist yet."""

import difflib
from dataclasses import dataclass, field
from typing import NamedTuple

from engram.core.answer import Node
from engram.core.errors import BadInput
from engram.core.text import listing, shorten
from engram.governance.rulebook import folders_above
from engram.graph.inquiry import Inquiry
from engram.history.naming import path_id
from engram.history.scope import near_paths, show, split_path

_LONGEST_PATH = 4096

_FOLDERS = """
UNWIND $folders AS id
MATCH (folder:Directory {id: id}) WHERE folder.valid_from <= $as_of AND $as_of < folder.valid_to
RETURN folder.repository AS repository, folder.path AS path"""

_FILES = """
UNWIND $folders AS id
MATCH (folder:Directory {id: id}) WITH folder
MATCH (folder)<-[place:CHILD_OF]-()
WHERE place.path IN $paths AND place.valid_from <= $as_of AND $as_of < place.gone_at
RETURN folder.repository AS repository, place.path AS path"""

# What the deepest of these folders holds.
_BESIDE = """
UNWIND $folders AS id
MATCH (folder:Directory {id: id}) WHERE folder.valid_from <= $as_of AND $as_of < folder.valid_to
WITH folder ORDER BY size(folder.path) DESC LIMIT 1
MATCH (folder)<-[place:CHILD_OF]-(child)
WHERE coalesce(place.valid_from, child.valid_from) <= $as_of AND $as_of < coalesce(place.gone_at, child.valid_to)
RETURN coalesce(place.path, child.path) AS path"""

_LEFT_OUT = "MATCH (part:LeftOut) WHERE part.id IN $ids RETURN part.id AS id"


class Target(NamedTuple):
    repository: str
    path: str
    name: str
    is_folder: bool
    exists: bool

    @property
    def probe(self) -> str:
        """The file to look up in a rulebook: for a folder, one of no particular name directly in it."""
        return f"{self.path}/\ufffd".lstrip("/") if self.is_folder else self.path

    @property
    def folder(self) -> str:
        return self.path if self.is_folder else self.path.rpartition("/")[0]

    @property
    def node(self) -> Node:
        return Node("Directory" if self.is_folder else "File", self.name)


@dataclass
class IntendedChange:
    targets: list[Target]
    # Person ids.
    authors: set[int] = field(default_factory=set)
    # Of its commits, if it has any.
    messages: list[str] = field(default_factory=list)
    from_diff: bool = False


def find_targets(inquiry: Inquiry, texts: list[str], preferred: str = "") -> list[Target]:
    """In a project of several repositories, a bare path belongs to the one that has most of it, or the preferred."""
    asked = {text: _split(inquiry, text) for text in texts}
    ids = sorted(
        {
            path_id(name, each)
            for names, path in asked.values()
            for name in names
            for each in (path, *folders_above(path))
        }
    )
    parents = sorted({path_id(name, path.rpartition("/")[0]) for names, path in asked.values() for name in names})
    paths = [path for _, path in asked.values()]
    files = {(row["repository"], row["path"]) for row in inquiry.rows(_FILES, folders=parents, paths=paths)}
    folders, left_out = set(), set()
    if any((name, path) not in files for names, path in asked.values() for name in names):
        folders = {(row["repository"], row["path"]) for row in inquiry.rows(_FOLDERS, folders=ids)}
        left_out = {row["id"] for row in inquiry.rows(_LEFT_OUT, ids=ids)}
    targets = []
    for text, (names, path) in asked.items():
        steps = (path, *folders_above(path))
        depth = {name: sum((name, each) in folders or (name, each) in files for each in steps) for name in names}
        best = [name for name in names if depth[name] == max(depth.values())]
        best = [preferred] if preferred in best else best
        if len(best) > 1:
            choices = listing([show(inquiry, name, path) for name in best], "or")
            raise BadInput(f"'{text}' could be in {len(best)} repositories: write {choices}")
        place = (best[0], path)
        is_folder = place not in files and (place in folders or not path or text.endswith("/"))
        exists = place in files or place in folders or any(path_id(best[0], each) in left_out for each in steps)
        targets.append(Target(*place, show(inquiry, *place), is_folder, exists))
    return list(dict.fromkeys(targets))


def note_if_new(inquiry: Inquiry, targets: list[Target]) -> None:
    """A lone path that does not exist may be a slip."""
    if len(targets) == 1 and not targets[0].exists:
        near = _likely_meant(inquiry, targets[0])
        hint = f" Did you mean {listing(near, 'or')}?" if near else ""
        inquiry.note(f"{targets[0].name} does not exist, so it is taken as new.{hint}")


def _likely_meant(inquiry: Inquiry, target: Target) -> list[str]:
    """A bare name may be meant for any folder. Otherwise only the first part that is missing is taken for a slip."""
    if "/" not in target.path:
        return near_paths(inquiry, target.path)[:3]
    chain = [path_id(target.repository, each) for each in folders_above(target.path)]
    beside = {row["path"] for row in inquiry.rows(_BESIDE, folders=chain)}
    depth = max((path.count("/") for path in beside), default=0)
    parts = target.path.split("/")
    names = sorted(path.rpartition("/")[2] for path in beside)
    near = difflib.get_close_matches(parts[depth], names, 3, 0.8)
    return [show(inquiry, target.repository, "/".join([*parts[:depth], name, *parts[depth + 1 :]])) for name in near]


def describe(targets: list[Target]) -> str:
    if len(targets) > 1:
        return f"these {len(targets):,} paths"
    return "the repository's root" if targets[0].name == "." else targets[0].name


def _split(inquiry: Inquiry, text: str) -> tuple[list[str], str]:
    if len(text) > _LONGEST_PATH:
        raise BadInput(f"'{shorten(text, 40)}' is longer than any path can be: give a path in the repository")
    names, path = split_path(inquiry, text)
    if path == ".." or path.startswith("../"):
        raise BadInput(f"{text} is outside the repository: give a path from its root")
    return names, path
