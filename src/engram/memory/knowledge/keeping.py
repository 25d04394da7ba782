"""What a person can do for one memory: pin it, confirm it, or bring it back."""

import re
import time
from typing import Literal

from engram.core.answer import Answer
from engram.core.errors import BadInput
from engram.core.text import listing, shorten
from engram.memory.knowledge.conflicts import rivals
from engram.store.database import Store

type Action = Literal["pinned", "unpinned", "confirmed", "restored"]

_AWAKE = "status = iif(status = 'archived', 'active', status)"
# Each starts the memory's decay afresh, or the next dream would archive it again.
_CHANGES: dict[Action, str] = {
    "pinned": f"pinned = 1, {_AWAKE}",
    "unpinned": "pinned = 0, used_at = iif(pinned, :now, used_at)",
    "confirmed": f"confirmations = confirmations + 1, confirmed_at = max(confirmed_at, :now), {_AWAKE}",
    "restored": "status = 'active', superseded_by = NULL, used_at = :now",
}


def keep(store: Store, item: str, action: Action) -> Answer:
    parsed = re.fullmatch(r"m(\d{1,10})", item)
    given = {"id": int(parsed[1]) if parsed else 0, "now": int(time.time())}
    with store.writing():
        status = store.value("SELECT status FROM memories WHERE id = :id", given)
        if not status:
            raise BadInput(f"no memory has the id '{shorten(item, 40)}': take one from `engram memories --status all`")
        if status == "superseded" and action in ("pinned", "confirmed"):
            raise BadInput(f"{item} is superseded: bring it back first, with `engram memories restore {item}`")
        if action == "restored":
            store.execute(_REOPEN, given)
        store.execute(f"UPDATE memories SET {_CHANGES[action]} WHERE id = :id", given)
    (row,) = store.records("SELECT 'm' || id AS id, type, text, status, pinned FROM memories WHERE id = :id", given)
    against = rivals(store, given["id"])
    notes = [f"It conflicts with {listing(against)}: see `engram conflicts`."] if against else []
    return Answer(summary=f"{item} is {action}.", rows=[row | {"pinned": bool(row["pinned"])}], notes=notes)


_REOPEN = """
    UPDATE conflicts SET status = 'open'
    WHERE (older = :id AND status IN ('superseded', 'kept newer')) OR (newer = :id AND status = 'kept older')"""
