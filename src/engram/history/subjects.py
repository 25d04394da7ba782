"""Classifies what a person typed as a subject, by its form alone. `paths.py` then looks a path up in the project."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from engram.core.answer import Answer
from engram.core.text import listing
from engram.sources.git.checkout import Checkout, find_checkout

if TYPE_CHECKING:
    from engram.store.graph.context import QueryContext

_NUMBERED_CHANGE = re.compile(r"([\w.-]*)[#!](\d{1,9})")
# At least one digit, so that a word such as "defaced" is not taken for a commit id.
_COMMIT = re.compile(r"(?:([\w.-]+)@)?((?=[a-f]*\d)[0-9a-f]{7,64})", re.IGNORECASE)
_NAME_IN_REPOSITORY = re.compile(r"([\w.-]+):([^:./\\][^/\\]*)")
_LINES = re.compile(r"(.+?)(?::|#L)(\d{1,9})(?:[-,]L?(\d{1,9})|:\d+)?:?")


@dataclass(frozen=True)
class FilePath:
    """A file or folder: `src/app.py`, `./Makefile`, `.`, `repo:docs`."""

    path: str


@dataclass(frozen=True)
class LineRange:
    """`FILE:12`, `FILE:12-20`, a compiler's `FILE:12:5`, or a link's `FILE#L12`."""

    path: str
    first: int
    last: int

    @property
    def suffix(self) -> str:
        return f":{self.first}" if self.first == self.last else f":{self.first}-{self.last}"


@dataclass(frozen=True)
class SymbolInFile:
    """`FILE::NAME`."""

    path: str
    name: str


@dataclass(frozen=True)
class ChangeReference:
    """`#12`, `!12` or `repo#12`, with a number; a commit id or `repo@id`, with a sha. The repository may be empty."""

    repository: str
    number: int | None = None
    sha: str | None = None


@dataclass(frozen=True)
class BareName:
    """One word. Only the project can tell a file (`app.py`) from a symbol (`Flask.run`) or a topic (`caching`)."""

    name: str


@dataclass(frozen=True)
class Words:
    """Several words. A path with a space in it reads as words too, so try `find_scope` on them first."""

    text: str


Subject = FilePath | LineRange | SymbolInFile | ChangeReference | BareName | Words


@dataclass(frozen=True)
class Unresolved:
    """Why a name matches nothing or too much, and what may have been meant."""

    reason: str
    near_matches: list[str] = field(default_factory=list)

    def answer(self, ctx: "QueryContext") -> Answer:
        if self.near_matches:
            ctx.note(f"Did you mean {listing(self.near_matches, 'or')}?")
        return ctx.no_evidence(self.reason, {"near_matches": self.near_matches})


def classify(text: str) -> Subject:
    text = text.strip()
    if found := _NUMBERED_CHANGE.fullmatch(text):
        return ChangeReference(found[1], number=int(found[2]))
    if found := _COMMIT.fullmatch(text):
        return ChangeReference(found[1] or "", sha=found[2].lower())
    path, _, name = text.partition("::")
    # Without a slash or a dot, `Parser::next` is a qualified name.
    if len(name.split()) == 1 and _has_path_marks(path):
        return SymbolInFile(path, name)
    if (found := _LINES.fullmatch(text)) and (" " not in found[1] or _has_path_marks(found[1])):
        return LineRange(found[1], int(found[2]), int(found[3] or found[2]))
    if len(text.split()) != 1:
        return Words(text)
    is_path = text.startswith((".", "~")) or re.search(r"[/\\]|(?<!:):(?!:)", text)
    return FilePath(text) if is_path else BareName(text)


def split_name(subject: Subject) -> tuple[str, str] | None:
    """A repository, which may be empty, and one word: of `main`, or of `api:main`, which may also be a path."""
    if isinstance(subject, FilePath) and (found := _NAME_IN_REPOSITORY.fullmatch(subject.path)):
        return found[1], found[2]
    return ("", subject.name) if isinstance(subject, BareName) else None


def locate(text: str, *, root: Path | None = None) -> tuple[Checkout, str] | None:
    """For a subject that is absolute or relative to the working folder: its clone, and the subject from that root.

    None for any other text, which is read from the repository's root as it stands. That includes a path
    which is relative to that root, unless it is found under `root`.
    """
    subject, suffix = classify(text), ""
    if isinstance(subject, LineRange | SymbolInFile) and not os.path.lexists(text):
        text, suffix = subject.path, text.strip().removeprefix(subject.path)
    path = Path(os.path.expanduser(text))  # noqa: PTH111 - pathlib raises on an unknown ~user
    with suppress(OSError):
        is_here = os.path.lexists(path) or text.startswith(".")
        if root and text and (is_here or os.path.lexists(root / path)):
            path = path.absolute() if is_here else root / path
        if path.is_absolute() or (is_here and not Path(".git").exists()):
            path = Path(os.path.abspath(path))  # noqa: PTH100 - keeps symlinks
            folder = next(each for each in (path, *path.parents) if each.is_dir())
            real = folder.resolve() / path.relative_to(folder)
            if (checkout := find_checkout(folder)) and real.is_relative_to(checkout.folder):
                return checkout, real.relative_to(checkout.folder).as_posix() + suffix
    return None


def _has_path_marks(text: str) -> bool:
    return any(mark in text for mark in "./\\")
