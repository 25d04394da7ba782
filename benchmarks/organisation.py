"""A folder of generated repositories, built as one project and one by one."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, engram, fresh_home, median_seconds
from benchmarks.scale import generate, path_of

# 300 gives 500,000 commits.
_REPOSITORIES = int(os.environ.get("ENGRAM_BENCH_REPOSITORIES", "30"))
_COMMITS = 1667
# Each repository has this many people that the one before it lacks, and shares the other 36 with it.
_NEW_PEOPLE = 5
_ONE_BY_ONE = 10


def measure() -> Iterator[Figure]:
    folder = Path.home() / "acme"
    for number in range(_REPOSITORIES):
        generate(folder / f"service{number}", _COMMITS, number * _NEW_PEOPLE)
    with fresh_home():
        alone = sum(engram("build", "--offline", folder / f"service{each}").seconds for each in range(_ONE_BY_ONE))
    alone *= _REPOSITORIES / _ONE_BY_ONE
    build = engram("build", "--offline", folder)
    size = f"{_REPOSITORIES} repositories of {_COMMITS:,} commits"
    detail = f"{build.seconds:.0f} s; one by one, estimated from ten: {alone:.0f} s"
    yield Figure(f"build {size}, against one by one", build.seconds / alone, "×", 0.7, detail=detail)
    yield Figure("its peak memory", build.megabytes, "MB", 2000)
    yield Figure("the same, nothing new", engram("build", "--offline", folder).seconds, "s", 10)
    yield Figure("`who` there", median_seconds(lambda: engram("who", f"service3:{path_of(5)}")), "s", 1.5)
