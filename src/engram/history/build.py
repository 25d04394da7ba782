"""What a build step is, and what it is given. `app/build.py` lists the steps, and `app/running.py` runs them."""

import gc
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from engram.core.errors import BadInput, EngramError
from engram.core.progress import Progress
from engram.core.workers import Job, Workers
from engram.sources.git.checkout import Checkout
from engram.sources.git.commits import History
from engram.sources.git.program import GitError
from engram.sources.github.backup import Backup
from engram.store.database import Changed, Inputs, Store
from engram.store.projects import Project, Repository

# By source, why it failed. None where a failure is to stop the build.
type Failures = dict[str, str] | None


@dataclass(frozen=True)
class Options:
    offline: bool = False
    module_depth: int | None = None
    # A folder with a backup of pull requests and issues.
    threads: str | None = None
    resync: bool = False
    llm: bool = False


@dataclass
class Build:
    """One project's share of a build."""

    store: Store
    project: Project
    options: Options
    progress: Progress
    workers: Workers = field(default_factory=Workers)
    # The repositories of this run; the project may have others.
    checkouts: list[tuple[Repository, Checkout]] = field(default_factory=list)
    # By repository id.
    backups: dict[int, Backup] = field(default_factory=dict)
    new_commits: Counter[int] = field(default_factory=Counter)
    # What the steps report to the user. Totals are summed over the projects of a run.
    notes: list[str] = field(default_factory=list)
    totals: dict[str, int] = field(default_factory=dict)
    # Raised once the build has finished with what it has.
    failure: EngramError | None = None
    # Shared by the projects of a run.
    failed: Failures = None
    # Whether it is one of several repositories that go through a step in turn.
    is_part: bool = False
    # That repository's commits, if a worker has read them while the ones before it had their turn.
    read_ahead: History | None = None

    def revisions(self, *topics: str) -> list[str | None]:
        """A value that changes with every write to one of these topics, for use as a step's input."""
        revisions = self.store.revisions(self.project.id)
        return [revisions.get(topic) for topic in topics]

    def for_each(self, run: Callable[[Repository, Checkout], object]) -> None:
        """Inside a step's transaction. Where a repository may fail alone, what `run` wrote for it is undone."""
        for repository, checkout in self.checkouts:
            with isolated(repository.source, self.failed), self.store.attempt():
                run(repository, checkout)
        self.drop_failed()

    def drop_failed(self) -> None:
        self.checkouts = [pair for pair in self.checkouts if pair[0].source not in (self.failed or {})]

    def of(self, repository: Repository, checkout: Checkout) -> "RepositoryBuild":
        return RepositoryBuild(self.store, self.project, repository, checkout, self.progress, self.workers)


class RepositoryBuild(NamedTuple):
    """One repository's share of a build."""

    store: Store
    project: Project
    repository: Repository
    checkout: Checkout
    progress: Progress
    workers: Workers

    def revision(self, *topics: str) -> str:
        """A value that changes with every write to one of these topics that may concern this repository."""
        return self.store.repository_revision(self.project.id, self.repository.id, *topics)

    def mark_changed(self, *topics: str) -> None:
        self.store.mark_changed(self.project.id, *topics, repository_id=self.repository.id)


class Background(NamedTuple):
    """A job that runs in a worker while the later steps run. They must not change what it reads."""

    label: str
    job: Job[Any]
    # Stores the job's result, after the last step.
    finish: Callable[[Any], None]


class Step(NamedTuple):
    name: str
    run: Callable[[Build, Changed], Background | None]
    # The step runs only if one of them changed, and in one transaction. It must be cheap to call.
    # Without it, the step runs in every build and makes its own transactions.
    inputs: Callable[[Build], Inputs] | None = None
    # Adds totals and notes at the end of every build, whether or not the step ran.
    report: Callable[[Build], None] | None = None


class RepositoryStep(NamedTuple):
    """A step that gives each repository a run and a transaction of its own, if one of its inputs changed."""

    name: str
    run: Callable[[RepositoryBuild, Changed], None]
    inputs: Callable[[RepositoryBuild], Inputs]
    # All the tables that it writes, parents first. Given these, new repositories go through the step side by side.
    # It then sees only that repository's rows in them, and `run` must be a module's own function.
    fills: tuple[str, ...] = ()
    report: Callable[[Build], None] | None = None


@contextmanager
def isolated(source: str, failed: Failures) -> Iterator[None]:
    try:
        yield
    except (GitError, BadInput) as error:
        if failed is None:
            raise
        failed[source] = str(error)


@contextmanager
def garbage_collection(*, enabled: bool) -> Iterator[None]:
    was_enabled = gc.isenabled()
    (gc.enable if enabled else gc.disable)()
    try:
        yield
    finally:
        (gc.enable if was_enabled else gc.disable)()
