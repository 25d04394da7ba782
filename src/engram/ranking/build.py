"""Fits the ranker to a project whenever its history reaches the next checkpoint."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from engram.history.build import Build
from engram.ranking.topics import WEIGHTS
from engram.ranking.weights import FITTED_TASKS, FIXED_WEIGHTS, checkpoint
from engram.store.database import Store
from engram.store.projects import IN_PROJECT

# Raise it when the features or the fit change, so that every project is fitted again.
_METHOD = 1

_SIZE = f"SELECT count(*) FROM changes WHERE {IN_PROJECT}"
_NTH_CHANGE = f"SELECT at, sha FROM changes WHERE {IN_PROJECT} ORDER BY at, id LIMIT 1 OFFSET ?"
_THREADS_UNTIL = f"""
SELECT count(*) FROM thread_changes CROSS JOIN changes ON changes.id = change_id
WHERE thread_changes.{IN_PROJECT} AND at <= ?"""
_CORRECTIONS = """
SELECT count(*) FROM corrections JOIN signatures ON signatures.id = signature_id
WHERE project_id = ? AND kind != 'depart'"""


@contextmanager
def updating(build: Build) -> Iterator[None]:
    """A worker may do the fit while the block runs, which therefore leaves history, people and rules alone."""
    store, project_id = build.store, build.project.id
    changes = checkpoint(store.value(_SIZE, (project_id,)))
    until, sha = store.rows(_NTH_CHANGE, (project_id, changes - 1))[0] if changes else (0, "")
    # Threads that arrive late, and people who turn out to be one, change the past too.
    threads, corrections = store.value(_THREADS_UNTIL, (project_id, until)), store.value(_CORRECTIONS, (project_id,))
    stamp = f"{_METHOD} {zlib.crc32(FIXED_WEIGHTS.read_bytes())} {sha} {threads} {corrections}"
    if stamp == store.value("SELECT stamp FROM rankers WHERE project_id = ?", (project_id,)):
        yield
        return
    fit = build.workers.submit(_fit, store, project_id, until) if changes else None
    yield
    weights = "{}"
    if fit:
        build.progress(f"Fitting the ranker of {build.project.name}", 0, 0)
        weights = fit.result()
    with store.writing():
        store.execute("INSERT OR REPLACE INTO rankers VALUES (?, ?, ?, ?)", (project_id, stamp, until, weights))
        store.mark_changed(project_id, WEIGHTS)


def _fit(store: Store, project_id: int, until: int) -> str:
    from engram.governance.stored_rules import stored_rulebook
    from engram.ranking.fitting import Teacher
    from engram.ranking.stored_past import stored_past

    with store.reading():
        teacher = Teacher(stored_past(store, project_id, until), stored_rulebook(store, project_id))
    fitted = [teacher.fit(task, until) for task in FITTED_TASKS]
    return json.dumps({each.task: [each.cases, each.values] for each in fitted if each.cases})
