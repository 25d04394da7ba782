"""Ranking, routing, and the backtests."""

from collections.abc import Iterator

from benchmarks.harness import Figure, data, engram, median_seconds, milliseconds
from engram import Engram
from engram.core.progress import silent
from engram.history.build import Build, Options
from engram.ranking.build import update


def fit_seconds(project: str) -> float:
    with Engram(project=project) as session:
        session.store.execute("UPDATE rankers SET stamp = ''")
        return milliseconds(lambda: update(Build(session.store, session.current_project(), Options(), silent))) / 1000


def measure() -> Iterator[Figure]:
    engram("build", "--offline", data("pytest"))
    yield Figure("fitting the ranker, within a build of `pytest`", fit_seconds("pytest"), "s", 0.4)
    whole = engram("eval", "all")
    yield Figure("`eval all` on `pytest`", whole.seconds, "s", 60, detail=f"{whole.megabytes:.0f} MB")
    seconds = median_seconds(lambda: engram("reviewers", "src/_pytest/fixtures.py"))
    yield Figure("`reviewers` on `pytest`, whole process", seconds, "s")
    engram("build", "--offline", data("kueue"), "--threads", data("kueue-threads"))
    seconds = median_seconds(lambda: engram("route", "Preemption picks the wrong workload", "--project", "kueue"))
    yield Figure("`route` on `kueue`, whole process", seconds, "s")
