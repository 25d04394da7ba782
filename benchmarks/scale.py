"""A generated history of 200,000 commits, 50,000 files and 5,000 people, against one a tenth its size."""

import random
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Figure, engram, fresh_home, milliseconds, p95
from benchmarks.history import first_build
from engram import Engram

_START, _YEARS = 1_400_000_000, 10
_VERBS = ("Fix", "Add", "Remove", "Speed up", "Document", "Simplify")
_NOUNS = ("the parser", "retries", "the cache", "timeouts", "logging", "the scheduler", "metrics")


def path_of(number: int) -> str:
    return f"area{number // 1000}/part{number // 100 % 10}/unit{number // 10 % 10}/file{number}.py"


def generate(folder: Path, commits: int) -> None:
    """Squash merges of one to four neighbouring files, by people who keep to their areas; half name a reviewer."""
    files, people, chance = commits // 4, commits // 40, random.Random(1)
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    with subprocess.Popen(["git", "-C", folder, "fast-import", "--quiet"], stdin=subprocess.PIPE, text=True) as git:
        assert git.stdin
        for number in range(commits):
            # Every fourth commit adds the next file, so that all of them come to exist.
            newest = number // 4
            first = chance.randint(0, newest) if number % 4 else newest
            touched = {first, *(min(newest, first + chance.randrange(30)) for _ in range(chance.randrange(4)))}
            author, reviewer = ((first * people // files + int(chance.gauss(0, 8))) % people for _ in range(2))
            message = f"{chance.choice(_VERBS)} {chance.choice(_NOUNS)} (#{number + 1})\n"
            if number % 2:
                message += f"\nReviewed-by: Person No{reviewer} <p{reviewer}@example.org>\n"
            at = _START + number * _YEARS * 31_536_000 // commits
            git.stdin.write(f"commit refs/heads/main\ncommitter Person No{author} <p{author}@example.org> {at} +0000\n")
            git.stdin.write(f"data {len(message)}\n{message}")
            for file in sorted(touched):
                content = f"file {file} as of {number}\n"
                git.stdin.write(f"M 100644 inline {path_of(file)}\ndata {len(content)}\n{content}")


def measure() -> Iterator[Figure]:
    tenth = Path.home() / "small"
    generate(tenth, 20_000)
    with fresh_home() as home:
        generate(home / "large", 200_000)
        # On both sides of the long build, so that a busy spell does not fall on one of the two alone.
        before = [first_build(tenth).seconds for _ in range(2)]
        large = engram("build", "--offline", home / "large")
        small = statistics.median([*before, *(first_build(tenth).seconds for _ in range(2))])
        yield Figure("build 200,000 commits", large.seconds, "s", 90)
        yield Figure("its peak memory", large.megabytes, "MB", 2000, detail="the largest process")
        yield Figure("against a tenth of it", large.seconds / small, "×", 12, detail=f"{small:.1f} s")
        chance = random.Random(2)
        with Engram() as warm:
            warm.who(path_of(0))
            samples = [milliseconds(lambda: warm.who(path_of(chance.randrange(50_000)))) for _ in range(200)]
        yield Figure("warm `who` on it, p95", p95(samples), "ms", 25)
