"""Keeps the stored people in step with their signatures and with what users said about them."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from engram.core import settings
from engram.core.text import slug
from engram.history import topics
from engram.store.database import Inputs, Store, record_inputs

if TYPE_CHECKING:
    from engram.history.people.identity import Person, Signature

# Raise it when the same signatures would be grouped differently, so that the next build does so.
_RULES_VERSION = 6
PEOPLE_STEP = "people"

_FORK_PULLS = """
SELECT changes.fork_owner, min(signature_id)
FROM repositories
CROSS JOIN changes INDEXED BY changes_from_forks ON changes.repository_id = repositories.id
CROSS JOIN participation ON participation.repository_id = repositories.id AND change_id = changes.id
    AND role = 'AUTHORED'
WHERE project_id = ? AND fork_owner != ''
GROUP BY changes.id HAVING count(*) = 1"""

# CROSS JOIN fixes the order; left to itself, SQLite scans every commit for each change.
_OPENED_PULLS = """
SELECT threads.author_id, commits.author_id, changes.kind = 'squash' AND changes.commits = ''
FROM repositories
CROSS JOIN thread_changes ON thread_changes.repository_id = repositories.id
CROSS JOIN threads ON threads.id = thread_id
CROSS JOIN changes ON changes.id = change_id AND changes.number = threads.number
CROSS JOIN json_each('["' || replace(changes.commits, ' ', '","') || '","' || changes.sha || '"]') AS listed
CROSS JOIN commits ON commits.repository_id = repositories.id AND commits.sha = listed.value
WHERE project_id = ? AND NOT instr(parents, ' ') AND threads.author_id NOT NULL
GROUP BY changes.id HAVING count(DISTINCT commits.author_id) = 1"""

_CO_AUTHORS = """
SELECT first, second, count(*) FROM (
    SELECT min(signature_id) AS first, max(signature_id) AS second FROM participation
    WHERE repository_id IN (SELECT id FROM repositories WHERE project_id = ?) AND role = 'AUTHORED'
    GROUP BY repository_id, change_id HAVING count(*) <= 2
) GROUP BY first, second"""

_MAILMAP = """
SELECT signature_id, proper_id FROM mailmap JOIN repositories ON repositories.id = repository_id WHERE project_id = ?"""

_CORRECTIONS = """
SELECT kind, signature_id, value FROM corrections JOIN signatures ON signatures.id = signature_id
WHERE project_id = ?"""

_COUNTED = """
SELECT signatures.id, person_id FROM signatures JOIN people ON people.id = person_id
WHERE NOT people.bot AND NOT excluded"""


def counted_people(store: Store, project_id: int) -> dict[int, int]:
    """Signature id -> person id, for everyone whose work counts: no bots, nobody excluded."""
    return dict(store.rows(f"{_COUNTED} AND signatures.project_id = ?", (project_id,)))


def counted_among(store: Store, signature_ids: Iterable[int]) -> dict[int, int]:
    """The same for only these signatures."""
    listed = json.dumps(list(signature_ids))
    return dict(store.rows(f"{_COUNTED} AND signatures.id IN (SELECT value FROM json_each(?))", (listed,)))


def people_inputs() -> Inputs:
    """What `resolve_people` depends on, apart from the store."""
    return {"version": _RULES_VERSION, "bots": sorted(settings.words("bots"))}


def resolve_people(store: Store, project_id: int) -> None:
    """Work out again who is who. Call it after adding signatures or corrections."""
    from engram.history.people.identity import OpenedPull, group_people

    with store.writing():
        counted_before = counted_people(store, project_id)
        corrections: dict[str, list[tuple[int, int]]] = defaultdict(list)
        for kind, signature_id, value in store.rows(_CORRECTIONS, (project_id,)):
            corrections[kind].append((signature_id, value))
        mailmap = dict(store.rows(_MAILMAP, (project_id,)))
        signatures, owners_before = _load_signatures(store, project_id, dict(corrections["split"]))
        people = group_people(
            signatures,
            mailmap=mailmap,
            merges=corrections["merge"],
            fork_pulls=store.rows(_FORK_PULLS, (project_id,)),
            opened_pulls=[OpenedPull(*row) for row in store.rows(_OPENED_PULLS, (project_id,))],
            co_authors=store.rows(_CO_AUTHORS, (project_id,)),
        )
        owners = {each.id: person.id for person in people for each in person.signatures}
        moved = [(owner, each) for each, owner in owners.items() if owners_before[each] != owner]
        store.execute_many("UPDATE signatures SET person_id = ? WHERE id = ?", moved)
        rows = _people_rows(project_id, people, set(mailmap.values()), corrections)
        if store.replace_rows("people", "project_id", project_id, rows, key=["id"]) or moved:
            store.mark_changed(project_id, topics.PEOPLE)
        if counted_people(store, project_id) != counted_before:
            store.mark_changed(project_id, topics.IDENTITY)
        record_inputs(store, project_id, PEOPLE_STEP, people_inputs())


def _load_signatures(store: Store, project_id: int, groups: dict[int, int]) -> tuple[list["Signature"], dict[int, int]]:
    from engram.history.people.identity import Signature
    from engram.history.people.signatures import is_automated

    listed_bots = {slug(name) for name in settings.words("bots")} - {""}
    hosted = {signature_id for (signature_id,) in store.rows("SELECT signature_id FROM accounts")}
    signatures, owners = [], {}
    for *fields, person_id in store.rows(
        "SELECT id, name, address_hash, login, account_id, bot, first_seen, last_seen, person_id"
        " FROM signatures WHERE project_id = ? ORDER BY id",
        (project_id,),
    ):
        each = Signature(*fields)
        each.group = groups.get(each.id, 0)
        each.hosted = each.id in hosted
        listed = bool(listed_bots and listed_bots & {slug(each.name), slug(each.login)})
        each.bot = bool(each.bot) or listed or is_automated(each.name, each.login)
        signatures.append(each)
        owners[each.id] = person_id
    return signatures, owners


def _people_rows(
    project_id: int, people: list["Person"], proper: set[int], corrections: dict[str, list[tuple[int, int]]]
) -> list[tuple[Any, ...]]:
    human, excluded, departed = (dict(corrections[kind]) for kind in ("human", "exclude", "depart"))
    rows = []
    handles: set[str] = set()
    # Logins are handed out first, so that a slug never takes someone's real handle.
    for login, person in sorted(((person.login(), person) for person in people), key=lambda pair: not pair[0]):
        ids = [each.id for each in person.signatures]
        # A bare address, as in a trailer, names nobody until a commit or the mailmap gives it a name.
        if not (name := person.name(proper) or login):
            continue
        handle = base = login or slug(name) or "unknown"
        suffix = 1
        while handle in handles:
            suffix += 1
            handle = f"{base}-{suffix}"
        handles.add(handle)
        bot = _is_bot(person) and not any(each in human for each in ids)
        departed_at = max((departed[each] for each in ids if each in departed), default=None)
        is_excluded = any(each in excluded for each in ids)
        rows.append((person.id, project_id, handle, bool(login), name, bot, is_excluded, departed_at))
    return rows


def _is_bot(person: "Person") -> bool:
    """One stray "my bot" commit from a person's own account does not make them one."""
    if all(each.name == "merge-script" for each in person.signatures):
        return True
    named = [each for each in person.signatures if each.name]
    return all(each.bot for each in named or person.signatures) or any(
        each.bot and not each.name for each in person.signatures
    )
