"""Runs the steps of a build that are out of date, and takes new repositories through them side by side."""

from collections import deque
from collections.abc import Sequence
from contextlib import closing
from itertools import product, starmap
from pathlib import Path
from typing import NamedTuple

from engram.core.progress import silent
from engram.core.workers import Job, Workers
from engram.history.build import Background, Build, RepositoryBuild, RepositoryStep, Step, isolated
from engram.history.topics import BUILD
from engram.sources.git.checkout import Checkout
from engram.store.database import Changed, Inputs, changed_inputs, record_inputs
from engram.store.draft import Draft, DraftStore, attached, copy_in, is_empty_for
from engram.store.projects import Project, Repository

# A worker holds its repository's rows in memory. A longer history is read by the build, with the workers' help.
_MOST_COMMITS_TO_DRAFT = 20_000
_DRAFTS_PER_WORKER = 8


def run_steps(steps: Sequence[Step | RepositoryStep], builds: list[Build]) -> None:
    """Run the steps that are out of date, then collect their background jobs and their reports.

    A step's inputs are recorded in the transaction that stores its result, so an interrupted build resumes.
    """
    started, passes = [], [each for each in steps if isinstance(each, RepositoryStep)]
    for step, each in product(steps, builds):
        if isinstance(step, RepositoryStep):
            _run_repositories(step, each, f"Reading the repositories, pass {passes.index(step) + 1} of {len(passes)}")
            each.drop_failed()
            continue
        inputs = _inputs(step, each)
        if background := _run(step, each, inputs):
            started.append((step, each, inputs, background))
    for step, each, inputs, background in started:
        each.progress(background.label, 0, 0)
        result = background.job.result()
        with each.store.writing():
            is_current = _inputs(step, each) == inputs
            background.finish(result)
            record_inputs(each.store, each.project.id, step.name, _inputs(step, each) if is_current else inputs)
    for step, each in product(steps, builds):
        if step.report:
            step.report(each)


def set_unfinished(build: Build, is_unfinished: bool) -> None:
    """While it is set, every answer about the project says so."""
    store, project_id = build.store, build.project.id
    if store.is_unfinished(project_id) != is_unfinished:
        with store.writing():
            store.execute("REPLACE INTO meta VALUES (?, ?)", (f"step:{project_id}:unfinished", "yes" * is_unfinished))
            store.mark_changed(project_id, BUILD)


def _inputs(step: Step, build: Build) -> Inputs:
    return step.inputs(build) if step.inputs else {}


def _run(step: Step, build: Build, inputs: Inputs) -> Background | None:
    if step.inputs is None:
        return step.run(build, {})
    if not (changed := changed_inputs(build.store, build.project.id, step.name, inputs)):
        return None
    set_unfinished(build, True)
    with build.store.writing():
        background = step.run(build, changed)
        build.drop_failed()
        if not background:
            # Read again, because a step may write to what it depends on.
            record_inputs(build.store, build.project.id, step.name, step.inputs(build))
    return background


class _Turn(NamedTuple):
    """A repository for which a step is out of date."""

    step: RepositoryStep
    build: RepositoryBuild
    inputs: Inputs
    # A worker's attempt at it.
    job: Job[Draft] | None = None

    @property
    def name(self) -> str:
        return f"{self.step.name} {self.build.repository.id}"

    def changed(self) -> Changed:
        return changed_inputs(self.build.store, self.build.project.id, self.name, self.inputs)

    def commits(self) -> int:
        sql = "SELECT count(*) FROM commits WHERE repository_id = ?"
        return int(self.build.store.value(sql, (self.build.repository.id,)))

    def is_first(self) -> bool:
        return bool(self.step.fills) and is_empty_for(self.build.store, self.step.fills, self.build.repository.id)

    def offered(self) -> "_Turn":
        """To the workers, if one can do all of it."""
        store, project, repository, checkout, _, workers = self.build
        if not workers or self.commits() > _MOST_COMMITS_TO_DRAFT or not self.is_first():
            return self
        job = workers.submit(_draft, self.step, store.path, project, repository, checkout, self.changed())
        return self._replace(job=job)

    def run(self) -> None:
        with self.build.store.writing():
            # Another build may have done it meanwhile.
            if changed := self._replace(inputs=self.step.inputs(self.build)).changed():
                self.step.run(self.build, changed)
                record_inputs(self.build.store, self.build.project.id, self.name, self.step.inputs(self.build))

    def accept(self, draft: Draft) -> bool:
        """False, with nothing stored, if what the worker read has changed since."""
        store = self.build.store
        with attached(store, draft), store.writing():
            if self.step.inputs(self.build) != self.inputs or not self.is_first():
                return False
            copy_in(store, self.step.fills)
            self.build.mark_changed(*draft.topics)
            record_inputs(store, self.build.project.id, self.name, self.step.inputs(self.build))
        return True


def _run_repositories(step: RepositoryStep, build: Build, label: str) -> None:
    """The longest histories go first, so that the workers and the build end together."""
    turns = []
    for part in starmap(build.of, build.checkouts):
        with isolated(part.repository.source, build.failed):
            turns.append(_Turn(step, part, step.inputs(part)))
    if not (due := [each for each in turns if each.changed()]):
        return
    set_unfinished(build, True)
    waiting = deque(sorted(due, key=_Turn.commits, reverse=True) if due[1:] else due)
    ahead = [waiting.popleft()]
    for done in range(len(due)):
        while waiting and len(ahead) <= _DRAFTS_PER_WORKER * len(build.workers):
            ahead.append(waiting.popleft().offered())
        turn, draft = _next_turn(ahead)
        with isolated(turn.build.repository.source, build.failed):
            if not (draft and turn.accept(draft)):
                turn.run()
        if due[1:]:
            build.progress(label, done + 1, len(due))


def _next_turn(ahead: list[_Turn]) -> tuple[_Turn, Draft | None]:
    """Takes out one that a worker has finished, else one that none has begun, else waits for the first."""
    finished = (at for at, each in enumerate(ahead) if each.job and each.job.settled.is_set())
    if (at := next(finished, None)) is None:
        for at, each in enumerate(ahead):
            if not each.job or each.job.withdraw():
                return ahead.pop(at), None
        at = 0
    turn = ahead.pop(at)
    assert turn.job
    turn.job.settled.wait()
    # Where the worker failed, the build meets the error for itself.
    return turn, next(iter(turn.job.outcome), None)


def _draft(
    step: RepositoryStep, path: Path, project: Project, repository: Repository, checkout: Checkout, changed: Changed
) -> Draft:
    with closing(DraftStore(path, step.fills)) as store:
        step.run(RepositoryBuild(store, project, repository, checkout, silent, Workers(most=0)), changed)
        return store.draft()
