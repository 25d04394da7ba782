"""The build step of this subject: read the changes and docs that are new."""

from engram.history.build import Build
from engram.history.topics import HISTORY, PAST, THREADS

# Raise one when the same text would be read differently, so that it is at the next build.
_RULES_VERSION, _DOCS_VERSION = 7, 3


def update(build: Build) -> None:
    store, project_id = build.store, build.project.id
    revisions = store.revisions(project_id)
    for repository, checkout in build.checkouts:
        past = f"{revisions.get(PAST)} "
        stamp = past + repr((_RULES_VERSION, _DOCS_VERSION, repository.head, *map(revisions.get, (HISTORY, THREADS))))
        earlier = store.value("SELECT stamp FROM decisions_read WHERE repository_id = ?", (repository.id,)) or ""
        if stamp != earlier:
            from engram.decisions import docs, extractor
            from engram.decisions.readings import Reader, read_changes

            with store.writing():
                reader = Reader("rules", _RULES_VERSION, extractor.read)
                read_changes(build, repository, reader, rewritten=not earlier.startswith(past))
                docs.read_docs(build, repository, checkout, _DOCS_VERSION)
                store.execute("REPLACE INTO decisions_read VALUES (?, ?)", (repository.id, stamp))
    if build.options.llm:
        from engram.decisions.llm_extractor import read_threads

        read_threads(build)
    build.totals["decisions"] = store.value("SELECT count(*) FROM decisions WHERE project_id = ?", (project_id,))
