"""A folder of repositories, built as one project and one by one: generated ones, and then real ones."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from benchmarks.harness import Figure, Usage, data, engram, fresh_home, median_seconds
from benchmarks.scale import generate, last_heads, path_of
from engram.sources.git.program import git_text

# 300 gives 500,000 commits.
_REPOSITORIES = int(os.environ.get("ENGRAM_BENCH_REPOSITORIES", "30"))
_COMMITS = 1667
# Each repository has this many people that the one before it lacks, and shares the other 36 with it.
_NEW_PEOPLE = 5
_ONE_BY_ONE = 10
_REAL = (
    "black", "pytest", "golang-tools", "secp256k1", "kueue", "nvim-lspconfig", "k8s-enhancements", "k8s-community",
    "govuk-aws", "entire-cli",
)  # fmt: skip


def measure() -> Iterator[Figure]:
    yield from _generated()
    yield _real()


def _generated() -> Iterator[Figure]:
    folder = Path.home() / "acme"
    members = [folder / f"service{number}" for number in range(_REPOSITORIES)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda number: generate(members[number], _COMMITS, number * _NEW_PEOPLE), range(_REPOSITORIES)))
    *_, earlier, head = last_heads(members[0])
    git_text(members[0], "update-ref", "HEAD", earlier)
    alone = _one_by_one(members[:_ONE_BY_ONE]) * _REPOSITORIES / _ONE_BY_ONE
    build, megabytes = _build_with_memory(folder)
    size = f"{_REPOSITORIES} repositories of {_COMMITS:,} commits"
    detail = f"{build.seconds:.0f} s; one by one, estimated from ten: {alone:.0f} s"
    yield Figure(f"build {size}, against one by one", build.seconds / alone, "×", 0.7, detail=detail)
    detail = f"the largest process: {build.megabytes:,.0f} MB"
    yield Figure("its peak memory, all processes together", megabytes, "MB", 2000, detail=detail)
    yield Figure("the same, nothing new", engram("build", "--offline", folder).seconds, "s", 10)
    git_text(members[0], "update-ref", "HEAD", head)
    yield Figure("one new commit there", engram("build", "--offline", folder).seconds, "s")
    yield Figure("`who` there", median_seconds(lambda: engram("who", f"service3:{path_of(5)}")), "s", 1.5)
    for words in (("risk", "repositories"), ("loss", "person-no50")):
        yield Figure(f"`{' '.join(words)}` there, which needs the whole graph", engram(*words).seconds, "s")


def _real() -> Figure:
    folder = Path.home() / "real"
    folder.mkdir()
    for name in _REAL:
        (folder / name).symlink_to(data(name))
    alone = _one_by_one(list(map(data, _REAL)))
    with fresh_home():
        together = engram("build", "--offline", folder).seconds
    detail = f"{together:.0f} s against {alone:.0f} s"
    return Figure("build ten real repositories, against one by one", together / alone, "×", 0.7, detail=detail)


def _one_by_one(folders: list[Path]) -> float:
    with fresh_home():
        return sum(engram("build", "--offline", each).seconds for each in folders)


def _build_with_memory(folder: Path) -> tuple[Usage, float]:
    """With the most that the machine's anonymous memory rose meanwhile, in megabytes. It needs Linux."""

    def in_use() -> float:
        return int(re.findall(r"AnonPages: +(\d+)", Path("/proc/meminfo").read_text())[0]) / 1024

    samples = [in_use()]
    with ThreadPoolExecutor() as pool:
        build = pool.submit(engram, "build", "--offline", folder)
        while not wait([build], timeout=0.1).done:
            samples.append(in_use())
    return build.result(), max(samples) - samples[0]
