"""The build step of this subject: store the threads that are new, and join them to the history."""

from collections import Counter

from engram.history.build import Build
from engram.history.people import resolve_people
from engram.sources.github.backup import Backup
from engram.store.projects import Repository, repositories
from engram.threads.importing import import_backup
from engram.threads.joining import join_threads

_TOTALS = """
SELECT count(*) FILTER (WHERE kind = 'pull') AS pull_requests,
       (SELECT count(*) FROM thread_changes WHERE repository_id = :id) AS joined,
       count(*) FILTER (WHERE kind = 'issue') AS issues
FROM threads WHERE repository_id = :id"""


def update(build: Build, backups: dict[int, Backup]) -> None:
    """`backups` holds, by repository id, those to read instead of asking GitHub."""
    fresh: Counter[str] = Counter()
    for repository, _ in build.checkouts:
        if repository.id in backups:
            fresh += import_backup(build, repository, backups[repository.id])
    members = repositories(build.store, build.project.id)
    _join_what_changed(build, members)
    totals: Counter[str] = Counter()
    for repository in members:
        totals.update(build.store.records(_TOTALS, {"id": repository.id})[0])
    if any(totals.values()):
        build.totals.update(totals, new_pull_requests=fresh["pull"], new_issues=fresh["issue"])


def _join_what_changed(build: Build, members: list[Repository]) -> None:
    store = build.store
    unjoined = {repository_id for (repository_id,) in store.rows("SELECT repository_id FROM unjoined")}
    if behind := [each for each in members if each.id in unjoined]:
        build.progress(f"Joining the threads of {build.project.name} to its history", 0, 0)
        with store.writing():
            for repository in behind:
                join_threads(store, repository)
            resolve_people(store, build.project.id)
