"""Fits text into a box, by its number of characters: the server cannot measure the reader's font."""

import re
import textwrap

from engram.core.text import shorten

# Of 12 px type, a little above the average of the common interface fonts.
CHARACTER = 6.6
_JOINT = re.compile(r"[_-]|(?<=[a-z])(?=[A-Z.])")


def fit(text: str, width: float, lines: int = 1) -> list[str]:
    """Prose loses its end, and a path its beginning."""
    room = max(2, int(width / CHARACTER))
    if len(text) <= room:
        return [text]
    if " " in text:
        wrapped = textwrap.wrap(text[: room * (lines + 1)], room) or [""]
        return [
            *wrapped[: lines - 1],
            *([shorten(" ".join(wrapped[lines - 1 :]), room)] if wrapped[lines - 1 :] else []),
        ]
    folder, slash, name = text.rpartition("/")
    if not slash:
        joints = [found.end() for found in _JOINT.finditer(text) if room / 3 <= found.end() <= room]
        cut = max(joints, default=0)
        return [text[:cut], shorten(text[cut:], room)] if cut and lines > 1 else [shorten(text, room)]
    if lines == 1:
        return [_tail(text, room) or shorten(name or folder.rpartition("/")[2], room)]
    above = _tail(folder + slash, room)
    return [above, shorten(name, room)] if above else fit(name, width, lines)


def _tail(path: str, room: int) -> str:
    """As many whole names from a path's end as fit, which may be none."""
    if len(path) <= room:
        return path
    end = path[1 - room :]
    if "/" in end[:-1]:
        return "…" + end[end.index("/") :]
    last = path[path.rfind("/", 0, -1) + 1 :]
    return last if len(last) <= room else ""
