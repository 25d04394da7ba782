"""The build step of this subject: store the threads that are new, and join them to the history."""

from collections import Counter

from engram.core.errors import EngramError
from engram.core.text import count
from engram.history.build import Build
from engram.history.people import resolve_people
from engram.history.reading import derive_again
from engram.sources.github.access import NoAccess, find_access, may_be_github
from engram.sources.github.backup import Backup
from engram.store.projects import Repository, repositories

_TOTALS = """
SELECT count(*) FILTER (WHERE kind = 'pull') AS pull_requests,
       (SELECT count(*) FROM thread_changes WHERE repository_id = :id) AS joined,
       count(*) FILTER (WHERE kind = 'issue') AS issues
FROM threads WHERE repository_id = :id"""
# Merged after the checkout's last change, into the branch that most of the joined ones went to.
_AHEAD = """
SELECT count(*) FROM threads
WHERE repository_id = :id AND kind = 'pull' AND id NOT IN (SELECT thread_id FROM thread_changes)
  AND closed_at > (SELECT max(at) FROM changes WHERE repository_id = :id)
  AND base_branch = (SELECT base_branch FROM threads JOIN thread_changes ON thread_id = id
                     WHERE threads.repository_id = :id GROUP BY 1 ORDER BY count(*) DESC LIMIT 1)"""


def fetch(build: Build, backups: dict[int, Backup]) -> EngramError | None:
    """Ask GitHub about the repositories that have no backup.

    A failure is returned, so that the build can finish with what it has before it reports it.
    """
    fresh: Counter[str] = Counter()
    failure = None
    for repository, _ in build.checkouts:
        if build.options.offline or repository.id in backups or not may_be_github(repository.remote):
            continue
        try:
            access = find_access(repository.remote)
            from engram.threads.syncing import sync_threads

            sync_threads(build, repository, access, fresh)
        except NoAccess as reason:
            build.notes.append(
                f"The pull requests and issues of {repository.name}, with their reviews, mergers and reasons, "
                f"were not fetched, because {reason}."
            )
        except EngramError as error:
            failure = EngramError(f"{repository.name} is built, but not with all of its threads, because {error}")
    _count(build, fresh)
    return failure


def update(build: Build, backups: dict[int, Backup]) -> None:
    """Read the backups, given by repository id, and join whatever is new."""
    store = build.store
    for repository, _ in build.checkouts:
        if repository.id in backups:
            from engram.threads.importing import import_backup

            _count(build, import_backup(build, repository, backups[repository.id]))
    members = repositories(store, build.project.id)
    _join_what_changed(build, members)
    totals: Counter[str] = Counter()
    for repository in members:
        totals.update(store.records(_TOTALS, {"id": repository.id})[0])
        if totals["joined"] and (ahead := store.value(_AHEAD, {"id": repository.id})):
            build.notes.append(
                f"The checkout of {repository.name} lacks {count(ahead, 'pull request')} merged since its last "
                "commit: run `git pull` there and build again."
            )
    if any(totals.values()):
        build.totals = {**totals, "new_pull_requests": 0, "new_issues": 0} | build.totals


def join(build: Build, repository: Repository) -> None:
    """Afterwards the caller resolves people, in the same transaction."""
    if build.store.value("SELECT 1 FROM threads LIMIT 1"):
        from engram.threads.joining import join_threads

        checkout = next((checkout for each, checkout in build.checkouts if each.id == repository.id), None)
        join_threads(
            build.store,
            repository,
            lambda: derive_again(build.store, build.project, repository, checkout, build.progress),
        )


def _count(build: Build, fresh: Counter[str]) -> None:
    for kind, key in (("pull", "new_pull_requests"), ("issue", "new_issues")):
        if fresh[kind]:
            build.totals[key] = build.totals.get(key, 0) + fresh[kind]


def _join_what_changed(build: Build, members: list[Repository]) -> None:
    store = build.store
    unjoined = {repository_id for (repository_id,) in store.rows("SELECT repository_id FROM unjoined")}
    if behind := [each for each in members if each.id in unjoined]:
        build.progress(f"Joining the threads of {build.project.name} to its history", 0, 0)
        with store.writing():
            for repository in behind:
                join(build, repository)
            resolve_people(store, build.project.id)
