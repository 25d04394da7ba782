"""The graph layers for whose lines a file holds, and for the history that came with lines from another file."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter

from engram.history import topics
from engram.history.people.resolving import counted_among
from engram.store.database import Store
from engram.store.graph.layer import Edges, SlicedLayer, Table
from engram.store.projects import Repository

# Must divide the first id of every repository, so that no slice spans two.
_FILES_PER_SLICE = 32

_DIGESTS = f"""
SELECT file_id - file_id % {_FILES_PER_SLICE}, group_concat(file_id || ' ' || digest) FROM authorship
WHERE repository_id = ? GROUP BY 1"""
_ROWS = """
SELECT file_id, steps, inherited FROM authorship CROSS JOIN repositories ON id = repository_id
WHERE project_id = ? AND file_id BETWEEN ? AND ?"""


def wrote(store: Store, project_id: int, first: int = 0, last: int = 2**62) -> Iterator[tuple[int, int, int, int, str]]:
    """For each person and file: their ids, the person's lines there today, the weight of those, and their history.

    The history lists "time lines weight" after each change to them, separated by commas. It is text because the engine
    loads that much faster than lists; times have eleven digits, so that they can be compared as text.
    """
    files = [(file, json.loads(steps)) for file, steps, _ in store.rows(_ROWS, (project_id, first, last))]
    person_of = counted_among(store, {step[0] for _, steps in files for step in steps})
    for file, steps in files:
        theirs = defaultdict(list)
        for step in steps:
            theirs[person_of.get(step[0])].append(step)
        for person, own in theirs.items():
            if person is not None:
                lines, weight, history = 0, 0, {}
                for _, at, more_lines, more_weight in sorted(own, key=itemgetter(1)):
                    lines, weight = lines + more_lines, weight + more_weight
                    history[at] = f"{at:011} {lines} {weight}"
                yield person, file, lines, weight, ",".join(history.values())


def _slices(store: Store, repository: Repository) -> dict[int, str]:
    identity = store.repository_revision(repository.project_id, repository.id, topics.IDENTITY)
    return {
        first: f"{identity} {zlib.crc32(digests.encode())}" for first, digests in store.rows(_DIGESTS, (repository.id,))
    }


def _authorship(store: Store, repository: Repository, first: int) -> Iterator[Table]:
    span = (repository.project_id, first, first + _FILES_PER_SLICE - 1)
    yield Edges("Person", "WROTE", "File", ("lines", "weight", "history"), list(wrote(store, *span)))
    rows = [
        (change, file, *rest)
        for file, _, inherited in store.rows(_ROWS, span)
        for change, *rest in json.loads(inherited)
    ]
    yield Edges("Change", "CARRIED_TO", "File", ("since", "substance"), rows)


LAYERS = (SlicedLayer("authorship", (topics.SUBSTANCE, topics.IDENTITY), _slices, _authorship),)
