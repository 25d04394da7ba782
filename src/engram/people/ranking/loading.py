"""Loads the change history that a ranking needs, from the graph or from the store."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import count
from typing import Any

from engram.core.clock import YEAR
from engram.history.changes.stored import activity_by_role, changes_from, opening_times
from engram.history.naming import Names
from engram.people.expertise.layers import wrote
from engram.people.governance.approvals import approvals
from engram.people.ranking.data import (
    HORIZON,
    LEAST_TOUCH,
    MOST_CHANGES,
    RECENT_CHANGES,
    ChangeData,
    ChangeRow,
    FileLocation,
    RawRows,
)
from engram.people.ranking.standing import read_wrote
from engram.people.remembering import remembered
from engram.store.database import Store
from engram.store.graph.context import QueryContext
from engram.store.projects import IN_PROJECT

_IN_FOLDER = """
  MATCH (folder)<-[place:CHILD_OF]-(file:File) WHERE place.valid_from <= $as_of AND $as_of < place.valid_to
  WITH file
  MATCH (file)<-[:TOUCHES]-(change:Change) WHERE $since < change.at AND change.at <= $as_of
  WITH DISTINCT change RETURN change ORDER BY change.at DESC, change.id DESC LIMIT $most"""

# Do not nest a CALL for the folders: FalkorDB loses the inner CALL's results and scans every node.
_RELEVANT = f"""
CALL {{
  MATCH (change:Change) WHERE change.at <= $as_of
  RETURN change ORDER BY change.at DESC, change.id DESC LIMIT $recent
  UNION
  UNWIND $folders AS id MATCH (folder:Directory {{id: id}}) WITH folder{_IN_FOLDER}
  UNION
  UNWIND $trees AS id MATCH (root:Directory {{id: id}}) WITH root
  MATCH (root)<-[:CHILD_OF*0..]-(folder:Directory) WITH folder{_IN_FOLDER}
}}
WITH change"""

_LATEST = """
MATCH (change:Change) WHERE change.at <= $as_of
WITH change ORDER BY change.at DESC, change.id DESC LIMIT $most"""

_IN_HORIZON = "MATCH (change:Change) WHERE $since < change.at AND change.at <= $as_of RETURN count(change) AS changes"

# Returns four tables as lists of columns, because rows are several times slower to send and decode.
_RECORDS = """
WITH collect(change) AS chosen,
     [collect(change.id), collect(change.at), collect(change.title), collect(coalesce(change.opened_at, 0)),
      collect(change.size)] AS changes
CALL {
  WITH chosen UNWIND chosen AS change
  MATCH (change)<-[act:AUTHORED|REVIEWED|COMMENTED|APPROVED|MERGED]-(person:Person) WHERE act.at <= $as_of
  RETURN [collect(change.id), collect(type(act)), collect(person.id), collect(act.at)] AS acts
}
CALL {
  WITH chosen UNWIND chosen AS change
  MATCH (change)-[touch:TOUCHES]->(file:File) WHERE touch.weight >= $least
  RETURN [collect(change.id), collect(file.id), collect(touch.weight)] AS touches, collect(DISTINCT file) AS files
}
CALL {
  WITH files UNWIND files AS file
  MATCH (file)-[place:CHILD_OF]->(:Directory) WHERE place.valid_from <= $as_of
  WITH file, place
  MATCH (file)-[member:IN]->(module:Module) WHERE member.valid_from = place.valid_from
  RETURN [collect(file.id), collect(file.repository + ':' + place.path), collect(module.id),
          collect(place.valid_from), collect(place.valid_to), collect(place.gone_at)] AS places
}
RETURN changes, acts, touches, places"""

_STORED_CHANGES = (
    f"SELECT id, at, title, size FROM changes WHERE {IN_PROJECT} AND at <= ? ORDER BY at DESC, id DESC LIMIT ?"
)
_STORED_TOUCHES = (
    f"SELECT change_id, file_id, weight FROM touches WHERE {IN_PROJECT} AND change_id >= ? AND weight >= ?"
)
_STORED_PLACES = (
    f"SELECT repository_id, file_id, path, module, valid_from, valid_to, gone_at FROM places WHERE {IN_PROJECT}"
)


def data_around(ctx: QueryContext, folders: Sequence[str], trees: Sequence[str] = ()) -> ChangeData:
    """The project's recent changes, and older ones to files directly in `folders` or anywhere under `trees`.

    A process that is asked a second time loads all that could matter instead, and keeps it.
    """
    if next(remembered(ctx, "rankings", count)) and _changes_in_horizon(ctx) <= MOST_CHANGES:
        return load_data(ctx)
    return _read(
        ctx,
        _RELEVANT,
        folders=sorted(set(folders)),
        trees=sorted(set(trees)),
        recent=RECENT_CHANGES,
        since=ctx.as_of - HORIZON,
        most=MOST_CHANGES,
    )


def load_data(ctx: QueryContext) -> ChangeData:
    """Every change that can affect the ranking of any path at the time asked about."""
    changes = min(max(_changes_in_horizon(ctx), RECENT_CHANGES), MOST_CHANGES)
    return remembered(ctx, "changes", lambda: latest_data(ctx, changes))


def _changes_in_horizon(ctx: QueryContext) -> int:
    rows = remembered(ctx, "horizon", lambda: ctx.rows(_IN_HORIZON, since=ctx.as_of - HORIZON))
    return int(rows[0]["changes"])


def training_data(ctx: QueryContext, times: Sequence[int]) -> ChangeData:
    """The data needed to train on the changes that landed at these times."""
    return _read(ctx, _LATEST, with_lines=True, most=changes_to_fit(times), as_of=times[-1])


def latest_data(ctx: QueryContext, changes: int, *, with_lines: bool = False) -> ChangeData:
    return _read(ctx, _LATEST, with_lines=with_lines, most=changes)


def _read(ctx: QueryContext, opening: str, *, with_lines: bool = False, **parameters: Any) -> ChangeData:
    tables = ctx.rows(opening + _RECORDS, least=LEAST_TOUCH, **parameters)[0]
    changes, acts, touches, places = (list(zip(*columns, strict=True)) for columns in tables.values())
    locations, lines = [FileLocation(*row) for row in places], read_wrote(ctx) if with_lines else ()
    return ChangeData(RawRows([ChangeRow(*row) for row in changes], acts, touches, locations, lines))


def stored_training_data(store: Store, project_id: int, until: int) -> ChangeData:
    """The same data as `training_data`, read from SQLite, because a build has no graph yet."""
    latest = store.rows(_STORED_CHANGES, (project_id, until, MOST_CHANGES))
    latest = latest[: changes_to_fit([at for _, at, _, _ in reversed(latest)])]
    recent = changes_from(project_id, min(change for change, *_ in latest))
    opened = opening_times(store, recent)
    changes = [ChangeRow(change, at, title, opened.get(change, 0), size) for change, at, title, size in latest]
    ids = {change.id for change in changes}
    acts = [
        (change, role, person, at)
        for role, rows in activity_by_role(store, recent).items()
        for person, change, at in rows
        if change in ids
    ]
    acts += [(each.change, "APPROVED", each.person, each.at) for each in approvals(store, recent) if not each.own]
    names = Names(store, project_id)
    places = [
        FileLocation(file, names.path_id(repository, path), names.path_id(repository, module), *span)
        for repository, file, path, module, *span in store.rows(_STORED_PLACES, (project_id,))
    ]
    touches = store.rows(_STORED_TOUCHES, (project_id, recent["first"], LEAST_TOUCH))
    lines = [(person, file, history) for person, file, _, _, history in wrote(store, project_id)]
    return ChangeData(RawRows(changes, acts, touches, places, lines))


def changes_to_fit(times: Sequence[int]) -> int:
    """How many of the latest changes to load so that each training case has its history. `times` is sorted."""
    since = times[-RECENT_CHANGES:][0] - HORIZON - YEAR
    return min(max(len(times) - bisect_right(times, since), 3 * RECENT_CHANGES), MOST_CHANGES)
