"""The first build steps: commits, people, and pull requests and issues."""

from collections import Counter

from engram.core.errors import EngramError
from engram.core.text import count
from engram.history.build import Build, Step, garbage_collection
from engram.history.changes.stored import count_changes
from engram.history.people.resolving import PEOPLE_STEP, people_inputs, resolve_people
from engram.sources.forges import find_access, forge_of
from engram.sources.git.checkout import Checkout
from engram.sources.git.markers import fingerprint
from engram.sources.git.remote import named_hosts
from engram.sources.hosting import NoAccess
from engram.store.database import Changed, Inputs, record_inputs
from engram.store.projects import Repository, repositories, repository_with_id

# Bump when the same commits would derive differently; the next build then derives them again.
_DERIVATION_VERSION = 2
# With fewer, the work is done before a worker would be ready.
_COMMITS_WORTH_WORKERS = 1000
# In a longer history, even one new commit leaves them work: some steps check the whole repository.
_CHANGES_WORTH_WORKERS = 5000

_TOTALS = """
SELECT count(*) FILTER (WHERE kind = 'pull' AND merged) AS pull_requests,
       (SELECT count(*) FROM thread_changes WHERE repository_id = :id) AS joined,
       count(*) FILTER (WHERE kind = 'issue') AS issues
FROM threads WHERE repository_id = :id"""
# Merged after the checkout's last change, into the branch that most of the joined ones went to.
_AHEAD = """
SELECT count(*) FROM threads
WHERE repository_id = :id AND kind = 'pull' AND merged AND id NOT IN (SELECT thread_id FROM thread_changes)
  AND closed_at > (SELECT max(at) FROM changes WHERE repository_id = :id)
  AND base_branch = (SELECT base_branch FROM threads JOIN thread_changes ON thread_id = id
                     WHERE threads.repository_id = :id GROUP BY 1 ORDER BY count(*) DESC LIMIT 1)"""


def _history_inputs(build: Build) -> Inputs:
    depth, hosts = build.project.module_depth, sorted(named_hosts().items())
    return {
        str(repository.id): (_DERIVATION_VERSION, clone.head, fingerprint(clone), depth, repository.url, hosts)
        for repository, clone in build.checkouts
    }


def _update_history(build: Build, changed: Changed) -> None:
    for index, (repository, checkout) in enumerate(build.checkouts):
        if str(repository.id) in changed:
            _read_commits(build, repository, checkout)
            stored = repository_with_id(build.store, repository.id)
            build.checkouts[index] = stored, checkout
            # In the same transaction, because the joins point at changes that may just have been renumbered.
            _join_threads(build, stored)
    if build.is_part:
        # It takes as long for one repository as for all, so the next step does it.
        record_inputs(build.store, build.project.id, PEOPLE_STEP, {"version": "out of date"})
    else:
        resolve_people(build.store, build.project.id)


def _read_commits(build: Build, repository: Repository, checkout: Checkout) -> None:
    from engram.history.changes.derive import update_history

    store = build.store
    added, dropped = update_history(build.of(repository, checkout), _DERIVATION_VERSION, build.read_ahead)
    store.execute(
        "UPDATE repositories SET head = ?, shallow = ? WHERE id = ?",
        (checkout.head, bool(checkout.shallow_boundary()), repository.id),
    )
    build.new_commits[repository.id] += added
    changes = count_changes(store, repository.id)
    if build.new_commits.total() >= _COMMITS_WORTH_WORKERS or changes > _CHANGES_WORTH_WORKERS:
        build.workers.start()
    if dropped:
        build.notes.append(
            f"{repository.name} no longer has {count(dropped, 'commit')} read earlier "
            "(a force-push, or another branch); what they earned is withdrawn."
        )


def _derive_again(build: Build, repository: Repository) -> None:
    """Undo what joins wrote over the derived tables: now, or else in the repository's next build."""
    build.store.execute("DELETE FROM checkpoints WHERE repository_id = ?", (repository.id,))
    if checkout := next((checkout for each, checkout in build.checkouts if each.id == repository.id), None):
        _read_commits(build, repository, checkout)
    else:
        record_inputs(build.store, build.project.id, HISTORY.name, {str(repository.id): "out of date"})


def _update_threads(build: Build, _: Changed) -> None:
    """Store the threads that are new on the host or in a backup, and join them to the history."""
    store = build.store
    fresh: Counter[str] = Counter()
    for repository, _checkout in build.checkouts:
        if backup := build.backups.get(repository.id):
            from engram.history.threads.storing import import_backup

            fresh += import_backup(build, repository, backup)
        elif not build.options.offline and forge_of(repository.remote):
            _fetch_threads(build, repository, fresh)
    if fresh.total():
        build.totals |= {"new_pull_requests": fresh["pull"], "new_issues": fresh["issue"]}
    unjoined = {repository_id for (repository_id,) in store.rows("SELECT repository_id FROM unjoined")}
    if behind := [each for each in repositories(store, build.project.id) if each.id in unjoined]:
        from engram.history.threads.joining import link_fixes_across

        build.progress(f"Joining the threads of {build.project.name} to its history", 0, 0)
        with store.writing():
            for repository in behind:
                _join_threads(build, repository)
            link_fixes_across(store, build.project.id)
            resolve_people(store, build.project.id)


def _fetch_threads(build: Build, repository: Repository, fresh: Counter[str]) -> None:
    try:
        access = find_access(repository.remote)
        from engram.history.threads.syncing import sync_threads

        # A sync can take hours, and HTTP requests leave reference cycles.
        with garbage_collection(enabled=True):
            sync_threads(build, repository, access, fresh)
    except NoAccess as reason:
        build.notes.append(
            f"The pull requests and issues of {repository.name}, with their reviews, mergers and reasons, "
            f"were not fetched, because {reason}."
        )
    except EngramError as error:
        build.notes += [f"{build.failure}."] if build.failure else []
        build.failure = EngramError(f"{repository.name} is built, but not with all of its threads, because {error}")


def _join_threads(build: Build, repository: Repository) -> None:
    """Afterwards the caller resolves people, in the same transaction."""
    if build.store.value("SELECT 1 FROM threads LIMIT 1"):
        from engram.history.threads.joining import join_threads

        join_threads(build.store, repository, lambda: _derive_again(build, repository))


def _report_threads(build: Build) -> None:
    totals: Counter[str] = Counter()
    for repository in repositories(build.store, build.project.id):
        totals.update(build.store.records(_TOTALS, {"id": repository.id})[0])
        if totals["joined"] and (ahead := build.store.value(_AHEAD, {"id": repository.id})):
            build.notes.append(
                f"The checkout of {repository.name} lacks {count(ahead, 'pull request')} merged since its last "
                "commit: run `git pull` there and build again."
            )
    if any(totals.values()):
        build.totals = {**totals, "new_pull_requests": 0, "new_issues": 0} | build.totals


HISTORY = Step("history", _update_history, _history_inputs)
# Whatever adds signatures resolves people itself, so this runs only when the rules or the list of bots change.
PEOPLE = Step(PEOPLE_STEP, lambda build, _: resolve_people(build.store, build.project.id), lambda _: people_inputs())
THREADS = Step("threads", _update_threads, report=_report_threads)
