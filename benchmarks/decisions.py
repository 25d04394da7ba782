"""Asking why, and which docs are stale."""

from collections.abc import Iterator

from benchmarks.harness import Figure, data, engram, median_seconds


def measure() -> Iterator[Figure]:
    engram("build", "--offline", data("pytest"))
    for work, words in (
        ("`why PATH`", ("why", "src/_pytest/fixtures.py")),
        ("`why WORDS`", ("why", "deprecated collector")),
        ("`why FILE:LINE`", ("why", "src/_pytest/fixtures.py:100")),
        ("`stale-docs`", ("stale-docs",)),
    ):
        yield Figure(f"{work} on `pytest`, whole process", median_seconds(lambda words=words: engram(*words)), "s")
