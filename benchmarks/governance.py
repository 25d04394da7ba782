"""Building a project of rules and proposals, and asking about it."""

import statistics
from collections.abc import Iterator

from benchmarks.harness import Figure, data, engram, milliseconds
from engram import Engram


def measure() -> Iterator[Figure]:
    built = engram("build", "--offline", data("k8s-enhancements"), data("k8s-community"), "--project", "kubernetes")
    yield Figure("build `k8s-enhancements` and `k8s-community`", built.seconds, "s")
    engram("build", "--offline", data("kueue"), "--threads", data("kueue-threads"))
    with Engram(project="kueue") as kueue:
        questions = {
            "approvers": (lambda: kueue.approvers(["pkg/scheduler/scheduler.go"]), 200, 5),
            "explain": (lambda: kueue.explain("TopologyAwareScheduling"), 200, 5),
            "deciders": (lambda: kueue.deciders(["pkg/scheduler/scheduler.go"]), 5, None),
            "drift": (kueue.drift, 5, None),
        }
        for name, (ask, times, target) in questions.items():
            ask()
            median = statistics.median(milliseconds(ask) for _ in range(times))
            yield Figure(f"`{name}` on `kueue`, warm, from Python", median, "ms", target)
