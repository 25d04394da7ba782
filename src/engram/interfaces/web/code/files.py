"""The files that the Code view may show: those that git tracks in a commit that was built."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from engram.code.commits import commit_info
from engram.code.view import CodeView, split_lines
from engram.core.errors import BadInput
from engram.core.text import shorten
from engram.history.naming import shown_path
from engram.history.subjects import Unresolved
from engram.sources.git.checkout import Checkout
from engram.sources.git.program import GitError, git_text

_LARGEST_FILE = 2_000_000
_COMMIT = "SELECT sha, position FROM code_commits WHERE +repository_id = ? AND sha >= ? AND sha < ? || 'g' LIMIT 2"


class Entry(NamedTuple):
    # As the user would write it.
    path: str
    label: str
    is_folder: bool


class Files:
    """One repository's tree at one commit. Text comes from git's objects, never from the working tree."""

    def __init__(self, view: CodeView, *, several: bool) -> None:
        self.view, self._several = view, several

    def at(self, commit: str) -> "Files":
        """The same repository just after a commit, given by its id or the start of it."""
        store, repository = self.view.store, self.view.repository
        found = store.rows(_COMMIT, (repository.id, commit.lower(), commit.lower()))
        if len(found) != 1:
            raise BadInput(f"'{shorten(commit, 40)}' names no commit that was built: choose a step of a line's story")
        view = CodeView(store, repository, commit_info(self.view, found[0][0]).at)
        view.commit, view.position = found[0]
        return Files(view, several=self._several)

    def name(self, path: str) -> str:
        return shown_path(self.view.repository.name, path, several=self._several)

    @cached_property
    def blobs(self) -> dict[str, str]:
        """By path. Without the clone, only today's files are known, less the vendored and generated ones."""
        if self.view.checkout and self.view.commit:
            with suppress(GitError):
                return _tracked(replace(self.view.checkout, head=self.view.commit))
        sql = "SELECT path, blob FROM code_files WHERE repository_id = ?"
        return dict(self.view.store.rows(sql, (self.view.repository.id,)))

    def entries(self, folder: str) -> list[Entry]:
        """What a folder holds, folders first."""
        prefix = f"{folder}/".lstrip("/")
        inside = {path[len(prefix) :].partition("/")[:2] for path in self.blobs if path.startswith(prefix)}
        entries = [Entry(self.name(prefix + label), label, bool(slash)) for label, slash in inside]
        return sorted(entries, key=lambda each: (not each.is_folder, each.label.lower(), each.label))

    def text(self, path: str) -> list[str] | Unresolved:
        view, blob, size = self.view, self.blobs[path], None
        if view.checkout:
            with suppress(GitError):
                size = int(git_text(view.checkout.folder, "cat-file", "-s", blob))
        if size is None:
            return Unresolved("Code is read from the project's clone, which is not here or lacks this file.")
        if size > _LARGEST_FILE:
            return Unresolved(f"This file has {size / 1e6:,.1f} MB, and only those up to 2 MB are shown.")
        content = view.content(blob) or b""
        if b"\0" in content[:8000]:
            return Unresolved("This is a binary file.")
        return [line.removesuffix("\r") for line in split_lines(content)] or Unresolved("This file is empty.")


@lru_cache(maxsize=8)
def _tracked(checkout: Checkout) -> dict[str, str]:
    return {path: blob for path, (blob, _) in checkout.tree().items()}
