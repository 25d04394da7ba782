"""What every benchmark shares: a temporary home, timers, and the rows of the table."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

ENGRAM = [sys.executable, "-m", "engram"]

# A command starts with its parent's peak memory as its own, so a small process starts it.
_TIMER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Figure(NamedTuple):
    work: str
    measured: float
    unit: str
    target: float | None = None
    # Whether the target is a floor rather than a ceiling.
    at_least: bool = False
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.target is None or (self.measured >= self.target if self.at_least else self.measured <= self.target)


class Usage(NamedTuple):
    seconds: float
    # The peak of the largest process, of the command and the children it waited for.
    megabytes: float


class MissingData(Exception):
    pass


def data(name: str) -> Path:
    folder = Path(os.environ.get("ENGRAM_DATA", "")) / name
    if not os.environ.get("ENGRAM_DATA") or not folder.exists():
        raise MissingData(f"ENGRAM_DATA does not name a folder that holds {name}")
    return folder


@contextmanager
def fresh_home() -> Iterator[Path]:
    """An empty home, so that the store and cache start from nothing and the user's own are left alone."""
    personal = ("ENGRAM_", "XDG_", "FALKORDB_", "GITHUB_", "GH_")
    kept = {name: value for name, value in os.environ.items() if name == "ENGRAM_DATA" or not name.startswith(personal)}
    kept.setdefault("HF_HOME", str(Path(__file__).parent.parent / ".venv" / "models"))
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, kept | {"HOME": home}, clear=True):
        yield Path(home)


def run(command: list[str | Path]) -> Usage:
    finished = subprocess.run([sys.executable, "-Sc", _TIMER, *command], capture_output=True, text=True, check=False)
    if finished.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed: {finished.stderr.strip()}")
    seconds, peak = map(float, finished.stdout.split())
    return Usage(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def engram(*words: str | Path) -> Usage:
    return run([*ENGRAM, *words])


def median_seconds(command: Callable[[], Usage], times: int = 5) -> float:
    return statistics.median(command().seconds for _ in range(times))


def milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return (time.perf_counter() - started) * 1000


def p95(samples: list[float]) -> float:
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]
