"""The folders in which conversations were held, which tie a repository to its project before any build does."""

from engram.sources.git.checkout import Checkout
from engram.store.database import Store
from engram.store.projects import Project, project_with_id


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
    """The projects that already stand for a repository, built or only discussed."""
    sql = """
        SELECT name FROM projects WHERE id IN (SELECT project_id FROM repositories)
        OR id IN (SELECT project_id FROM workplaces WHERE git_folder != '' OR url != '')"""
    return {name for (name,) in store.rows(sql)}
