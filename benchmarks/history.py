"""Building from git, against git itself, and asking afterwards."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, Usage, data, engram, fresh_home, median_seconds, run


def first_build(repository: Path) -> Usage:
    with fresh_home():
        return engram("build", "--offline", repository)


def measure() -> Iterator[Figure]:
    pytest = data("pytest")
    # Taken in turns, so that a busy moment slows both.
    turns = [(run(["git", "-C", pytest, "log", "--name-status", "-M"]), first_build(pytest)) for _ in range(5)]
    log, build = (statistics.median(usage.seconds for usage in side) for side in zip(*turns, strict=True))
    detail = f"{build:.2f} s against {log:.2f} s"
    yield Figure("build `pytest`, against `git log --name-status -M`", build / log, "×", 8, detail=detail)
    yield Figure("build `black`", median_seconds(lambda: first_build(data("black"))), "s", 3)
    engram("build", "--offline", pytest)
    yield Figure("build `pytest`, nothing new", median_seconds(lambda: engram("build", "--offline", pytest)), "s", 0.5)
    yield Figure(
        "`who` on `pytest`, whole process", median_seconds(lambda: engram("who", "src/_pytest/fixtures.py")), "s", 0.5
    )
    yield Figure("`--help`", median_seconds(lambda: engram("--help")), "s", 0.2)
