"""A build: from what the user named to stored projects with current graphs."""

import gc
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from engram.core.answer import Answer, Row
from engram.core.errors import BadInput, EngramError
from engram.core.text import count, listing
from engram.core.workers import Workers
from engram.decisions import build as decisions
from engram.expertise.overview import describe_size, project_size
from engram.governance import build as governance
from engram.history.build import Build, Options
from engram.history.limits import note_limits
from engram.history.people import people_are_current, resolve_people
from engram.history.reading import read_history
from engram.ranking import build as ranking
from engram.sources.git.checkout import Checkout
from engram.sources.git.clone import address_of, obtain, without_credentials
from engram.sources.github.backup import Backup, open_backup, owner_of
from engram.store import projects, workplaces
from engram.store.projects import Project
from engram.threads import build as threads
from engram.tools import erasure
from engram.tools.session import Session

# With fewer, the work is done before a worker would be ready.
_COMMITS_WORTH_WORKERS = 1000


class Source(NamedTuple):
    # What to give a later build: a folder, or a URL without credentials.
    origin: str
    checkout: Checkout
    backup: Backup | None = None


@dataclass
class Report:
    builds: dict[int, Build] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    # By repository id.
    backups: dict[int, Backup] = field(default_factory=dict)
    # The ids of the projects whose history changed.
    changed: set[int] = field(default_factory=set)
    # Tells other processes that these projects are being built, until the last step has run.
    running: ExitStack = field(default_factory=ExitStack)
    workers: Workers = field(default_factory=Workers)


def build(session: Session, named: list[str], options: Options) -> Answer:
    if options.module_depth is not None and options.module_depth < 1:
        raise BadInput("the module depth must be 1 or more")
    # Every source is opened before anything is written, so that a bad one leaves the store as it was.
    backup = None if options.threads is None else open_backup(options.threads)
    sources = [_open(session, name, options) for name in named or _sources_to_rebuild(session)]
    if backup:
        owner = owner_of(backup, [source.checkout for source in sources])
        sources = [source._replace(backup=backup) if source.checkout is owner else source for source in sources]
    report = Report()
    with closing(report.workers):
        failure = _store(session, sources, options, report)
        with _collector_paused():
            answer = _answer(session, report)
    if failure:
        raise failure
    return answer


def _store(session: Session, sources: list[Source], options: Options, report: Report) -> EngramError | None:
    """A failure to fetch threads is returned, so that the build can finish with what it has."""
    with report.running:
        with _collector_paused(), session.store.writing():
            for source in sources:
                _read(session, source, options, report)
            for project_id in report.builds:
                if project_id in report.changed or not people_are_current(session.store, project_id):
                    resolve_people(session.store, project_id)
        failures = [threads.fetch(each, report.backups) for each in report.builds.values()]
        with _collector_paused():
            for each in report.builds.values():
                _derive(each, report.backups)
    return next(filter(None, failures), None)


def _derive(build: Build, backups: dict[int, Backup]) -> None:
    """Each step reads what those before it stored."""
    threads.update(build, backups)
    governance.update(build)
    erasure.update(build)
    with ranking.updating(build):
        decisions.update(build)


def _sources_to_rebuild(session: Session) -> list[str]:
    """With nothing named: the named project's repositories, else the one you stand in, else the only project's."""
    store = session.store
    project = projects.project_named(store, session.project_name) if session.project_name else session.project_here()
    if (
        not project
        and not session.checkout_here
        and not session.project_name
        and len(known := projects.all_projects(store)) == 1
    ):
        project = known[0]
    stored = projects.repositories(store, project.id) if project else []
    here = (
        projects.repositories_like(store, session.checkout_here, project.id)
        if project and session.checkout_here
        else []
    )
    return ["." if each in here[:1] else each.source for each in stored] or ["."]


def _open(session: Session, name: str, options: Options) -> Source:
    checkout = obtain(name, offline=options.offline, progress=session.progress)
    return Source(without_credentials(address_of(name)) or str(checkout.folder), checkout)


def _read(session: Session, source: Source, options: Options, report: Report) -> None:
    store = session.store
    project = _project_for(session, source.checkout)
    if project.id not in report.builds:
        session.graphs.check_writable(project)
        # The engine loads its snapshot on another core meanwhile. Any fault shows when the graph is needed.
        with suppress(EngramError, OSError):
            session.graphs.of(project).start()
        report.running.enter_context(store.building(project.id))
    if options.module_depth:
        store.execute("UPDATE projects SET module_depth = ? WHERE id = ?", (options.module_depth, project.id))
        project = projects.project_with_id(store, project.id)
    repository = projects.register_repository(store, project, source.checkout, source.origin)
    reading = read_history(store, project, repository, source.checkout, session.progress)
    if reading.new_commits >= _COMMITS_WORTH_WORKERS:
        report.workers.start()
    stored = next(each for each in projects.repositories(store, project.id) if each.id == repository.id)
    if source.backup:
        report.backups[stored.id] = source.backup
    build = report.builds.setdefault(project.id, Build(store, project, options, session.progress, report.workers))
    build.checkouts.append((stored, source.checkout))
    if reading.changed:
        # In the same transaction, because the joins point at changes that may just have been renumbered.
        threads.join(build, stored)
        report.changed.add(project.id)
    report.rows.append(
        {
            "project": project.name,
            "repository": repository.name,
            "head": source.checkout.head[:10],
            "new_commits": reading.new_commits,
        }
    )
    if reading.dropped_commits:
        build.notes.append(
            f"{repository.name} no longer has {count(reading.dropped_commits, 'commit')} read earlier "
            "(a force-push, or another branch); what they earned is withdrawn."
        )


def _project_for(session: Session, checkout: Checkout) -> Project:
    store = session.store
    if session.project_name:
        if not session.project_name.strip() or not session.project_name.isprintable():
            raise BadInput("a project's name must be printable text: choose another with --project")
        return projects.ensure_project(store, session.project_name)
    if found := session.project_of(checkout):
        return found
    taken = workplaces.names_of_other_repositories(store)
    return projects.ensure_project(store, projects.free_name(checkout, taken))


def _answer(session: Session, report: Report) -> Answer:
    totals: Counter[str] = Counter()
    answers = []
    for each in report.builds.values():
        session.progress(f"Updating the graph of {each.project.name}", 0, 0)
        session.graphs.catch_up(each.project, report.workers)
        inquiry = session.inquire(project=each.project)
        size = project_size(inquiry)
        del size["first"]
        totals.update(size | each.totals)
        for note in each.notes:
            inquiry.note(note)
        note_limits(inquiry)
        answers.append(inquiry.answer("", []))
    new_commits = sum(row["new_commits"] for row in report.rows)
    names = listing([each.project.name for each in report.builds.values()])
    news = f"{count(new_commits, 'new commit')} read" if new_commits else "no new commits"
    return Answer(
        summary=f"Built {names}: {describe_size(totals)}; {news}.{_describe_threads(totals)}",
        as_of=max(answer.as_of or "" for answer in answers),
        rows=report.rows,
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


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A build makes millions of small objects and no cycles; scanning them would take a third of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
