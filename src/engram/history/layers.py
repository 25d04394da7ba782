"""What the history puts in the graph: the project, its people, its changes and its issues."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from engram.core.text import fold, shorten
from engram.history import topics
from engram.history.changes.stored import (
    NOW,
    OWN_THREAD,
    activity_by_role,
    change_slices,
    changes_of_slice,
    in_span,
    opening_times,
    people_slices,
    thread_slices,
)
from engram.history.naming import Names
from engram.history.people.identity import is_placeholder
from engram.history.people.resolving import counted_people
from engram.history.tree_layers import TREE_LAYERS
from engram.store.database import Store
from engram.store.graph.layer import Edges, Layer, Nodes, SlicedLayer, Table
from engram.store.projects import IN_PROJECT, Project, Repository

_COVERAGE = """
WITH pulls AS (
    SELECT at, id IN (SELECT change_id FROM thread_changes) AS joined FROM changes
    WHERE repository_id = (SELECT repository_id FROM thread_changes WHERE repository_id = :id) AND number NOT NULL
), last AS (SELECT coalesce(max(at), 0) AS at FROM pulls WHERE joined)
SELECT (SELECT count(*) FROM pulls WHERE joined) AS joined,
       (SELECT at FROM last) AS until,
       (SELECT count(*) FROM pulls, last WHERE NOT joined AND pulls.at <= last.at) AS missing,
       (SELECT count(*) FROM pulls, last WHERE pulls.at > last.at) AS later,
       EXISTS (SELECT 1 FROM thread_changes CROSS JOIN posts USING (thread_id)
               WHERE repository_id = :id AND kind = 'review') AS verdicts,
       EXISTS (SELECT 1 FROM fetches WHERE repository_id = :id AND NOT synced_at) AS unfinished,
       (SELECT coalesce(sum(json_array_length(gaps)), 0) FROM fetches WHERE repository_id = :id) AS gaps"""

_UNREAD_COMMITS = "SELECT count(*) FROM code_commits WHERE repository_id = ? AND NOT is_whole"

_TEXT_LENGTH = 1200

_ISSUES = f"""
SELECT id, repository_id, number, title, threads.url, body, labels, opened_at, closed_at
FROM threads JOIN posts ON thread_id = id AND position = 0 WHERE threads.kind = 'issue' AND {IN_PROJECT}"""
_OPENED = f"SELECT author_id, id, opened_at FROM threads WHERE kind = 'issue' AND {IN_PROJECT}"
_ASSIGNED = f"""
SELECT signature_id, id, at FROM threads JOIN thread_roles ON thread_id = id AND role = 'ASSIGNED'
WHERE kind = 'issue' AND {IN_PROJECT}"""

_CHANGES = f"""
SELECT changes.id, changes.repository_id, sha, changes.number, threads.url, labels, changes.kind, changes.title, at,
       size
FROM changes {OWN_THREAD} WHERE {in_span("changes", "id")}"""
# A null substance is the same as the weight.
_TOUCHES = f"""
SELECT change_id, file_id, weight, nullif(round(weight * substance, 6), weight)
FROM touches LEFT JOIN substance USING (repository_id, change_id, file_id) WHERE {in_span("touches")}"""
_LAST_CREDITED = f"SELECT max(change_id) FROM substance WHERE {in_span('substance')}"
_MAIN_AUTHORS = f"""
SELECT change_id, person_id, max(substance) FROM substance JOIN signatures ON signatures.id = author_id
WHERE {in_span("substance")} GROUP BY change_id, person_id"""
# What an author earns who wrote none of a change's lines, or few of them.
_CO_AUTHOR_SHARE = 0.5


def thread_coverage(store: Store, repository_id: int) -> dict[str, Any]:
    """Of the pull requests that git shows: how many are `joined` to a thread, the time of the last such (`until`),
    and how many are `missing` before it or came `later`; all are 0 if none is joined. Also whether the threads
    have any review `verdicts`, whether their first fetch is `unfinished`, and the number of its `gaps`.
    """
    return store.records(_COVERAGE, {"id": repository_id})[0]


def _project(store: Store, project: Project) -> Iterator[Table]:
    first, now = (store.value(sql, (project.id,)) for sql in (NOW.replace("max(", "min("), NOW))
    described = [
        {
            "name": each.name,
            "url": each.url,
            "seen_kind": each.seen_kind,
            "head": each.head,
            "shallow": bool(each.shallow),
        }
        | {"threads": thread_coverage(store, each.id), "unread_commits": store.value(_UNREAD_COMMITS, (each.id,))}
        for each in Names(store, project.id).repositories.values()
    ]
    row = (project.id, project.name, first or 0, now or 0, json.dumps(described), store.is_unfinished(project.id))
    yield Nodes("Project", ("name", "first", "now", "repositories", "unfinished"), [row])


def _people(store: Store, project: Project) -> Iterator[Table]:
    spellings: dict[int, set[str]] = defaultdict(set)
    for person_id, name, login in store.rows(
        "SELECT person_id, name, login FROM signatures WHERE project_id = ?", (project.id,)
    ):
        spellings[person_id].update(("" if is_placeholder(name) else name, login))
    rows = []
    for person_id, handle, has_login, name, bot, excluded, departed_at in store.rows(
        "SELECT id, handle, has_login, name, bot, excluded, departed_at FROM people WHERE project_id = ?", (project.id,)
    ):
        names = tuple(
            sorted(
                (spellings[person_id] | {name, handle if has_login else ""}) - {""},
                key=lambda each: (each != name, each),
            )
        )
        keywords = fold(" ".join(names))
        rows.append((person_id, handle, bool(has_login), name, names, keywords, bool(bot), bool(excluded), departed_at))
    yield Nodes("Person", ("handle", "has_login", "name", "names", "keywords", "bot", "excluded", "departed_at"), rows)


def _changes(store: Store, repository: Repository, first: int) -> Iterator[Table]:
    names, span = Names(store, repository.project_id, repository), changes_of_slice(repository, first)
    opened = opening_times(store, span)
    rows = [
        (change_id, names.repository(repository_id), names.change(repository_id, sha, number),
         url or names.change_url(repository_id, sha, number), sha, number,
         tuple(json.loads(labels)) if labels else None, bool(labels) or None, *rest, opened.get(change_id))
        for change_id, repository_id, sha, number, url, labels, *rest in store.rows(_CHANGES, span)
    ]  # fmt: skip
    properties = ("repository", "name", "url", "sha", "number", "labels", "has_thread", "kind", "title", "at", "size")
    yield Nodes("Change", (*properties, "opened_at"), rows)


def _touches(store: Store, repository: Repository, first: int) -> Iterator[Table]:
    touches = store.rows(_TOUCHES, changes_of_slice(repository, first))
    yield Edges("Change", "TOUCHES", "File", ("weight", "substance"), touches)


def _activity(store: Store, repository: Repository, first: int) -> Iterator[Table]:
    span = changes_of_slice(repository, first)
    acts = activity_by_role(store, span)
    done: dict[int, dict[int, float]] = defaultdict(dict)
    for change, person, substance in store.rows(_MAIN_AUTHORS, span):
        done[change][person] = substance

    def share(person: int, change: int) -> float | None:
        """None for a full share."""
        part = done[change].get(person, 0) / max(done[change].values()) if change in done else 1
        return None if part == 1 else round(max(part, _CO_AUTHOR_SHARE), 3)

    rows = [(person, change, at, share(person, change)) for person, change, at in acts.pop("AUTHORED")]
    yield Edges("Person", "AUTHORED", "Change", ("at", "share"), rows)
    yield from (Edges("Person", role, "Change", ("at",), each) for role, each in acts.items())


def _with_substance(store: Store, repository: Repository, stamps: dict[int, str]) -> dict[int, str]:
    past = store.repository_revision(repository.project_id, repository.id, topics.SUBSTANCE_PAST)
    return {
        first: f"{stamp} {past} {store.value(_LAST_CREDITED, changes_of_slice(repository, first))}"
        for first, stamp in stamps.items()
    }


def _touch_slices(store: Store, repository: Repository) -> dict[int, str]:
    return _with_substance(store, repository, change_slices(store, repository))


def _activity_slices(store: Store, repository: Repository) -> dict[int, str]:
    return _with_substance(store, repository, people_slices(store, repository))


def _issues(store: Store, project: Project) -> Iterator[Table]:
    from engram.history.threads.wording import prose, without_commands
    from engram.text.markdown import without_headings

    names = Names(store, project.id)
    rows = [
        (issue_id, names.repository(repository_id), names.issue(repository_id, number), number, title,
         url or None, shorten(without_headings(without_commands(prose(body))), _TEXT_LENGTH),
         tuple(json.loads(labels)), *times)
        for issue_id, repository_id, number, title, url, body, labels, *times in store.rows(_ISSUES, (project.id,))
    ]  # fmt: skip
    yield Nodes("Issue", ("repository", "name", "number", "title", "url", "text", "labels", "at", "closed_at"), rows)
    fixes = store.rows("SELECT change_id, issue_id FROM fixes WHERE project_id = ?", (project.id,))
    yield Edges("Change", "FIXES", "Issue", (), fixes)


def _issue_people(store: Store, project: Project) -> Iterator[Table]:
    person_of = counted_people(store, project.id)
    for relation, sql in (("OPENED", _OPENED), ("ASSIGNED_TO", _ASSIGNED)):
        rows = [(person_of[who], *rest) for who, *rest in store.rows(sql, (project.id,)) if who in person_of]
        yield Edges("Person", relation, "Issue", ("at",), rows)


LAYERS = (
    Layer("project", (topics.HISTORY, topics.THREADS, topics.BUILD), _project, version=3),
    Layer("people", (topics.PEOPLE,), _people),
    SlicedLayer("changes", (topics.HISTORY, topics.THREADS), thread_slices, _changes, version=2),
    SlicedLayer("touches", (topics.HISTORY, topics.SUBSTANCE), _touch_slices, _touches, version=2),
    *TREE_LAYERS,
    SlicedLayer(
        "activity",
        (topics.HISTORY, topics.IDENTITY, topics.THREADS, topics.SUBSTANCE),
        _activity_slices,
        _activity,
        version=3,
    ),
    Layer("issues", (topics.PAST, topics.THREADS), _issues, version=2),
    Layer("issue_people", (topics.IDENTITY, topics.THREADS), _issue_people),
)
