"""Reading real code, beside git and repowise. `ENGRAM_CLONES` names a folder with clones of flask, black and git."""

import os
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from benchmarks.harness import Figure, MissingData, engram, fresh_home, median_seconds, run
from benchmarks.scale import build_at, last_heads
from engram.sources.git.program import git_text

# For each clone: a line, how many times git's own time a build may take, and the seconds that `why` may take.
_CASES = {
    "flask": ("src/flask/app.py:700", 4, None),
    "black": ("src/black/linegen.py:500", 4, 0.5),
    "git": ("builtin/commit.c:800", 3, 1),
}
_QUESTION = "why is the number of workers capped on Windows?"
_CLONES = os.environ.get("ENGRAM_CLONES", "")


def measure() -> Iterator[Figure]:
    clones = {name: folder for name in _CASES if _CLONES and (folder := Path(_CLONES, name)).is_dir()}
    if not clones:
        raise MissingData("ENGRAM_CLONES does not name a folder with a clone of flask, black or git")
    for name, folder in clones.items():
        with fresh_home() as home, chdir(home):
            yield from _measure(name, folder)


def _measure(name: str, folder: Path) -> Iterator[Figure]:
    place, most_times, most_seconds = _CASES[name]
    path, line = place.split(":")
    patches = ["git", "-C", folder, "log", "-p", "-U0", "-M"]
    git_text(Path.home(), "clone", "--quiet", "--shared", "--no-checkout", str(folder), name)
    git_text(Path(name), "remote", "set-url", "origin", git_text(folder, "remote", "get-url", "origin").strip())
    first, *later = last_heads(Path(name))
    before, build = run(patches).seconds, build_at(Path(name), first)
    log = statistics.mean([before, *(run(patches).seconds for _ in range(name != "git"))])
    detail = f"{build.seconds:.1f} s against {log:.1f} s; {build.megabytes:,.0f} MB"
    yield Figure(f"build `{name}`, against `git log -p -U0 -M`", build.seconds / log, "×", most_times, detail=detail)
    one_more = statistics.median(build_at(Path(name), head).seconds for head in later)
    yield Figure(f"one new change on `{name}`", one_more, "s", 1.5)
    blame = median_seconds(lambda: run(["git", "-C", folder, "blame", "-w", "-M", "-C", f"-L{line},{line}", path]))
    why = median_seconds(lambda: engram("why", place))
    yield Figure(f"`why FILE:LINE` on `{name}`", why, "s", most_seconds, detail=f"`git blame -w -M -C`: {blame:.2f} s")
    yield Figure(f"`who` on `{name}`", median_seconds(lambda: engram("who", path)), "s", 0.7)
    if name == "black":
        yield Figure("`ask` a why-question on `black`", median_seconds(lambda: engram("ask", _QUESTION)), "s", 1)
        if repowise := shutil.which("repowise"):
            # It writes into the repository that it reads.
            subprocess.run(["git", "clone", "--quiet", "--shared", folder, "copy"], check=True)
            theirs = run([repowise, "init", "--no-prose", "--no-editor-setup", "--no-hook", "copy"]).seconds
            detail = f"{build.seconds:.1f} s against {theirs:.0f} s"
            yield Figure("build `black`, against repowise", theirs / build.seconds, "×", 10, True, detail)
