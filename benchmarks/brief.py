"""A warm `brief` on the files that real conversations edited most, with their history and memories."""

from collections.abc import Iterator

from benchmarks.harness import Figure, data, engram, median_seconds, milliseconds, p95
from engram import Engram

_MOST_EDITED = "SELECT path FROM exchange_files WHERE edited GROUP BY path ORDER BY count(*) DESC, path LIMIT 10"
_ROUNDS = 5


def measure() -> Iterator[Figure]:
    with Engram(project="entire-cli") as memory:
        memory.dream([str(data("transcripts") / "claude-code" / "entire")])
        memory.build([str(data("entire-cli"))], offline=True)
        files = [path for (path,) in memory.store.rows(_MOST_EDITED)]
        memory.brief(files)
        times = [milliseconds(lambda file=file: memory.brief([file])) for file in files * _ROUNDS]
        yield Figure("warm `brief` on a much-discussed file of entire-cli, p95", p95(times), "ms", 100)
        together = [milliseconds(lambda: memory.brief(files)) for _ in range(_ROUNDS)]
        yield Figure(f"warm `brief` on {len(files)} such files, p95", p95(together), "ms")
    yield Figure("`brief` on one, whole process", median_seconds(lambda: engram("brief", files[0])), "s")
