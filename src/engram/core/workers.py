"""Python processes that take work which only computes onto the machine's other cores.

They only ever save time: whatever one has not begun, or fails at, is done by the caller. The standard process pool
does not fit, since it runs the user's main script again in each child, and its children outlive a `kill -9`.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import batched
from queue import SimpleQueue
from typing import Any

# With more, the one process that writes the store could not keep up.
_MOST_WORKERS = 3
_JOBS_AHEAD = 4


class Job[T]:
    """A call that whoever claims it first makes."""

    def __init__(self, call: Callable[[], T]) -> None:
        self.call = call
        self.claim = threading.Lock()
        self.settled = threading.Event()
        self.outcome: list[T] = []

    def withdraw(self) -> bool:
        """True if nobody had begun it. Then nobody will."""
        return self.claim.acquire(blocking=False)

    def take_over(self) -> None:
        if self.withdraw():
            # An error is left for `result` to meet, so that the results before it are not lost.
            with suppress(Exception):
                self.outcome.append(self.call())
            self.settled.set()

    def result(self) -> T:
        if not self.withdraw():
            self.settled.wait()
        return self.outcome[0] if self.outcome else self.call()


class Workers:
    """Until `start`, each call is made by the caller, when its result is wanted."""

    def __init__(self, most: int = _MOST_WORKERS) -> None:
        self._most = most
        # Weak, so that a job which the caller did while the workers were busy does not keep its result in memory.
        self._waiting: SimpleQueue[weakref.ref[Job[Any]] | None] = SimpleQueue()
        self._running: list[tuple[subprocess.Popen[bytes], threading.Thread]] = []

    def start(self, count: int | None = None) -> None:
        """By default, one for each spare core. A worker is ready after about a third of a second."""
        wanted = min(self._most, _cores() - 1) if count is None else count
        with suppress(OSError):
            while sys.executable and len(self._running) < wanted:
                process = subprocess.Popen(
                    # -P keeps the working folder, which is someone's repository, out of the module path.
                    [sys.executable, "-P", "-c", f"import {__name__} as workers; workers.serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
                )
                feeder = threading.Thread(target=self._feed, args=(process,), daemon=True)
                feeder.start()
                self._running.append((process, feeder))

    def __len__(self) -> int:
        return len(self._running)

    def submit[T](self, function: Callable[..., T], *arguments: object) -> Job[T]:
        """The function is a module's own, changes nothing, and takes and returns what can be pickled."""
        job = Job(partial(function, *arguments))
        if self._running:
            self._waiting.put(weakref.ref(job))
        return job

    def map[I, T](self, function: Callable[[I], T], items: Iterable[I], per_job: int = 1) -> Iterator[T]:
        """The results in order, with only a few jobs in memory at a time."""
        ahead: deque[Job[list[T]]] = deque()
        for batch in batched(items, per_job):
            ahead.append(self.submit(_each, function, batch))
            if len(ahead) > _JOBS_AHEAD * len(self._running):
                yield from _first_result(ahead)
        while ahead:
            yield from _first_result(ahead)

    def close(self) -> None:
        running, self._running = self._running, []
        for process, _ in running:
            process.kill()
            self._waiting.put(None)
        for process, feeder in running:
            feeder.join()
            with suppress(OSError):
                process.communicate()
        self._waiting = SimpleQueue()

    def _feed(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        while waiting := self._waiting.get():
            if (job := waiting()) and job.claim.acquire(blocking=False):
                try:
                    process.stdin.write(pickle.dumps(job.call))
                    process.stdin.flush()
                    job.outcome += pickle.load(process.stdout)
                except Exception:
                    return
                finally:
                    job.settled.set()


def _each[I, T](function: Callable[[I], T], batch: Iterable[I]) -> list[T]:
    return [function(item) for item in batch]


def _first_result[T](ahead: deque[Job[T]]) -> T:
    """While a worker has the first job, the caller does later ones."""
    first = ahead.popleft()
    for job in ahead if first.claim.locked() else ():
        if first.settled.is_set():
            break
        job.take_over()
    return first.result()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def serve() -> None:
    """A worker's life. It ends as soon as its input closes, which it does however the caller ends."""
    calls: SimpleQueue[Callable[[], object]] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(sys.stdin.buffer))
        finally:
            os._exit(0)

    gc.disable()
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    threading.Thread(target=listen, daemon=True).start()
    while True:
        outcome = []
        with suppress(Exception):
            outcome.append(calls.get()())
        results.write(pickle.dumps(outcome))
        results.flush()
        # What the job left in cycles, such as a connection to the store with its cache.
        del outcome
        gc.collect(0)
