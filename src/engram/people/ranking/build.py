"""The build step that fits the ranker to a project whenever its history reaches the next checkpoint."""

import json
import zlib

from engram.history import topics
from engram.history.build import Background, Build, Step
from engram.people.ranking.layers import WEIGHTS
from engram.people.ranking.weights import FITTED_TASKS, FIXED_WEIGHTS, checkpoint
from engram.store.database import Changed, Inputs, Store
from engram.store.projects import IN_PROJECT

# Bump when the features or the fit change; the next build then fits every project again.
_VERSION = 2

_SIZE = f"SELECT count(*) FROM changes WHERE {IN_PROJECT}"
_NTH_LATEST = f"""
SELECT at, sha FROM changes
WHERE id = (SELECT id FROM changes WHERE {IN_PROJECT} ORDER BY at DESC, id DESC LIMIT 1 OFFSET ?)"""
_THREADS_UNTIL = f"""
SELECT count(*) FROM thread_changes CROSS JOIN changes ON changes.id = change_id
WHERE thread_changes.{IN_PROJECT} AND at <= ?"""
_WHO_WAS_WHO = """
SELECT group_concat(signatures.id || ' ' || person_id) FROM signatures JOIN people ON people.id = person_id
WHERE signatures.project_id = ? AND first_seen <= ? AND NOT people.bot AND NOT excluded"""


def _last_checkpoint(build: Build) -> tuple[int, str]:
    """The time and commit of the last change to train on; no commit for a history that is too short."""
    size = build.store.value(_SIZE, (build.project.id,))
    changes = checkpoint(size)
    return build.store.rows(_NTH_LATEST, (build.project.id, size - changes))[0] if changes else (0, "")


def _inputs(build: Build) -> Inputs:
    store, project_id = build.store, build.project.id
    until, sha = _last_checkpoint(build)
    # Besides that commit: threads that are loaded later, a rewritten history, and people who turn out to be one.
    return {
        "training data": f"{_VERSION} {zlib.crc32(FIXED_WEIGHTS.read_bytes())} {sha}",
        "threads": store.value(_THREADS_UNTIL, (project_id, until)),
        "past": build.revisions(topics.PAST, topics.SUBSTANCE_PAST),
        "people": zlib.crc32(str(store.value(_WHO_WAS_WHO, (project_id, until))).encode()),
    }


def _start_fit(build: Build, _: Changed) -> Background | None:
    store, project_id = build.store, build.project.id
    until, sha = _last_checkpoint(build)

    def save(weights: str) -> None:
        store.execute("REPLACE INTO rankers VALUES (?, '', ?, ?)", (project_id, until, weights))
        store.mark_changed(project_id, WEIGHTS)

    if not sha:
        save("{}")
        return None
    job = build.workers.submit(_fit, store, project_id, until)
    return Background(f"Fitting the ranker of {build.project.name}", job, save)


def _fit(store: Store, project_id: int, until: int) -> str:
    from engram.people.governance.stored_rules import stored_rulebook
    from engram.people.ranking.loading import stored_training_data
    from engram.people.ranking.training import Trainer

    with store.reading():
        trainer = Trainer(stored_training_data(store, project_id, until), stored_rulebook(store, project_id))
    fitted = [trainer.fit(task, until) for task in FITTED_TASKS]
    return json.dumps({each.task: [each.cases, each.values] for each in fitted if each.cases})


RANKING = Step("ranking", _start_fit, _inputs)
