"""A build: opens the repositories that the user named, runs the steps, and brings the graphs up to date."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from engram.app.organisation import Choice, Group, find_group, list_again, remember_group, side_by_side
from engram.app.removal import ERASURE, LAST_ERASURE
from engram.app.running import run_steps, set_unfinished
from engram.app.session import Session
from engram.code.build import CODE
from engram.code.passages import SEARCH
from engram.core.answer import Answer, Row
from engram.core.errors import BadInput, EngramError
from engram.core.progress import silent
from engram.core.text import count, listing, some_of
from engram.core.workers import Workers
from engram.decisions.build import DECISIONS, DOCS, FINDINGS, LAPSES, LLM_DECISIONS
from engram.history.build import Build, Failures, Options, garbage_collection, isolated
from engram.history.limits import note_limits
from engram.history.steps import HISTORY, PEOPLE, THREADS
from engram.memory.build import CONVERSATIONS
from engram.people.expertise.build import SUBSTANCE
from engram.people.expertise.overview import describe_size, project_size
from engram.people.governance.build import GOVERNANCE
from engram.people.leaving.survey import SURVEY
from engram.people.leaving.tags import RELEASE_TAGS
from engram.people.ranking.build import RANKING
from engram.sources.git.checkout import Checkout
from engram.sources.git.clone import address_of, obtain, without_credentials
from engram.sources.git.commits import History, read_history
from engram.sources.github.backup import Backup, open_backup, owner_of
from engram.store import projects
from engram.store.database import forget_inputs
from engram.store.projects import Project, Repository

# In order: each step may read what earlier steps stored.
STEPS = (
    HISTORY,
    PEOPLE,
    THREADS,
    CODE,
    CONVERSATIONS,
    GOVERNANCE,
    # Steps that copy or index people's words go after this one, which erases removed people from them.
    ERASURE,
    SUBSTANCE,
    # Fits in the background, so the later steps leave history, people and ownership rules alone.
    RANKING,
    SEARCH,
    FINDINGS,
    DECISIONS,
    LLM_DECISIONS,
    # In the background too, so the later steps leave decisions alone.
    LAPSES,
    DOCS,
    SURVEY,
    RELEASE_TAGS,
    LAST_ERASURE,
)
# The tables that remember what was read of a clone's trees and blobs.
_READ_FROM_OBJECTS = ("commits", "checkpoints", "code_commits", "governance_readings", "docs", "absent_names")


class Source(NamedTuple):
    # What a later build reopens: a folder, or a URL without credentials.
    origin: str
    checkout: Checkout
    backup: Backup | None = None


def build(session: Session, named: list[str], options: Options, choice: Choice) -> Answer:
    if options.module_depth is not None and options.module_depth < 1:
        raise BadInput("the module depth must be 1 or more")
    if group := find_group(named, choice, session.progress, offline=options.offline):
        session = session if session.project_name else session.for_project(group.name)
    names, groups, notes = group.sources if group else named, [group] if group else [], list[str]()
    if not names:
        project = _project_to_rebuild(session)
        if project:
            groups, notes = list_again(session.store, project.id, session.progress, offline=options.offline)
        names = _sources_to_rebuild(session, project, groups)
        if project and groups:
            session = session.for_project(project.name)
    # Among repositories that the user did not name one by one, a failure costs only that one.
    failed: Failures = {} if group or (not named and len(names) > 1) else None
    # Every source is opened before anything is written, so that a bad one leaves the store as it was.
    sources = _open_sources(session, names, options, failed)
    builds: dict[int, Build] = {}
    # A build makes millions of small objects and no cycles; scanning them would take a third of its time.
    with closing(Workers()) as workers, garbage_collection(enabled=False), ExitStack() as locks:
        read: list[tuple[Repository, Checkout]] = []
        for source, history in zip(sources, _read_ahead(session, sources, workers), strict=True):
            # The first step shares this transaction, so that no repository is ever stored without its history.
            with isolated(source.origin, failed), _transaction(session, builds):
                whole, repository = _register(session, source, options, workers, builds, locks)
                for listed in () if read else groups:
                    remember_group(session.store, whole.project.id, listed)
                part = replace(whole, checkouts=[(repository, source.checkout)], is_part=len(sources) > 1)
                part.read_ahead = history
                _forget_partial_readings(part)
                run_steps(STEPS[:1], [part])
                whole.checkouts += part.checkouts
                read += part.checkouts
        if not read:
            raise EngramError(f"no repository could be built: {_failures(failed or {})[0]}")
        for each in builds.values():
            each.failed = failed
        run_steps(STEPS[1:-1], list(builds.values()))
        # Once the jobs in the background have ended too.
        run_steps(STEPS[-1:], list(builds.values()))
        for each in builds.values():
            set_unfinished(each, False)
        # Still as a running build, so that a server waits for this graph and does not project its own.
        answer = _answer(session, builds, read)
    answer.notes[:0] = notes + (_left_behind(session, builds, read, failed or {}) if groups else [])
    if failed:
        answer.summary += f" {count(len(failed), 'repository', 'repositories')} failed."
        answer.totals["failed"], answer.notes = len(failed), _failures(failed) + answer.notes
    if failure := next((each.failure for each in builds.values() if each.failure), None):
        if failed is None:
            raise failure
        answer.notes.insert(0, f"{failure}.")
    return answer


def _read_ahead(session: Session, sources: list[Source], workers: Workers) -> Iterator[History | None]:
    """The commits of each of several repositories that are new to the store."""
    known = {each.git_folder for each in projects.repositories(session.store)}
    is_new = [len(sources) > 1 and str(each.checkout.git_folder) not in known for each in sources]
    histories = workers.map(read_history, (each.checkout for each in compress(sources, is_new)))
    return (next(histories) if each else None for each in is_new)


@contextmanager
def _transaction(session: Session, builds: dict[int, Build]) -> Iterator[None]:
    """If it fails, a project that it created is gone again."""
    try:
        with session.store.writing():
            yield
    finally:
        for gone in builds.keys() - {each.id for each in projects.all_projects(session.store)}:
            del builds[gone]


def _left_behind(
    session: Session, builds: dict[int, Build], read: list[tuple[Repository, Checkout]], failed: dict[str, str]
) -> list[str]:
    """A note on the repositories that a group no longer has. They stay, as people may have judged their decisions."""
    built = {repository.id for repository, _ in read}
    names = [
        each.name
        for project_id in builds
        for each in projects.repositories(session.store, project_id)
        if each.id not in built and (each.source not in failed or not Path(each.folder).exists())
    ]
    remedy = "`engram remove repository NAME` deletes one"
    return [f"Answers still include {some_of(names)}, as last built: {remedy}."] if names else []


def _failures(failed: dict[str, str]) -> list[str]:
    return [f"{source} was not read: {reason}." for source, reason in failed.items()]


def _forget_partial_readings(build: Build) -> None:
    """Once a clone has the objects that it lacked, every step reads it from the start."""
    store = build.store
    for repository, checkout in build.checkouts:
        if store.value("SELECT 1 FROM code_commits WHERE repository_id = ? AND NOT is_whole LIMIT 1", (repository.id,)):
            from engram.code.lines.update import has_regained_objects

            if has_regained_objects(store, repository.id, checkout):
                for table in _READ_FROM_OBJECTS:
                    store.execute(f"DELETE FROM {table} WHERE repository_id = ?", (repository.id,))
                forget_inputs(store, build.project.id)


def _open_sources(session: Session, names: list[str], options: Options, failed: Failures) -> list[Source]:
    backup = None if options.threads is None else open_backup(options.threads)

    def open_one(name: str) -> Source:
        checkout = obtain(name, offline=options.offline, progress=session.progress if failed is None else silent)
        return Source(without_credentials(address_of(name)) or str(checkout.folder), checkout)

    if failed is None:
        sources = list(map(open_one, names))
    else:
        opened = dict(zip(names, side_by_side(open_one, names, session.progress), strict=True))
        failed |= {
            without_credentials(name): str(each) for name, each in opened.items() if not isinstance(each, Source)
        }
        sources = [each for each in opened.values() if isinstance(each, Source)]
    owner = owner_of(backup, [source.checkout for source in sources]) if backup else None
    return [source._replace(backup=backup) if source.checkout is owner else source for source in sources]


def _project_to_rebuild(session: Session) -> Project | None:
    """That of --project, else of the working folder, else the only one."""
    store = session.store
    project = projects.project_named(store, session.project_name) if session.project_name else session.project_here()
    here = session.checkout_here
    if not (project or here or session.project_name) and len(known := projects.all_projects(store)) == 1:
        return known[0]
    return project


def _sources_to_rebuild(session: Session, project: Project | None, groups: list[Group]) -> list[str]:
    """The project's repositories, and those of its groups that it lacks."""
    store, here = session.store, session.checkout_here
    stored = projects.repositories(store, project.id) if project else []
    same = projects.repositories_like(store, here, project.id) if project and here else []
    known = {place for each in stored for place in (each.source, each.folder)}
    lacking = [
        name
        for group in groups
        for name in group.sources
        if (without_credentials(address_of(name)) or str(Path(name).resolve())) not in known
    ]
    return ["." if each in same[:1] else each.source for each in stored] + lacking or ["."]


def _register(
    session: Session, source: Source, options: Options, workers: Workers, builds: dict[int, Build], locks: ExitStack
) -> tuple[Build, Repository]:
    """Store a source as a repository of its project, whose build starts with the first."""
    store = session.store
    project = _project_for(session, source.checkout)
    if project.id not in builds:
        session.graphs.check_writable(project)
        # Start the engine now, so that it loads while the steps run. Errors surface when the graph is needed.
        with suppress(EngramError, OSError):
            session.graphs.of(project).start()
        locks.enter_context(store.building(project.id))
        if options.module_depth:
            store.execute("UPDATE projects SET module_depth = ? WHERE id = ?", (options.module_depth, project.id))
            project = projects.project_with_id(store, project.id)
        builds[project.id] = Build(store, project, options, session.progress, workers)
    repository = projects.register_repository(store, project, source.checkout, source.origin)
    if source.backup:
        builds[project.id].backups[repository.id] = source.backup
    return builds[project.id], repository


def _project_for(session: Session, checkout: Checkout) -> Project:
    store = session.store
    if session.project_name:
        if not session.project_name.strip() or not session.project_name.isprintable():
            raise BadInput("a project's name must be printable text: choose another with --project")
        return projects.ensure_project(store, session.project_name)
    if found := session.project_of(checkout):
        return found
    taken = projects.names_of_other_repositories(store)
    return projects.ensure_project(store, projects.free_name(checkout, taken))


def _answer(session: Session, builds: dict[int, Build], read: list[tuple[Repository, Checkout]]) -> Answer:
    rows: list[Row] = [
        {
            "project": builds[repository.project_id].project.name,
            "repository": repository.name,
            "head": checkout.head[:10],
            "new_commits": builds[repository.project_id].new_commits.pop(repository.id, 0),
        }
        for repository, checkout in read
    ]
    totals: Counter[str] = Counter()
    answers = []
    for each in builds.values():
        session.progress(f"Updating the graph of {each.project.name}", 0, 0)
        session.graphs.catch_up(each.project, each.workers)
        ctx = session.query_context(project=each.project)
        size = project_size(ctx)
        del size["first"]
        totals.update(size | each.totals)
        for note in each.notes:
            ctx.note(note)
        note_limits(ctx)
        answers.append(ctx.answer("", []))
    new_commits = sum(row["new_commits"] for row in rows)
    names = listing([each.project.name for each in builds.values()])
    news = f"{count(new_commits, 'new commit')} read" if new_commits else "no new commits"
    return Answer(
        summary=f"Built {names}: {describe_size(totals)}; {news}.{_describe_threads(totals)}",
        as_of=max(answer.as_of or "" for answer in answers),
        rows=rows,
        totals={**totals, "new_commits": new_commits},
        queries=[query for answer in answers for query in answer.queries],
        notes=list(dict.fromkeys(note for answer in answers for note in answer.notes)),
    )


def _describe_threads(totals: Counter[str]) -> str:
    if not totals["pull_requests"] and not totals["issues"]:
        return ""
    fresh = totals["new_pull_requests"] + totals["new_issues"]
    return (
        f" It has {count(totals['pull_requests'], 'merged pull request')} ({totals['joined']:,} joined to their files)"
        f" and {count(totals['issues'], 'issue')}; {f'{fresh:,} new or changed' if fresh else 'none changed'}."
    )
