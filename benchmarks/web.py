"""The web server on `kueue`: questions over HTTP, pages in Chromium, and many clients during rebuilds."""

import json
import re
import statistics
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from benchmarks.harness import Figure, MissingData, build_once, data, engram, milliseconds
from tests.support.browser import CHROMIUM, chromium
from tests.support.web import serve_command

_SUBJECTS = 40
_CLIENTS = 32
_SECONDS = 60
_COMMITS_BACK = 300
# Between them they read what each step of a build writes.
_QUESTIONS = [
    ("who", {"path": "pkg/scheduler"}),
    ("approvers", {"paths": ["pkg/scheduler"]}),
    ("decisions", {"limit": 5}),
    ("overview", {}),
    ("drift", {}),
]


def connect(url: str) -> closing[HTTPConnection]:
    return closing(HTTPConnection(url.removeprefix("http://"), timeout=_SECONDS))


def post(line: HTTPConnection, tool: str, arguments: dict[str, Any]) -> Any:
    line.request("POST", f"/api/{tool}", json.dumps(arguments).encode())
    reply = line.getresponse()
    answer = json.loads(reply.read())
    if reply.status != 200:
        raise HTTPException(answer["error"])
    return answer


def git(folder: Path, *words: str | Path) -> str:
    return subprocess.run(["git", "-C", folder, *words], check=True, capture_output=True, text=True).stdout.strip()


def measure() -> Iterator[Figure]:
    clone = Path.home() / "kueue"
    git(Path.home(), "clone", "--shared", "--no-checkout", data("kueue"), clone)
    git(clone, "remote", "set-url", "origin", git(data("kueue"), "remote", "get-url", "origin"))
    build_once("kueue")
    engram("build", "--offline", clone)
    with serve_command() as url, connect(url) as line:
        yield from _questions(line, clone)
        pages = _pages(line)
    with serve_command() as url:
        yield from _clients_during_rebuilds(url, clone)
    with serve_command() as url:
        yield from _views(url, pages)


def _questions(line: HTTPConnection, clone: Path) -> Iterator[Figure]:
    files = git(clone, "ls-tree", "-r", "--name-only", "HEAD", "pkg", "cmd").split()
    files = files[:: len(files) // _SUBJECTS]
    folders = git(clone, "ls-tree", "--name-only", "HEAD:keps")
    proposals = {f"KEP-{int(number)}" for number in re.findall(r"(?m)^(\d+)-", folders)}
    for tool, subjects in (
        ("who", [{"path": path} for path in files]),
        ("approvers", [{"paths": [path]} for path in files]),
        ("explain", [{"gate_or_proposal": name} for name in sorted(proposals)]),
    ):
        post(line, tool, subjects.pop())
        rounds = [[milliseconds(partial(post, line, tool, each)) for each in subjects] for _ in range(2)]
        first, again = map(statistics.median, rounds)
        answered = sum(post(line, tool, each)["status"] == "ok" for each in subjects)
        detail = f"{len(subjects)} subjects, {answered} with evidence"
        yield Figure(f"`{tool}` on `kueue` over HTTP, asked before, median", again, "ms", 5, detail=detail)
        yield Figure(f"`{tool}` on `kueue` over HTTP, never asked before, median", first, "ms", 5, detail=detail)


def _pages(line: HTTPConnection) -> list[str]:
    person = post(line, "risk", {})["totals"]["people"][0]["person"]
    module = post(line, "overview", {})["rows"][0]["module"]
    decision = post(line, "decisions", {"path": module, "status": "in_force"})["rows"][-1]["id"]
    views = [
        "", f"?q=who+knows+{module}", "/map", "/map?as_of=2025-06-01", f"/module?path={module}", "/decisions",
        "/decisions?tab=docs", "/decisions?tab=proposals", "/ownership", "/ownership?tab=drift", "/ownership?tab=trail",
        "/leaving", f"/leaving?person={person}", f"/what-if?person={person}", f"/what-if?decision={decision}",
        "/memory",
    ]  # fmt: skip
    return ["/about", *(f"/app{view}" for view in views)]


def _views(url: str, pages: list[str]) -> Iterator[Figure]:
    """On a server that has just started, so the first round finds nothing remembered."""
    if not CHROMIUM:
        raise MissingData("Chromium is not installed")
    with chromium() as browser:
        page = browser.new_page()
        page.goto(url)

        def load(address: str) -> float:
            assert page.goto(url + address).ok
            return page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart") / 1000

        for visit in ("first", "second"):
            seconds = {address: load(address) for address in pages}
            slowest = max(seconds, key=seconds.__getitem__)
            detail = f"`{slowest}`; the median of {len(pages)} is {statistics.median(seconds.values()):.2f} s"
            work = f"the slowest view of `kueue` in Chromium, {visit} visit"
            yield Figure(work, seconds[slowest], "s", 1, detail=detail)


def _clients_during_rebuilds(url: str, clone: Path) -> Iterator[Figure]:
    """Builds swing the project between two commits. Each answer must be exactly that of one of them."""
    heads = [git(clone, "rev-parse", name) for name in (f"HEAD~{_COMMITS_BACK}", "HEAD")]

    def build_at(head: str) -> None:
        git(clone, "update-ref", "HEAD", head)
        engram("build", "--offline", clone)

    def ask(line: HTTPConnection, number: int) -> str:
        answer = post(line, *_QUESTIONS[number % len(_QUESTIONS)])
        return json.dumps([answer[key] for key in ("summary", "as_of", "rows", "totals")], sort_keys=True)

    whole = set()
    for head in heads:
        build_at(head)
        with connect(url) as line:
            whole |= {ask(line, number) for number in range(len(_QUESTIONS))}
    finished = threading.Event()

    def client(number: int) -> Counter[str]:
        outcomes: Counter[str] = Counter()
        with connect(url) as line:
            while not finished.is_set():
                try:
                    outcomes["whole" if ask(line, number + outcomes.total()) in whole else "half-built"] += 1
                except (HTTPException, OSError):
                    outcomes["error"] += 1
                    line.close()
        return outcomes

    with ThreadPoolExecutor(_CLIENTS) as pool:
        results = pool.map(client, range(_CLIENTS))
        started, builds = time.monotonic(), 0
        try:
            while time.monotonic() < started + _SECONDS or builds % 2:
                build_at(heads[builds % 2])
                builds += 1
        finally:
            finished.set()
        seen = sum(results, Counter[str]())
    seconds = time.monotonic() - started
    work = f"answers to {_CLIENTS} HTTP clients in a minute, during rebuilds of `kueue`"
    detail = f"{builds} builds in {seconds:.0f} s"
    yield Figure(work, round(seen["whole"] * 60 / seconds), "answers", 10_000, at_least=True, detail=detail)
    yield Figure("errors and half-built answers among them", seen["error"] + seen["half-built"], "faults", 0)
