"""Listing every commit of `pytest` with its files, against PyDriller. Each side is a whole process."""

import importlib.util
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, MissingData, data

_ENGRAM = """
from engram.sources.git.checkout import open_checkout
from engram.sources.git.commits import read_ancestry, read_commits
checkout = open_checkout(folder)
listed = [(each.sha, each.files) for batch in read_commits(checkout, list(read_ancestry(checkout))) for each in batch]
"""
_PYDRILLER = """
from pydriller import Repository
listed = [
    (each.hash, [(file.change_type, file.new_path, file.old_path) for file in each.modified_files])
    for each in Repository(str(folder)).traverse_commits()
]
"""


def listing(program: str, folder: Path) -> tuple[float, str]:
    """The seconds it took, and what it listed."""
    source = f"import pathlib, sys\nfolder = pathlib.Path(sys.argv[1])\n{program}"
    source += "print(f'{len(listed):,} commits and {sum(len(files) for _, files in listed):,} files')"
    started = time.perf_counter()
    printed = subprocess.check_output([sys.executable, "-c", source, folder], text=True)
    return time.perf_counter() - started, printed.strip()


def measure() -> Iterator[Figure]:
    if not importlib.util.find_spec("pydriller"):
        raise MissingData("PyDriller is not installed; `make bench` installs it")
    # PyDriller writes to the configuration of the repository that it reads.
    copy = Path.home() / "pytest"
    subprocess.run(["git", "clone", "--quiet", "--shared", "--no-checkout", data("pytest"), copy], check=True)
    (ours, we_listed), (theirs, they_listed) = listing(_ENGRAM, copy), listing(_PYDRILLER, copy)
    detail = f"{ours:.2f} s for {we_listed}, against {theirs:.0f} s for {they_listed}"
    yield Figure("read `pytest`'s history, against PyDriller", theirs / ours, "×", 10, at_least=True, detail=detail)
