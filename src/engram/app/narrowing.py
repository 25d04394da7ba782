"""Answers a question about one repository of a large project without loading the graph of all the others."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from engram.app.session import Session
from engram.core.answer import Answer
from engram.core.errors import BadInput
from engram.history.changes.stored import count_changes
from engram.history.subjects import BareName, ChangeReference, FilePath, LineRange, SymbolInFile, classify
from engram.store.database import Store
from engram.store.graph.client import NeedsWholeGraph
from engram.store.projects import IN_PROJECT, Repository, repositories

# A change takes about five times as long to load from its rows as from a dump, and a part has fixed costs.
_FEWEST_CHANGES, _LARGEST_SHARE = 20_000, 0.1

_AT_PATH = f"""
SELECT DISTINCT repository_id FROM places WHERE {IN_PROJECT} AND (path = ? OR substr(path, 1, ?) = ?)"""
_WITH_SYMBOL = f"""
SELECT DISTINCT repository_id FROM symbols CROSS JOIN outlines ON id = outline_id
WHERE {IN_PROJECT} AND short_name = ?"""
_WITH_FRAGMENT = f"SELECT DISTINCT repository_id FROM places WHERE {IN_PROJECT} AND instr(lower(path), ?)"


class Narrowing(NamedTuple):
    """What a tool needs of the graph, besides the project, its people and the repository that it is asked about."""

    # The argument that names the subject.
    subject: str
    layers: tuple[str, ...] = ()


def answer_from_part(session: Session, tool: Callable[[], Answer], subject: str, needs: Narrowing) -> Answer | None:
    """None where the whole graph is needed. That includes finding nothing, since suggestions come from all of it."""
    with suppress(NeedsWholeGraph, BadInput):
        project = session.current_project()
        if session.graphs.may_use_part(project) and (meant := _repositories_meant(session, project.id, subject)):
            answer = session.graphs.on_part(project, meant, ("project", "people", *needs.layers), tool)
            return answer if answer and answer.status == "ok" else None
    return None


def is_large(store: Store, project_id: int) -> bool:
    members = repositories(store, project_id)
    return len(members) > 1 and _changes(store, members) >= _FEWEST_CHANGES


def _changes(store: Store, members: list[Repository]) -> int:
    return sum(count_changes(store, each.id) for each in members)


def _repositories_meant(session: Session, project_id: int, subject: str) -> list[Repository]:
    """All in which the subject may be found, if they are a small part of the project."""
    store = session.store
    if not is_large(store, project_id):
        return []
    members = repositories(store, project_id)
    ids = _candidates(store, project_id, {each.name.lower(): each.id for each in members}, session, subject)
    meant = [each for each in members if each.id in ids]
    return meant if _changes(store, meant) <= _LARGEST_SHARE * _changes(store, members) else []


def _candidates(store: Store, project_id: int, ids: dict[str, int], session: Session, text: str) -> set[int | None]:
    match classify(text):
        case ChangeReference(repository):
            return {ids.get(repository.lower())}
        case LineRange(path) | SymbolInFile(path) | FilePath(path) | BareName(path):
            path = session.project_path(path).removeprefix("./").strip("/")
        case _:
            return set()
    prefix, colon, _ = path.partition(":")
    if colon and prefix.lower() in ids:
        return {ids[prefix.lower()]}
    rows = store.rows(_AT_PATH, (project_id, path, len(path) + 1, f"{path}/"))
    rows = rows or store.rows(_WITH_FRAGMENT, (project_id, path.lower())) * (path.lower() not in ids)
    rows += store.rows(_WITH_SYMBOL, (project_id, path.rpartition(".")[2]))
    return {ids.get(path.lower()), *(number for (number,) in rows)}
