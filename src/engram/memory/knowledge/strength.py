"""How firmly a memory is held. It is worked out from dates and never stored, so running dream does not wear it down."""

import math
from collections.abc import Mapping
from typing import Any

from engram.core import settings
from engram.core.clock import DAY
from engram.core.errors import BadInput

# The days in which a memory of each type loses a tenth of its strength.
_DAYS = {"fact": 30, "solution": 45, "decision": 60, "convention": 75, "preference": 90, "pattern": 120}
_KEPT = 0.9
# What each doubling of confirmations, or of uses, adds.
_CONFIRMATION, _USE = 0.25, 0.1

# What `strength` reads of a row of `memories`.
COLUMNS = "type, importance, pinned, confirmed_at, confirmations, used_at, uses"


def decay_days() -> dict[str, float]:
    days = {type: settings.number(f"decay_{type}", usual) for type, usual in _DAYS.items()}
    for type, value in days.items():
        if not value > 0:
            raise BadInput(f"the setting decay_{type} must be a number of days above 0, or inf for no decay")
    return days


def strength(memory: Mapping[str, Any], now: int, days: Mapping[str, float]) -> float:
    earned = _CONFIRMATION * math.log2(1 + memory["confirmations"]) + _USE * math.log2(1 + memory["uses"])
    full: float = (1 + memory["importance"]) / 2 + earned
    if memory["pinned"]:
        return full
    idle = max(0, now - max(memory["confirmed_at"], memory["used_at"] or 0)) / DAY
    return full * math.pow(_KEPT, idle / days[memory["type"]])
