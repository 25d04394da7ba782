"""A repository on this machine, and what its newest commit holds."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from engram.core.errors import BadInput
from engram.core.text import decode, decode_file
from engram.sources.git.program import GitError, git, git_text
from engram.sources.git.remote import Remote

_SETTINGS = (
    r"^(remote\..*\.(url|promisor)|url\..*\.insteadof|extensions\.partialclone"
    r"|mailmap\.(file|blob)|blame\.ignorerevsfile|core\.attributesfile)$"
)
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")
_SETTING_FILES = (".mailmap", ".git-blame-ignore-revs")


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
    # The git settings that say where its inputs are, as keys and values, in the order in which git reads them.
    settings: tuple[tuple[str, str], ...] = ()

    def setting(self, key: str) -> list[str]:
        """Each value of a lower-case key."""
        return [value for name, value in self.settings if name == key]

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

    def tree(self) -> Mapping[str, tuple[str, int]]:
        """Each file of the newest commit, with its blob id and mode. Submodules are not files."""
        return _tree(self.folder, self.head)

    def paths_changed_since(self, commit: str) -> set[str]:
        listed = git(self.folder, "diff-tree", "-r", "-z", "--name-only", "--no-renames", commit, self.head)
        return set(map(decode, listed.split(b"\0")[:-1]))

    def read_blobs(self, names: Sequence[str]) -> list[bytes | None]:
        """The contents of blobs named by id or as `REVISION:PATH`; None for those that are missing or damaged."""
        lacking = self._lacking(list(filter(_OBJECT_ID.fullmatch, names)))
        waiting = [name for name in dict.fromkeys(names) if name not in lacking]
        contents: dict[str, bytes | None] = {}
        while waiting:
            asked = "".join(name.replace("\n", " ") + "\n" for name in waiting).encode(errors="replace")
            try:
                reply = git(self.folder, "cat-file", "--batch", stdin=asked)
            except GitError as error:
                reply = error.output
            read = list(_contents(reply))
            contents.update(zip(waiting, read, strict=False))
            # Git stops at an object that it cannot read.
            waiting = waiting[len(read) + 1 :]
        return [contents.get(name) for name in names]

    def with_trees(self, shas: Sequence[str]) -> Sequence[str]:
        """The commits, without those whose top folder a treeless clone lacks."""
        if not self.partial or not shas:
            return shas
        listed = git(self.folder, "rev-list", "--no-walk", "--stdin", "--format=%T", stdin=lines_of(shas)).decode()
        trees = dict(zip(listed.split()[1::3], listed.split()[2::3], strict=True))
        lacking = self._lacking(list(trees.values()))
        return [sha for sha in shas if trees[sha] not in lacking]

    def _lacking(self, ids: Sequence[str]) -> set[str]:
        """The blobs and trees that a partial clone left out. Any other command would stop at the first of them."""
        if not self.partial or not ids:
            return set()
        listed = git(
            self.folder, "rev-list", "--objects", "--no-object-names", "--filter=tree:0", "--missing=allow-any",
            "--ignore-missing", "--stdin", stdin=lines_of(ids), accept=(0, 128),
        )  # fmt: skip
        return set(ids).difference(listed.decode().split())

    def read_text(self, path: str) -> str:
        """A file as the newest commit has it, or nothing."""
        return decode_file(self.read_blobs([f"{self.head}:{path}"])[0] or b"")

    @cached_property
    def committed_settings(self) -> dict[str, str]:
        """The files at the top that say how history is read, as the newest commit has them. A missing one is empty."""
        contents = self.read_blobs([f"{self.head}:{name}" for name in _SETTING_FILES])
        return {name: decode_file(content or b"") for name, content in zip(_SETTING_FILES, contents, strict=True)}


@lru_cache(maxsize=1)
def _tree(folder: Path, commit: str) -> dict[str, tuple[str, int]]:
    """Several steps of a build ask for it."""
    files = {}
    for entry in git(folder, "ls-tree", "-r", "-z", "--full-tree", commit).split(b"\0")[:-1]:
        details, _, path = entry.partition(b"\t")
        mode, kind, blob = details.split()
        if kind == b"blob":
            files[decode(path)] = (blob.decode(), int(mode, 8))
    return files


def lines_of(ids: Sequence[str]) -> bytes:
    return "".join(f"{each}\n" for each in ids).encode()


def _contents(reply: bytes) -> Iterator[bytes | None]:
    """The objects that `cat-file --batch` printed whole."""
    start = 0
    while (header_end := reply.find(b"\n", start)) >= 0:
        *words, size = reply[start:header_end].split()
        start = header_end + 1 + (int(size) + 1 if size.isdigit() else 0)
        if start <= len(reply):
            yield reply[header_end + 1 : start - 1] if size.isdigit() and words[-1] == b"blob" else None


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
    if not checkout.head and git_text(folder, "rev-parse", "--verify", "--quiet", "HEAD", accept=(0, 1)):
        raise BadInput(f"{checkout.folder} is damaged, as git cannot read its current commit: run `git fsck` there")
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
    listed = git(folder, "config", "-z", "--get-regexp", _SETTINGS, accept=(0, 1))
    settings = tuple(os.fsdecode(entry).partition("\n")[::2] for entry in listed.split(b"\0")[:-1])
    partial = any(key.endswith((".promisor", ".partialclone")) and value != "false" for key, value in settings)
    return Checkout(top, git_folder, _remote(settings), head, partial, settings)


def _remote(settings: Sequence[tuple[str, str]]) -> Remote | None:
    # Of a remote's several addresses, git fetches from the first.
    urls: dict[str, str] = {}
    for key, url in settings:
        if key.startswith("remote.") and key.endswith(".url"):
            urls.setdefault(key.removeprefix("remote.").removesuffix(".url"), url)
    # In a fork, pull request numbers and links belong to the upstream repository.
    address = urls.get("upstream") or urls.get("origin") or next(iter(urls.values()), "")
    remote = Remote.parse(address)
    aliases = [(prefix, key) for key, prefix in settings if key.endswith(".insteadof") and address.startswith(prefix)]
    # A shorthand such as `gh:acme/shop` is spelled out. A full address is kept, since its replacement is a mirror.
    if not aliases or (remote and "." in remote.host):
        return remote
    prefix, key = max(aliases, key=lambda alias: len(alias[0]))
    return Remote.parse(key.removeprefix("url.").removesuffix(".insteadof") + address.removeprefix(prefix))
