"""Building from git, against git itself, and asking afterwards."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Usage, data, engram, fresh_home, median_seconds, run
from engram.sources.git.program import git_text

_TURNS = 5


def first_build(repository: Path) -> Usage:
    with fresh_home():
        return engram("build", "--offline", repository)


def full_and_next_builds(repository: Path) -> tuple[list[float], list[float]]:
    """For each of the last commits: the seconds of a full build, and of adding it to a build of all before it."""
    with fresh_home() as home:
        copy = home / repository.name
        git_text(home, "clone", "--quiet", "--shared", "--no-checkout", str(repository.absolute()), str(copy))
        git_text(copy, "remote", "set-url", "origin", git_text(repository, "remote", "get-url", "origin"))
        full, added = [], []
        for sha in git_text(copy, "rev-list", "--first-parent", f"-{_TURNS + 1}", "--reverse", "HEAD").split():
            git_text(copy, "update-ref", "HEAD", sha)
            added.append(engram("build", "--offline", copy).seconds)
            full.append(first_build(copy).seconds)
    return full[1:], added[1:]


def measure() -> Iterator[Figure]:
    pytest = data("pytest")
    # Taken in turns, so that a busy moment slows both.
    turns = [(run(["git", "-C", pytest, "log", "--name-status", "-M"]), first_build(pytest)) for _ in range(_TURNS)]
    log, build = (statistics.median(usage.seconds for usage in side) for side in zip(*turns, strict=True))
    detail = f"{build:.2f} s against {log:.2f} s"
    yield Figure("build `pytest`, against `git log --name-status -M`", build / log, "×", 8, detail=detail)
    yield Figure("build `black`", median_seconds(lambda: first_build(data("black"))), "s", 3)
    engram("build", "--offline", pytest)
    yield Figure("build `pytest`, nothing new", median_seconds(lambda: engram("build", "--offline", pytest)), "s", 0.5)
    full, added = map(statistics.median, full_and_next_builds(pytest))
    detail = f"{added:.2f} s against {full:.2f} s, over its last {_TURNS} merges"
    yield Figure("build `pytest`, one new commit, against a full build", 100 * added / full, "%", 33.3, detail=detail)
    for tool in ("who", "why"):
        seconds = median_seconds(lambda tool=tool: engram(tool, "src/_pytest/fixtures.py"))
        yield Figure(f"`{tool}` on `pytest`, whole process", seconds, "s", 0.5)
    yield Figure("`--help`", median_seconds(lambda: engram("--help")), "s", 0.2)
