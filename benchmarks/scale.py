"""A generated history, with a file for every 4 commits and a person for every 40."""

import os
import random
import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import Figure, Usage, engram, median_seconds, milliseconds, p95
from engram import Engram
from engram.sources.git.program import git_text

_COMMITS, _ADDED = int(os.environ.get("ENGRAM_BENCH_COMMITS", "40000")), 3
_START, _YEARS = 1_400_000_000, 10
_VERBS = ("Fix", "Add", "Remove", "Speed up", "Document", "Simplify")
_NOUNS = ("the parser", "retries", "the cache", "timeouts", "logging", "the scheduler", "metrics")


def path_of(number: int) -> str:
    return f"area{number // 1000}/part{number // 100 % 10}/unit{number // 10 % 10}/file{number}.py"


def generate(folder: Path, commits: int, first_person: int = 0) -> None:
    """Squash merges of one to four neighbouring files, by people who keep to their areas; half name a reviewer."""
    files, people, chance = commits // 4, commits // 40, random.Random(first_person + 1)
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    with subprocess.Popen(["git", "-C", folder, "fast-import", "--quiet"], stdin=subprocess.PIPE, text=True) as git:
        assert git.stdin
        for number in range(commits):
            # Every fourth commit adds the next file, so that all of them come to exist.
            newest = number // 4
            first = chance.randint(0, newest) if number % 4 else newest
            touched = {first, *(min(newest, first + chance.randrange(30)) for _ in range(chance.randrange(4)))}
            near = first * people // files
            author, reviewer = (first_person + (near + int(chance.gauss(0, 8))) % people for _ in range(2))
            message = f"{chance.choice(_VERBS)} {chance.choice(_NOUNS)} (#{number + 1})\n"
            if number % 2:
                message += f"\nReviewed-by: Person No{reviewer} <p{reviewer}@example.org>\n"
            at = _START + number * _YEARS * 31_536_000 // commits
            git.stdin.write(f"commit refs/heads/main\ncommitter Person No{author} <p{author}@example.org> {at} +0000\n")
            git.stdin.write(f"data {len(message)}\n{message}")
            for file in sorted(touched):
                content = f"file {file} as of {number}\n"
                git.stdin.write(f"M 100644 inline {path_of(file)}\ndata {len(content)}\n{content}")


def last_heads(folder: Path) -> list[str]:
    """Oldest first: one for a first build, and the others for one new change each."""
    return git_text(folder, "rev-list", "--first-parent", "--reverse", f"-{_ADDED + 1}", "HEAD").split()


def build_at(folder: Path, head: str) -> Usage:
    git_text(folder, "update-ref", "HEAD", head)
    return engram("build", "--offline", folder)


def measure() -> Iterator[Figure]:
    folder, size = Path.home() / "large", f"{_COMMITS:,} commits"
    generate(folder, _COMMITS + _ADDED)
    first, *later = last_heads(folder)
    whole = build_at(folder, first)
    yield Figure(f"build {size}", whole.seconds, "s", detail=f"{whole.megabytes:,.0f} MB")
    yield Figure("one new commit there", statistics.median(build_at(folder, head).seconds for head in later), "s", 1.5)
    for words in (("loss", "person-no7"), ("what-if", "leave", "person-no7")):
        yield Figure(f"`{words[0]}` there, whole process", median_seconds(partial(engram, *words), 3), "s", 1)
    chance = random.Random(2)
    with Engram() as warm:
        warm.who(path_of(0))
        samples = [milliseconds(lambda: warm.who(path_of(chance.randrange(_COMMITS // 4)))) for _ in range(200)]
    yield Figure("warm `who` there, p95", p95(samples), "ms", 25)
