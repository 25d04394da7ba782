"""The versions that chosen files have had on the main line."""

from collections.abc import Sequence
from typing import NamedTuple

from engram.core.text import decode
from engram.sources.git.checkout import Checkout
from engram.sources.git.program import git


class Edit(NamedTuple):
    commit: str
    path: str
    # Empty where the file was deleted, or is not a regular file.
    blob: str


def main_line(checkout: Checkout) -> list[str]:
    """The commits that the branch itself has pointed at, oldest first."""
    return git(checkout.folder, "rev-list", "--first-parent", "--reverse", checkout.head, "--").decode().split()


def read_edits(checkout: Checkout, line: Sequence[str], start: int, pathspecs: Sequence[str]) -> list[Edit]:
    """What each commit from `line[start]` on did to these paths, against the commit before it."""
    pairs = (f"{line[index]} {line[index - 1]}" if index else line[0] for index in range(start, len(line)))
    output = git(
        checkout.folder, "diff-tree", "--stdin", "--root", "-r", "--raw", "-z", "--no-renames", "--no-abbrev", "--",
        *pathspecs, stdin="".join(f"{pair}\n" for pair in pairs).encode(),
    )  # fmt: skip
    edits, commit = [], ""
    fields = iter(output.split(b"\0")[:-1])
    for field in fields:
        if field.startswith(b":"):
            _, mode, _, blob, _ = field.decode().split()
            edits.append(Edit(commit, decode(next(fields)), blob if mode.startswith("100") else ""))
        else:
            commit = field.decode().strip()
    return edits
