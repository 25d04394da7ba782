"""What every tool works with: the store, the chosen project and its graph."""

import copy
import os
import weakref
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from engram.app.freshness import find_lag
from engram.app.graphs import NOT_STORED, Graphs
from engram.app.team_server import TeamServer
from engram.core import settings
from engram.core.errors import BadInput
from engram.core.progress import Progress, silent
from engram.core.redaction import REDACTION_VERSION
from engram.core.text import listing
from engram.history.subjects import locate
from engram.sources.git.checkout import Checkout, find_checkout
from engram.store.database import Store
from engram.store.projects import (
    Project,
    all_projects,
    has_several,
    project_discussed_in,
    project_held_in,
    project_named,
    project_with_id,
    repositories,
    repositories_like,
)

if TYPE_CHECKING:
    from engram.store.graph.context import QueryContext


class _Resources:
    """The store and the running graphs, shared by a session and those made from it."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.graphs = Graphs(store)
        weakref.finalize(self, _close, store, self.graphs)

    @cached_property
    def team_server(self) -> TeamServer | None:
        return TeamServer(address) if (address := settings.text("server")) else None

    def close(self) -> None:
        _close(self.store, self.graphs)
        if team_server := vars(self).pop("team_server", None):
            team_server.close()


def _redact_if_outdated(store: Store) -> None:
    if int(store.meta("redaction") or 0) < REDACTION_VERSION:
        if store.value("SELECT 1 FROM projects"):
            from engram.app.redacting import redact_store

            redact_store(store)
        store.execute("REPLACE INTO meta VALUES ('redaction', ?)", (REDACTION_VERSION,))


def _close(store: Store, graphs: Graphs) -> None:
    graphs.close()
    store.close()


class Session:
    # A server turns off `include_private` unless the caller owns the store, and `local_files` for all HTTP callers.
    include_private = True
    local_files = True
    # Off in the team's server itself, which may share its owner's settings and would then forward calls to itself.
    asks_team_server = True
    # On in an anonymous server, where a partial name must not resolve to a person.
    hides_names = False
    # Off for callers who may not read the code: no answer then quotes its lines, its comments or its docs.
    quotes_files = True

    def __init__(
        self, db: str | os.PathLike[str] | None = None, project: str | None = None, *, progress: Progress | None = None
    ) -> None:
        """
        Args:
            db: The store. Defaults to `ENGRAM_DB`, then to a file in the user's data folder.
            project: Defaults to `ENGRAM_PROJECT`, then to the repository you stand in, then to the only project.
            progress: Called during long work with the stage, the units done, and the units in all (0 if unknown).
        """
        self._resources = _Resources(
            Store(Path(db).expanduser() if db else settings.default_store(), _redact_if_outdated)
        )
        self.project_name = project or settings.text("project") or None
        self.progress = progress or silent

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the engine and close the store. Both open again if another tool is called."""
        self._resources.close()

    @property
    def store(self) -> Store:
        return self._resources.store

    @property
    def graphs(self) -> Graphs:
        return self._resources.graphs

    @property
    def team_server(self) -> TeamServer | None:
        """Where project questions go instead of this store, if `ENGRAM_SERVER` is set."""
        return self._resources.team_server if self.asks_team_server else None

    def for_project(self, project: str | None) -> Self:
        """A session on another project that shares this one's store and running graphs."""
        other = copy.copy(self)
        other.project_name = project or self.project_name
        return other

    def visible_projects(self) -> list[Project]:
        """One that holds only conversations is named after a folder of the owner's, so nobody else sees it."""
        built = None if self.include_private else {each.project_id for each in repositories(self.store)}
        return [each for each in all_projects(self.store) if built is None or each.id in built]

    def current_project(self) -> Project:
        projects = self.visible_projects()
        names = listing([project.name for project in projects], "or")
        if not projects:
            raise BadInput(f"no project is built in {self.store.path} yet: run `engram build` in a repository")
        if self.project_name:
            found = project_named(self.store, self.project_name) or self._project_hosted_as(self.project_name)
            if found and found in projects:
                return found
            raise BadInput(f"there is no project '{self.project_name}': choose {names}, or build it")
        if len(projects) == 1:
            return projects[0]
        if (found := self.project_here()) and found in projects:
            return found
        raise BadInput(f"there are several projects: choose {names} with --project")

    def asked_project(self) -> Project:
        """The project to query. Unlike `current_project`, it may exist only on the FalkorDB server."""
        try:
            return self.current_project()
        except BadInput:
            shared = self.graphs.projects_on_server()
            if not shared or (self.visible_projects() and not self.project_name):
                raise
        wanted = self.project_name or (self.checkout_here.name if self.checkout_here else "")
        if found := next((project for project in shared if project.name == wanted.lower()), None):
            return found
        if len(shared) == 1 and not self.project_name:
            return shared[0]
        raise BadInput(f"choose {listing([project.name for project in shared], 'or')} with --project")

    def current_project_if_any(self) -> Project | None:
        return self.current_project() if all_projects(self.store) else None

    def own_project(self) -> Project | None:
        """The current project in the user's own store, or None if it is not there or the caller is not the owner."""
        if self.include_private and self.store.exists():
            with suppress(BadInput):
                return self.current_project()
        return None

    def project_here(self) -> Project | None:
        """The project of the repository that the working folder is in, or else of the conversations held there."""
        if self.checkout_here:
            return self.project_of(self.checkout_here)
        with suppress(FileNotFoundError):
            return project_held_in(self.store, Path.cwd())
        return None

    def project_of(self, checkout: Checkout) -> Project | None:
        """The project that was built from this repository, or that holds conversations about it."""
        if known := repositories_like(self.store, checkout):
            return project_with_id(self.store, known[0].project_id)
        return project_discussed_in(self.store, checkout)

    @cached_property
    def checkout_here(self) -> Checkout | None:
        with suppress(FileNotFoundError):
            return find_checkout(Path.cwd())
        return None

    def query_context(self, as_of: str | None = None, project: Project | None = None) -> "QueryContext":
        """Start querying the project's graph, after updating it from the store."""
        from engram.store.graph.context import QueryContext

        project = project or self.asked_project()
        ctx = QueryContext(self.graphs.current(project), as_of)
        is_own = self.local_files and ctx.is_now and project.id != NOT_STORED
        if is_own and (lag := find_lag(self.store, project.id, self.checkout_here)):
            ctx.note(lag.note(self.store))
        return ctx

    def project_path(self, text: str) -> str:
        """Convert an absolute path, or one relative to the working folder, to a path in the project."""
        if not self.local_files or not (located := locate(text, root=self._preferred_root())):
            return text
        checkout, inside = located
        if self.team_server:
            return self.team_server.prefix_for(checkout) + inside
        project = self.asked_project()
        if project.id == NOT_STORED:
            return inside
        known = repositories_like(self.store, checkout, project.id)
        if not known:
            return text
        return f"{known[0].name}:{inside}" if has_several(self.store, project.id) else inside

    def _preferred_root(self) -> Path | None:
        """Among several repositories, a path means the one that you stand in if it is there."""
        if not self.team_server:
            project = self.asked_project()
            if project.id == NOT_STORED or not has_several(self.store, project.id):
                return None
        return self.checkout_here.folder if self.checkout_here else None

    def _project_hosted_as(self, name: str) -> Project | None:
        """The one project whose repository has this `owner/name` or name on its host."""
        holders = {
            each.project_id for each in repositories(self.store) if each.url.lower().endswith(f"/{name.lower()}")
        }
        return next((project for project in all_projects(self.store) if holders == {project.id}), None)
