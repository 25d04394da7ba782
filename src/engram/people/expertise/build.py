"""The build step that credits substance, from the record of lines."""

from engram.code.build import CODE_TOPIC
from engram.history import topics
from engram.history.build import RepositoryBuild, RepositoryStep
from engram.store.database import Changed, Inputs

# Bump when the result would differ; the next build then works it out again.
_VERSION = 1

_TABLES = ("substance", "authorship")
_LAST = "SELECT position || ' ' || basis FROM code_commits WHERE repository_id = ? ORDER BY position DESC LIMIT 1"
_STANDS = "SELECT 1 FROM code_commits WHERE repository_id = ? AND position = ? AND basis = ?"


def _inputs(build: RepositoryBuild) -> Inputs:
    return {
        "version": _VERSION,
        "past": build.revision(topics.PAST),
        "code": build.revision(CODE_TOPIC),
        "last commit": build.store.value(_LAST, (build.repository.id,)),
    }


def _credit(build: RepositoryBuild, changed: Changed) -> None:
    from engram.people.expertise.substance import update_substance

    store, repository = build.store, build.repository
    position, _, basis = (changed.get("last commit") or "").partition(" ")
    only_grew = changed.keys() == {"code", "last commit"} and store.value(_STANDS, (repository.id, position, basis))
    if not only_grew:
        for table in _TABLES:
            store.execute(f"DELETE FROM {table} WHERE repository_id = ?", (repository.id,))
        build.mark_changed(topics.SUBSTANCE_PAST)
    build.progress(f"Crediting the lines of {repository.name}", 0, 0)
    update_substance(store, repository.id, int(position) + 1 if only_grew else 0)
    build.mark_changed(topics.SUBSTANCE)


SUBSTANCE = RepositoryStep("substance", _credit, _inputs, _TABLES)
