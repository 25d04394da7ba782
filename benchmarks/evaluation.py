"""Ranking, routing, and the backtests."""

from collections.abc import Iterator

from benchmarks.harness import Figure, data, engram, median_seconds


def measure() -> Iterator[Figure]:
    engram("build", "--offline", data("pytest"))
    whole = engram("eval", "all")
    yield Figure("`eval all` on `pytest`", whole.seconds, "s", 60, detail=f"{whole.megabytes:.0f} MB")
    seconds = median_seconds(lambda: engram("reviewers", "src/_pytest/fixtures.py"))
    yield Figure("`reviewers` on `pytest`, whole process", seconds, "s")
    engram("build", "--offline", data("kueue"), "--threads", data("kueue-threads"))
    seconds = median_seconds(lambda: engram("route", "Preemption picks the wrong workload", "--project", "kueue"))
    yield Figure("`route` on `kueue`, whole process", seconds, "s")
