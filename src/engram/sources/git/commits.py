"""Reads commits with the files they changed. It uses git's plumbing, which ignores display settings."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import batched, chain
from typing import NamedTuple

from engram.core.text import decode
from engram.sources.git.checkout import Checkout, lines_of
from engram.sources.git.program import GitError, git, git_text, in_parts

ADDED, MODIFIED, DELETED, RENAMED = "A", "M", "D", "R"
# A rename or a change of mode that left the content as it was.
MOVED, UNCHANGED = "V", "U"

_SUBMODULE_MODE = "160000"
_FORMAT = "%H%x00%an%x00%ae%x00%ct%x00%B"
_BATCH = 1500
_MOST_TO_READ_AHEAD = 20_000


class Commit(NamedTuple):
    sha: str
    author_name: str
    author_address: str
    committed_at: int
    message: str
    # (what happened, path, former path or ""). A merge commit lists none.
    files: list[tuple[str, str, str]]


class History(NamedTuple):
    """All of a repository's commits, read ahead of its turn in a build."""

    ancestry: dict[str, str]
    # Oldest first.
    commits: list[Commit]


def read_history(checkout: Checkout) -> History | None:
    """None for a history that is too long to hold in memory, or that git refuses to list."""
    with suppress(GitError):
        if len(ancestry := read_ancestry(checkout)) <= _MOST_TO_READ_AHEAD:
            return History(ancestry, list(chain.from_iterable(read_commits(checkout, list(reversed(ancestry))))))
    return None


def read_ancestry(checkout: Checkout) -> dict[str, str]:
    """Every commit behind the newest one, with its parents separated by spaces."""
    return _with_parents(git(checkout.folder, "rev-list", "--parents", checkout.head, "--"))


def read_ancestry_since(checkout: Checkout, earlier_head: str) -> dict[str, str] | None:
    """The same for only the commits on top of an earlier head; None unless first parents lead back to that."""
    # Git refuses with 128 once the earlier head has been pruned.
    ancestry = _with_parents(
        git(checkout.folder, "rev-list", "--parents", checkout.head, f"^{earlier_head}", "--", accept=(0, 128))
    )
    sha = checkout.head
    while sha in ancestry:
        sha = ancestry[sha].partition(" ")[0]
    return ancestry if sha == earlier_head else None


def _with_parents(listed: bytes) -> dict[str, str]:
    return {sha: parents for sha, _, parents in (line.partition(" ") for line in listed.decode().splitlines())}


def read_commits(checkout: Checkout, shas: Sequence[str]) -> Iterator[list[Commit]]:
    """The named commits, in batches that several git processes read at once."""
    pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
    try:
        yield from pool.map(partial(_read_batch, checkout), batched(shas, _BATCH))
    finally:
        pool.shutdown(cancel_futures=True)


def _read_batch(checkout: Checkout, shas: Sequence[str]) -> list[Commit]:
    """Without a commit's blobs, only exact renames are found. Without its trees, it lists no files."""

    def read(some: Sequence[str], *command: str) -> list[Commit]:
        form = ("--stdin", "-z", "--no-abbrev", "--encoding=UTF-8", f"--format={_FORMAT}")
        return _parse(git(checkout.folder, *command, *form, stdin=lines_of(some)))

    def with_files(some: Sequence[str], renames: str = "-M100%") -> list[Commit]:
        return read(some, "diff-tree", "--always", "--root", "-r", "--raw", renames, "-l3000")

    try:
        return with_files(shas, "-M")
    except GitError:
        bare = read(shas, "log", "--no-walk=unsorted", "--no-mailmap")
        whole = {each.sha: each for each in chain.from_iterable(in_parts(with_files, checkout.with_trees(shas)))}
        return [whole.get(each.sha, each) for each in bare]


def _parse(output: bytes) -> list[Commit]:
    commits: list[Commit] = []
    fields = iter(_fields(output)[:-1])
    for field in fields:
        if ":" not in field:
            name, address, at, message = next(fields), next(fields), next(fields), next(fields)
            seconds = int(at) if at.isdigit() and len(at) < 12 else 0
            commits.append(Commit(field.lstrip("\n"), name, address, seconds, message, []))
            continue
        old_mode, new_mode, old_blob, new_blob, status = field.split()
        path, former = next(fields), ""
        if status[0] == "R":
            path, former = next(fields), path
            action = MOVED if old_blob == new_blob else RENAMED
        elif status in (ADDED, DELETED):
            action = status
        else:
            action = UNCHANGED if old_blob == new_blob else MODIFIED
        if _SUBMODULE_MODE not in (old_mode[1:], new_mode):
            commits[-1].files.append((action, path, former))
    return commits


def _fields(output: bytes) -> list[str]:
    try:
        return output.decode().split("\0")
    except UnicodeDecodeError:
        return list(map(decode, output.split(b"\0")))


class Edit(NamedTuple):
    commit: str
    path: str
    # Empty where the file was deleted, or is not a regular file.
    blob: str


def main_line(checkout: Checkout) -> list[str]:
    """The commits that the branch itself has pointed at, oldest first."""
    return git(checkout.folder, "rev-list", "--first-parent", "--reverse", checkout.head, "--").decode().split()


def read_edits(checkout: Checkout, line: Sequence[str], start: int, pathspecs: Sequence[str]) -> list[Edit]:
    """What each commit from `line[start]` on did to these paths, against the commit before it.

    If the clone lacks some of their trees, the last commit seems to have done it all.
    """
    command = ("diff-tree", "--root", "-r", "--raw", "-z", "--no-renames", "--no-abbrev")
    pairs = [f"{line[index]} {line[index - 1]}" if index else line[0] for index in range(start, len(line))]
    try:
        output = git(checkout.folder, *command, "--stdin", "--", *pathspecs, stdin=lines_of(pairs))
    except GitError:
        before = line[start - 1] if start else git_text(checkout.folder, "hash-object", "-t", "tree", "--stdin")
        output = git(checkout.folder, *command, before, line[-1], "--", *pathspecs)
    edits, commit = [], line[-1]
    fields = iter(output.split(b"\0")[:-1])
    for field in fields:
        if field.startswith(b":"):
            _, mode, _, blob, _ = field.decode().split()
            edits.append(Edit(commit, decode(next(fields)), blob if mode.startswith("100") else ""))
        else:
            commit = field.decode().strip()
    return edits
