"""What each subject's build step is given, once a project's history is stored."""

from dataclasses import dataclass, field

from engram.core.progress import Progress
from engram.core.workers import Workers
from engram.sources.git.checkout import Checkout
from engram.store.database import Store
from engram.store.projects import Project, Repository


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
    store: Store
    project: Project
    options: Options
    progress: Progress
    workers: Workers = field(default_factory=Workers)
    # The repositories of this run; the project may have others.
    checkouts: list[tuple[Repository, Checkout]] = field(default_factory=list)
    # What the steps report to the user. Totals are summed over the projects of a run.
    notes: list[str] = field(default_factory=list)
    totals: dict[str, int] = field(default_factory=dict)
