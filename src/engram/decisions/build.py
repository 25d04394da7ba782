"""The build step of this subject: read the changes and docs that are new."""

from engram.decisions import docs, extractor
from engram.decisions.readings import Reader, read_changes
from engram.history.build import Build
from engram.history.topics import HISTORY, THREADS

_RULES = Reader("rules", extractor.VERSION, extractor.read)


def update(build: Build) -> None:
    store, project_id = build.store, build.project.id
    revisions = store.revisions(project_id)
    for repository, checkout in build.checkouts:
        stamp = f"{_RULES.version} {docs.VERSION} {repository.head} {revisions.get(HISTORY)} {revisions.get(THREADS)}"
        if stamp != store.value("SELECT stamp FROM decisions_read WHERE repository_id = ?", (repository.id,)):
            with store.writing():
                read_changes(build, repository, _RULES)
                docs.read_docs(store, repository, checkout)
                store.execute("REPLACE INTO decisions_read VALUES (?, ?)", (repository.id, stamp))
    if build.options.llm:
        from engram.decisions.llm_extractor import read_threads

        read_threads(build)
    build.totals["decisions"] = store.value("SELECT count(*) FROM decisions WHERE project_id = ?", (project_id,))
