"""Projects and the repositories they are built from."""

import os
from dataclasses import dataclass
from pathlib import Path

from engram.sources.git.checkout import Checkout
from engram.sources.git.remote import Remote
from engram.store.database import Store

# The SQL condition for the rows of one project, given its id.
IN_PROJECT = "repository_id IN (SELECT id FROM repositories WHERE project_id = ?)"
_PLAIN_FOLDERS = "SELECT folder, project_id FROM workplaces WHERE git_folder = '' AND folder LIKE '/%'"


@dataclass(frozen=True)
class Project:
    id: int
    name: str
    module_depth: int


@dataclass(frozen=True)
class Repository:
    id: int
    project_id: int
    name: str
    source: str
    folder: str
    git_folder: str
    url: str
    head: str
    shallow: bool
    # See `Remote`.
    seen_kind: str
    review_url: str

    @property
    def remote(self) -> Remote | None:
        return Remote.parse(self.url, self.seen_kind, self.review_url)


def all_projects(store: Store) -> list[Project]:
    if not store.exists():
        return []
    return [Project(*row) for row in store.rows("SELECT id, name, module_depth FROM projects ORDER BY name")]


def project_named(store: Store, name: str) -> Project | None:
    return next((project for project in all_projects(store) if project.name.lower() == name.lower()), None)


def project_with_id(store: Store, project_id: int) -> Project:
    return next(project for project in all_projects(store) if project.id == project_id)


def ensure_project(store: Store, name: str) -> Project:
    with store.writing():
        return project_named(store, name) or project_with_id(
            store, store.execute("INSERT INTO projects (name) VALUES (?)", (name,))
        )


def repositories(store: Store, project_id: int | None = None) -> list[Repository]:
    """Those of one project, or of all, in the order in which they were first built."""
    return _repositories_where(store, project_id, "1")


def has_several(store: Store, project_id: int) -> bool:
    """Whether a project has more than one repository."""
    return bool(store.value("SELECT 1 FROM repositories WHERE project_id = ? LIMIT 1 OFFSET 1", (project_id,)))


def repository_with_id(store: Store, repository_id: int) -> Repository:
    return _repositories_where(store, None, "id = ?", repository_id)[0]


def _repositories_where(store: Store, project_id: int | None, condition: str, *values: object) -> list[Repository]:
    if not store.exists():
        return []
    rows = store.rows(
        "SELECT id, project_id, name, source, folder, git_folder, url, head, shallow, seen_kind, review_url"
        f" FROM repositories WHERE project_id = coalesce(?, project_id) AND {condition} ORDER BY id",
        (project_id, *values),
    )
    return [Repository(*row) for row in rows]


def repositories_like(store: Store, checkout: Checkout, project_id: int | None = None) -> list[Repository]:
    """The stored repositories of which a checkout is a worktree, a clone or the moved folder; closest first."""
    if same := _repositories_where(store, project_id, "git_folder = ?", str(checkout.git_folder)):
        return same
    stored = repositories(store, project_id)
    url = checkout.remote.url.lower() if checkout.remote else None
    clones = [each for each in stored if each.url.lower() == url]
    return clones or [each for each in stored if not each.url and _was_moved(each, checkout)]


def _was_moved(repository: Repository, checkout: Checkout) -> bool:
    if not repository.head or Path(repository.git_folder).exists():
        return False
    return checkout.has_commit(repository.head)


def register_repository(store: Store, project: Project, checkout: Checkout, source: str) -> Repository:
    """Add a checkout to a project, or note where a known one now is."""
    location = (source, str(checkout.folder), str(checkout.git_folder), checkout.remote.url if checkout.remote else "")
    with store.writing():
        if known := repositories_like(store, checkout, project.id):
            repository_id = known[0].id
            if location != (known[0].source, known[0].folder, known[0].git_folder, known[0].url):
                sql = "UPDATE repositories SET source = ?, folder = ?, git_folder = ?, url = ? WHERE id = ?"
                store.execute(sql, (*location, repository_id))
        else:
            name = free_name(checkout, {each.name for each in repositories(store, project.id)})
            repository_id = store.execute(
                "INSERT INTO repositories (project_id, name, source, folder, git_folder, url)"
                " VALUES (?, ?, ?, ?, ?, ?)",
                (project.id, name, *location),
            )
        return repository_with_id(store, repository_id)


def free_name(checkout: Checkout, taken: set[str]) -> str:
    """The checkout's name, lengthened if a different repository has it already."""
    taken = {name.lower() for name in taken}
    base = checkout.name.replace(":", "-") or "repository"
    candidates = [base, checkout.remote.path.replace("/", "-")] if checkout.remote else [base]
    candidates += [f"{base}-{number}" for number in range(2, len(taken) + 3)]
    return next(name for name in candidates if name.lower() not in taken)


def project_discussed_in(store: Store, checkout: Checkout) -> Project | None:
    """The project that holds the conversations of this repository, or of a worktree or clone of it."""
    if not store.exists():
        return None
    found = store.value(
        "SELECT project_id FROM workplaces WHERE git_folder = :git OR lower(url) = :url OR folder = :folder"
        " ORDER BY git_folder = :git DESC, project_id",
        {
            "git": str(checkout.git_folder),
            "url": checkout.remote.url.lower() if checkout.remote else None,
            "folder": str(checkout.folder),
        },
    )
    return project_with_id(store, found) if found else None


def names_of_other_repositories(store: Store) -> set[str]:
    """The projects that already stand for a repository, built or only discussed, or for a folder on this machine."""
    sql = """
        SELECT name FROM projects WHERE id IN (SELECT project_id FROM repositories)
        OR id IN (SELECT project_id FROM workplaces WHERE git_folder != '' OR url != '')"""
    folders = store.rows("SELECT name, folder FROM workplaces JOIN projects ON id = project_id")
    return {name for (name,) in store.rows(sql)} | {name for name, folder in folders if os.path.isdir(folder)}  # noqa: PTH112 - never raises


def project_held_in(store: Store, folder: Path) -> Project | None:
    """The project of the conversations held in a folder that is no repository, or else in the nearest above it."""
    if not store.exists():
        return None
    held = {Path(os.path.realpath(each)): project for each, project in store.rows(_PLAIN_FOLDERS)}
    above = [each for each in folder.parents if each not in (Path.home(), *Path.home().parents)]
    return next((project_with_id(store, held[each]) for each in (folder, *above) if each in held), None)
