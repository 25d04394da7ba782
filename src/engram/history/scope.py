"""Finds the file or folder that a user means, as the tree stood at the time asked about."""

import difflib
import posixpath
import unicodedata
from dataclasses import dataclass, field
from typing import Literal

from engram.core import clock
from engram.core.answer import Answer, Node, Row
from engram.core.text import listing
from engram.graph.inquiry import Inquiry
from engram.history.kinds import CODE
from engram.history.naming import path_id, shown_path

# Openings for a query: each binds `file` to the files of `$scope`, deleted ones included.
FILES_OF = {
    "File": "MATCH (file:File {id: $scope})",
    "Directory": """MATCH (root:Directory {id: $scope}) WITH root
MATCH (root)<-[:CHILD_OF*0..]-(folder:Directory) WITH folder
MATCH (folder)<-[place:CHILD_OF]-(file:File)
WHERE place.valid_from <= $as_of AND $as_of < place.valid_to""",
    "Module": """MATCH (module:Module {id: $scope}) WITH module
MATCH (module)<-[place:IN]-(file:File)
WHERE place.valid_from <= $as_of AND $as_of < place.valid_to""",
}

_FILES_AT = """
UNWIND $folders AS id
MATCH (folder:Directory {id: id}) WITH folder
MATCH (folder)<-[place:CHILD_OF]-(file:File) WHERE place.path = $path
WITH folder, place AS asked, file
MATCH (file)-[place:CHILD_OF]->(:Directory)
RETURN file.id AS id, folder.repository AS repository, asked.valid_from AS asked_from,
       place.path AS path, place.valid_from AS valid_from, place.gone_at AS gone_at
ORDER BY asked_from DESC, valid_from"""

_FOLDERS_AT = """
UNWIND $folders AS id
MATCH (folder:Directory {id: id})
RETURN folder.id AS id, folder.repository AS repository, folder.path AS path,
       folder.valid_from AS valid_from, folder.valid_to AS gone_at"""

_PATHS_CONTAINING = """
MATCH (file:File)-[place:CHILD_OF]->(:Directory)
WHERE place.valid_from <= $as_of AND $as_of < place.gone_at
  AND all(word IN $words WHERE toLower(place.path) CONTAINS word)
RETURN 'File' AS label, file.id AS id, file.repository AS repository, place.path AS path, file.kind AS kind
UNION
MATCH (folder:Directory)
WHERE folder.valid_from <= $as_of AND $as_of < folder.valid_to
  AND all(word IN $words WHERE toLower(folder.path) CONTAINS word)
RETURN 'Directory' AS label, folder.id AS id, folder.repository AS repository, folder.path AS path, '' AS kind"""

_LEFT_OUT = """
MATCH (part:LeftOut) WHERE part.repository IN $repositories AND ($path + '/') STARTS WITH (part.path + '/')
RETURN part.kind AS kind LIMIT 1"""

_SUGGESTIONS = 8


@dataclass(frozen=True)
class Scope:
    """A file, a folder or a module. `id` is that of its node."""

    label: Literal["File", "Directory", "Module"]
    id: int | str
    repository: str
    path: str
    name: str

    @property
    def node(self) -> Node:
        return Node(self.label, self.name)

    def query(self, rest: str) -> str:
        """A query that goes on from `file`, bound to each file here. Pass `scope=scope.id`."""
        return f"{FILES_OF[self.label]}\nWITH file{rest}"


@dataclass(frozen=True)
class Unresolved:
    """Why a name leads to no one thing, and what may have been meant."""

    reason: str
    near_matches: list[str] = field(default_factory=list)

    def answer(self, inquiry: Inquiry) -> Answer:
        if self.near_matches:
            inquiry.note(f"Did you mean {listing(self.near_matches, 'or')}?")
        return inquiry.no_evidence(self.reason, {"near_matches": self.near_matches})


def split_path(inquiry: Inquiry, text: str) -> tuple[list[str], str]:
    """The repositories that a written path may be in, and the path within them ("" for the root)."""
    names = [repository["name"] for repository in inquiry.repositories]
    prefix, colon, rest = text.partition(":")
    if colon:
        for repository in inquiry.repositories:
            if prefix.lower() in (repository["name"].lower(), repository["url"].rpartition("/")[2].lower()):
                names, text = [repository["name"]], rest
                break
    path = posixpath.normpath(text).strip("/")
    return names, "" if path == "." else path


def show(inquiry: Inquiry, repository: str, path: str) -> str:
    return shown_path(repository, path, several=len(inquiry.repositories) > 1)


def find_scope(inquiry: Inquiry, text: str) -> Scope | Unresolved:
    """By exact path, by a path the file had at another time, or by a fragment that fits only one."""
    found = _find_as_spelled(inquiry, text)
    if isinstance(found, Unresolved):
        # Windows writes backslashes, and macOS may keep an accent apart from its letter.
        for form in ("NFC", "NFD"):
            spelling = unicodedata.normalize(form, text.replace("\\", "/"))
            if spelling != text and isinstance(other := _find_as_spelled(inquiry, spelling), Scope):
                return other
    return found


def _find_as_spelled(inquiry: Inquiry, text: str) -> Scope | Unresolved:
    repositories, path = split_path(inquiry, text)
    files = inquiry.rows(
        _FILES_AT, folders=[path_id(each, posixpath.dirname(path)) for each in repositories], path=path
    )
    current = [row for row in files if _holds(inquiry, row)]
    exact = [_scope(inquiry, "File", row) for row in current if row["path"] == path]
    folders = []
    if not exact:
        folders = inquiry.rows(_FOLDERS_AT, folders=[path_id(each, path) for each in repositories])
        exact = [_scope(inquiry, "Directory", row) for row in folders if _holds(inquiry, row)]
    if exact:
        return _only(text, list(dict.fromkeys(exact)))
    if current:
        scope = _scope(inquiry, "File", current[0])
        inquiry.note(f"{text} is named {scope.name} on {clock.day(inquiry.as_of)}; its history is followed.")
        return scope
    if left_out := inquiry.rows(_LEFT_OUT, repositories=repositories, path=path):
        return Unresolved(f"{text} is {left_out[0]['kind']}, so it is left out: changing it shows no knowledge of it.")
    matches = [row for row in paths_containing(inquiry, [path.lower()]) if row["repository"] in repositories]
    if files or folders:
        return Unresolved(_absence(inquiry, text, files or folders), _names(inquiry, _best_fits(path, matches)))
    if not matches:
        return Unresolved(f"No file or folder matches '{text}'.", near_paths(inquiry, path))
    best = _best_fits(path, matches)
    code = [row for row in best if row["kind"] == CODE]
    if len(best) > 1 and len(code) == 1 and all(row["label"] == "File" for row in best):
        inquiry.note(f"'{text}' also fits {listing(_names(inquiry, [row for row in best if row not in code]))}.")
        best = code
    return _only(text, [_scope(inquiry, row["label"], row) for row in best])


def paths_containing(inquiry: Inquiry, words: list[str]) -> list[Row]:
    """The files and folders of that time whose path holds all these lower-case words."""
    return inquiry.rows(_PATHS_CONTAINING, words=words)


def near_paths(inquiry: Inquiry, text: str) -> list[str]:
    """Paths whose last part is spelled most like that of `text`."""
    by_stem: dict[str, list[Row]] = {}
    for row in paths_containing(inquiry, []):
        by_stem.setdefault(_stem(row["path"]), []).append(row)
    near = [row for stem in difflib.get_close_matches(_stem(text), by_stem, 5, 0.7) for row in by_stem[stem]]
    near.sort(key=lambda row: -difflib.SequenceMatcher(None, text, row["path"][-len(text) - 4 :]).ratio())
    return [show(inquiry, row["repository"], row["path"]) for row in near[:5]]


def _holds(inquiry: Inquiry, row: Row) -> bool:
    return bool(row["valid_from"] <= inquiry.as_of < row["gone_at"])


def _scope(inquiry: Inquiry, label: Literal["File", "Directory"], row: Row) -> Scope:
    return Scope(label, row["id"], row["repository"], row["path"], show(inquiry, row["repository"], row["path"]))


def _only(text: str, scopes: list[Scope]) -> Scope | Unresolved:
    if len(scopes) == 1:
        return scopes[0]
    names = sorted((scope.name for scope in scopes), key=lambda name: (len(name), name))
    return Unresolved(f"'{text}' fits {len(scopes):,} paths: name one.", names[:_SUGGESTIONS])


def _absence(inquiry: Inquiry, text: str, places: list[Row]) -> str:
    ended = [row["gone_at"] for row in places if row["gone_at"] <= inquiry.as_of]
    if not ended:
        return f"{text} did not exist yet: it was added on {clock.day(min(row['valid_from'] for row in places))}."
    last_day = clock.day(max(ended) - clock.DAY)
    return f"{text} was removed on {clock.day(max(ended))}; --as-of {last_day} asks about it as it was."


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0].lower()


def _best_fits(fragment: str, matches: list[Row]) -> list[Row]:
    """Whole trailing components, with or without the ending; else a part of the last name."""
    fragment = "/" + fragment.lower()
    last_part = fragment.rpartition("/")[2]
    paths = [("/" + row["path"].lower(), row) for row in matches]
    return [
        row for path, row in paths if path.endswith(fragment) or posixpath.splitext(path)[0].endswith(fragment)
    ] or [row for path, row in paths if last_part in path.rpartition("/")[2]]


def _names(inquiry: Inquiry, rows: list[Row]) -> list[str]:
    return sorted((show(inquiry, row["repository"], row["path"]) for row in rows), key=len)[:_SUGGESTIONS]
