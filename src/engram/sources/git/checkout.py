"""A repository on this machine, and what its newest commit holds."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from engram.core.errors import BadInput
from engram.core.text import decode, decode_file
from engram.sources.git.program import GitError, git, git_text
from engram.sources.git.remote import Remote


@dataclass(frozen=True)
class Checkout:
    folder: Path
    # Shared by all worktrees of one repository.
    git_folder: Path
    remote: Remote | None
    # Empty while the repository has no commit.
    head: str
    # A partial clone lacks old file contents, and asking for them would download them.
    partial: bool

    @property
    def name(self) -> str:
        """The main worktree's folder name, or a bare repository's without `.git`."""
        if self.git_folder.name.startswith("."):
            return self.git_folder.parent.name
        return self.git_folder.name.removesuffix(".git")

    def has_commit(self, sha: str) -> bool:
        return bool(git(self.folder, "rev-parse", "--verify", "--quiet", f"{sha}^{{commit}}", accept=(0, 1)))

    def shallow_boundary(self) -> set[str]:
        """Commits whose parents a shallow clone lacks. They seem to add every file."""
        listed = self.git_folder / "shallow"
        return set(listed.read_text().split()) if listed.is_file() else set()

    def tree(self) -> dict[str, tuple[str, int]]:
        """Each file of the newest commit, with its blob id and mode. Submodules are not files."""
        files = {}
        for entry in git(self.folder, "ls-tree", "-r", "-z", "--full-tree", self.head).split(b"\0")[:-1]:
            details, _, path = entry.partition(b"\t")
            mode, kind, blob = details.split()
            if kind == b"blob":
                files[decode(path)] = (blob.decode(), int(mode, 8))
        return files

    def read_blobs(self, names: Sequence[str]) -> list[bytes | None]:
        """The contents of blobs named by id or as `REVISION:PATH`; None for those that do not exist."""
        if not names:
            return []
        asked = "".join(name.replace("\n", " ") + "\n" for name in names).encode(errors="replace")
        reply = git(self.folder, "cat-file", "--batch", stdin=asked)
        contents: list[bytes | None] = []
        position = 0
        for _ in names:
            header_end = reply.index(b"\n", position)
            header = reply[position:header_end].split()
            position = header_end + 1
            if header[-1].isdigit():
                end = position + int(header[-1])
                contents.append(reply[position:end] if header[-2] == b"blob" else None)
                position = end + 1
            else:
                contents.append(None)
        return contents

    def read_text(self, path: str) -> str:
        """A file as the newest commit has it, or nothing."""
        return decode_file(self.read_blobs([f"{self.head}:{path}"])[0] or b"")


def find_checkout(folder: Path) -> Checkout | None:
    """The repository that a folder is in, if any."""
    try:
        return _inspect(folder)
    except GitError:
        return None


def open_checkout(folder: Path) -> Checkout:
    """The repository that a folder is in, which must have a commit."""
    if not folder.is_dir():
        problem = "is a file" if folder.exists() else "does not exist"
        raise BadInput(f"{folder} {problem}: give a repository's folder, a git URL or owner/name")
    try:
        checkout = _inspect(folder)
    except GitError as error:
        if "not a git repository" in error.reason:
            raise BadInput(
                f"{folder.absolute()} is not a git repository: give a repository's folder, a git URL or owner/name"
            ) from None
        if "dubious ownership" in error.reason:
            raise BadInput(
                f"git does not trust {folder}, which another user owns: add it to git's safe.directory setting"
            ) from None
        raise
    if not checkout.head:
        raise BadInput(f"{checkout.folder} has no commits on its current branch: commit, or check out a branch")
    return checkout


def _inspect(folder: Path) -> Checkout:
    inside, common, *rest = git_text(
        folder, "rev-parse", "--is-inside-work-tree", "--git-common-dir", "--show-cdup",
        "--verify", "--quiet", "HEAD^{commit}", accept=(0, 1),
    ).split("\n")  # fmt: skip
    folder = folder.resolve()
    git_folder = (folder / common).resolve()
    head = rest[-1] if rest and rest[-1].isalnum() else ""
    top = (folder / (rest[0] if rest else "")).resolve() if inside == "true" else git_folder
    settings = _remote_settings(folder)
    urls = {key.split(".", 1)[1].removesuffix(".url"): url for key, url in settings if key.endswith(".url")}
    # In a fork, pull request numbers and links belong to the upstream repository.
    address = urls.get("upstream") or urls.get("origin") or next(iter(urls.values()), "")
    partial = any(key.endswith(".promisor") and value == "true" for key, value in settings)
    return Checkout(top, git_folder, Remote.parse(address), head, partial)


def _remote_settings(folder: Path) -> list[tuple[str, str]]:
    listed = git(folder, "config", "--local", "-z", "--get-regexp", r"^remote\..*\.(url|promisor)$", accept=(0, 1))
    pairs = (os.fsdecode(entry).partition("\n") for entry in listed.split(b"\0")[:-1])
    return [(key, value) for key, _, value in pairs]
