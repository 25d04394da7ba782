"""How much a decision bears on later work, which is another matter than how surely it is one."""

import re

from engram.decisions.record import Decision

_TIDYING, _ORDINARY, _DELIBERATE = 0.25, 1.0, 2.0
_TIDIES = re.compile(
    r"^\W*(?:chore|clean ?up|refactor|style|tests?|docs?)\b"
    r"|^(?:\[[^\]]*\] *|[^:]{1,40}: +)*(?:lets? |let's )?(?:move|rename|inline|extract|split|simplify|reorder|reuse"
    r"|(?:remove|drop|delete) (?:unused|unnecessary|redundant|dead|duplicate))"
    r"|\b(?:refactor\w*|readab\w+|logg(?:ed|ings?)|helpers?|parameters|naming|linter|typos?|for consistency)\b"
)


def significance(decision: Decision, *, confirmed: bool) -> float:
    """What someone took the trouble to propose, record or confirm counts most, and moving code about least."""
    if confirmed or decision.origin not in ("commit", "thread"):
        return _DELIBERATE
    return _TIDYING if _TIDIES.search(decision.statement.partition(". ")[0].lower()) else _ORDINARY
