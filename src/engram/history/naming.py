"""How repositories, paths and changes are identified and shown, in the graph and in answers."""

from collections.abc import Iterator

from engram.store.database import Store
from engram.store.projects import Repository, has_several, repositories


def path_id(repository: str, path: str) -> str:
    """The id of a Directory or Module node. The root directory's path is empty."""
    return f"{repository}:{path}"


def shown_path(repository: str, path: str, *, several: bool) -> str:
    """A path as a user writes it: with its repository only in a project of several."""
    return f"{repository}:{path}" if several else path or "."


class Names:
    """Names and links for what is stored under one project."""

    def __init__(self, store: Store, project_id: int, only: Repository | None = None) -> None:
        self.repositories = {each.id: each for each in ([only] if only else repositories(store, project_id))}
        self._remotes = {each.id: each.remote for each in self.repositories.values()}
        self._signs = {number: remote.pull_sign if remote else "#" for number, remote in self._remotes.items()}
        self._several = has_several(store, project_id)

    def repository(self, repository_id: int) -> str:
        return self.repositories[repository_id].name

    def path_id(self, repository_id: int, path: str) -> str:
        return path_id(self.repository(repository_id), path)

    def path(self, repository_id: int, path: str) -> str:
        return shown_path(self.repository(repository_id), path, several=self._several)

    def change(self, repository_id: int, sha: str, number: int | None) -> str:
        prefix = self.repository(repository_id) if self._several else ""
        return f"{prefix}{self._signs[repository_id]}{number}" if number else f"{prefix}{'@' * bool(prefix)}{sha[:10]}"

    def issue(self, repository_id: int, number: int) -> str:
        return f"{self.repository(repository_id) if self._several else ''}#{number}"

    def change_url(self, repository_id: int, sha: str, number: int | None) -> str | None:
        remote = self._remotes[repository_id]
        if remote is None:
            return None
        return remote.pull_url(number) if number else remote.commit_url(sha)


def folders_above(path: str) -> Iterator[str]:
    """From the path's own folder up to the root, which is empty."""
    while path:
        path = path.rpartition("/")[0]
        yield path
