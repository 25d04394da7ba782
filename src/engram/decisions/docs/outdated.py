"""Checks what the docs say against today's code: names that were removed or renamed, and defaults that changed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

from engram.code.lines.record import UNKNOWN, ids_at
from engram.code.names import code_lines, names_in
from engram.code.view import CodeView
from engram.core.clock import FOREVER
from engram.core.redaction import redact
from engram.core.text import decode_file, shorten
from engram.decisions.docs.removals import Removal, find_removals
from engram.decisions.docs.usage import LITERAL, Usage, is_compound
from engram.history.changes.kinds import CODE, GENERATED, OTHER, TEST, is_sample

_FILES = f"SELECT path, kind FROM files WHERE repository_id = ? AND valid_to = {FOREVER}"
_DEFINED = (
    "SELECT DISTINCT short_name COLLATE BINARY FROM symbols JOIN outlines ON id = outline_id WHERE repository_id = ?"
)
_CONFIGURATION = re.compile(r"(?:^|/)[^./]+$|\.(?:ya?ml|toml|json|ini|cfg|xml|ac|am|in|mk|txt|html|tmpl|tpl|gradle)$")
# A doc that says so itself is not wrong about the name.
_SAYS_IT_IS_GONE = re.compile(r"(?i)deprecat|\bremoved\b|\brenamed\b|no longer|formerly|previous")
_STRING = re.compile(rb"\"(?:\\.|[^\"\\\n])*+\"|'(?:\\.|[^'\\\n])*+'")
_MESSAGE = re.compile(rb"(?: [a-z]+){3}")
# Everything under such a heading is about the past.
_LOOKS_BACK = re.compile(r"(?i)\b(?:deprecated|removed|previous|legacy|obsolete|migrating|upgrading)\b")
_HEADING = re.compile(r"(?m)^(?:#{2,6}|={2,6}) .+$|^.{3,200}(?=\n[=~^-]{3,}$)")
_IS_KEY = re.compile(r".*-|[a-z]+[A-Z]")
_VALUE = re.compile(rf"(?<![\w.])(?:{LITERAL})(?![\w.])|(?<=[\"'])[\w./-]+(?=[\"'])")
# A name that more files than this have does not say which of their values is meant.
_MOST_FILES = 8
_OPTION_LINES = 8
LONGEST_LINE = 200


class Outdated(NamedTuple):
    """One line of a doc that a commit made wrong."""

    # That of a `Removal`, or "default".
    kind: str
    name: str
    line: int
    text: str
    # The new name or default, or ''; and for a default, the one that the doc gives.
    now: str
    was: str
    sha: str
    # The source file.
    file: str


def find_outdated(
    view: CodeView, tree: Mapping[str, tuple[str, int]], docs: Mapping[str, Usage]
) -> dict[str, list[Outdated]]:
    """By the doc's path."""
    assert view.checkout
    kinds = dict(view.store.rows(_FILES, (view.repository.id,)))
    sources = {
        path: tree[path][0]
        for path, kind in kinds.items()
        if path in tree
        and path not in docs
        and (kind in (CODE, TEST, GENERATED) or (kind == OTHER and _CONFIGURATION.search(path)))
    }
    defined = {name for (name,) in view.store.rows(_DEFINED, (view.repository.id,))}
    # A doc may name another by its file name alone.
    present = {path.rpartition("/")[2].partition(".")[0] for path in tree}
    wanted = {key for usage in docs.values() for name, *_ in usage["defaults"] for key in _spellings(name)}
    homes = defaultdict(list)
    for path, lines in code_lines(view.store, view.repository.id, view.checkout, sources):
        text = b"\n".join(lines)
        present |= names_in(_in_use(text, is_test=kinds[path] == TEST) if kinds[path] in (CODE, TEST) else text)
        if wanted and kinds[path] == CODE and not is_sample(path):
            for key in wanted & names_in(text.lower().translate(None, b"-_")):
                homes[key].append(path)
    # A flag or a setting may be spelt from a field's name, in another case.
    squashed = set(map(_squashed, present))
    used = {name for usage in docs.values() for name in usage["names"]}
    absent = {
        name for name in used if name not in present and not (_IS_KEY.match(name) and _squashed(name) in squashed)
    }
    removals = find_removals(view, absent, present)
    view.load(sources[path] for paths in homes.values() if len(paths) <= _MOST_FILES for path in paths)
    found = {}
    for path, usage in docs.items():
        doc = _Doc(view, path, tree[path][0], defined)
        gone = [
            each
            for name, lines in usage["names"].items()
            if name in removals
            for each in doc.uses(name, lines, removals[name])
        ]
        changed = [
            each
            for name, value, line in usage["defaults"]
            if len(files := [file for key in _spellings(name) for file in homes[key]]) <= _MOST_FILES
            for each in doc.defaults(name, value, line, files)
        ]
        found[path] = sorted(
            {*gone, *{each.line: each for each in reversed(changed)}.values()}, key=lambda each: (each.line, each.name)
        )
    return found


def _in_use(code: bytes, *, is_test: bool) -> bytes:
    """Without the strings that only speak of a name: messages, and in a test all of them."""
    return _STRING.sub(lambda found: b" " if is_test or _MESSAGE.search(found[0]) else found[0], code)


def _squashed(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def _spellings(name: str) -> tuple[str, str]:
    return _squashed(name), f"default{_squashed(name)}"


class _Doc(NamedTuple):
    view: CodeView
    path: str
    blob: str
    # The names of today's symbols.
    defined: set[str]

    def uses(self, name: str, numbers: list[int], removal: Removal) -> Iterator[Outdated]:
        """The first of these lines that takes the name for granted."""
        lines = self._lines()
        for number in numbers:
            around = " ".join(lines[max(0, number - 3) : number + 1])
            if _SAYS_IT_IS_GONE.search(around) or not self._may_mean(
                name, "".join(lines[number - 1 : number]), removal
            ):
                continue
            heading = "".join(_HEADING.findall("\n".join(lines[:number]))[-1:])
            if not _LOOKS_BACK.search(heading) and self._predates(number, removal.position):
                yield Outdated(
                    removal.kind, name, number, self._quote(number), removal.now, "", removal.sha, removal.path
                )
                return

    def defaults(self, name: str, value: str, number: int, files: list[str]) -> Iterator[Outdated]:
        """If a line that sets the name once had this value and has another now, and none has it today."""
        view, changes = self.view, []
        for file in files:
            if not (version := view.file(file)):
                continue
            text, ids = view.text(version.blob), view.record.lines(version.id)
            for at in _setting_lines(text, name):
                today = _VALUE.findall(text[at])
                if value.lower() in map(str.lower, today):
                    return
                chain = view.record.chain(ids_at(ids, [at + 1])[0]) if today else []
                view.load(link.version.blob for link in chain[1:])
                for newer, older in pairwise(chain):
                    before = _VALUE.findall(view.text_around(older))
                    differing = [pair for pair in zip(before, today, strict=False) if pair[0] != pair[1]]
                    if len(before) == len(today) and len(differing) == 1 and differing[0][0].lower() == value.lower():
                        changes.append((newer.version, differing[0][1], file))
                        break
        for version, now, file in changes[:1]:
            if self._predates(number, version.position):
                yield Outdated("default", name, number, self._quote(number), redact(now), value, version.sha, file)

    def _may_mean(self, name: str, line: str, removal: Removal) -> bool:
        """Not if it is a member of a class from elsewhere, or an ordinary word that is used as something else."""
        if (owner := re.search(rf"\b([A-Z]\w*)(?:\.|::){name}\b", line)) and owner[1] not in self.defined:
            return False
        return is_compound(name) or removal.kind != "parameter" or f"{name}=" in line or f"`{name}`" in line

    def _predates(self, number: int, position: int) -> bool:
        """A line that was written with a change, or after it, speaks of the past on purpose."""
        version = self.view.file(self.path)
        line = ids_at(self.view.record.lines(version.id), [number])[0] if version else UNKNOWN
        positions = [link.version.position for link in self.view.record.chain(line)]
        return not positions or (positions[-1] < position and position not in positions)

    def _lines(self) -> list[str]:
        return decode_file(self.view.content(self.blob) or b"").split("\n")

    def _quote(self, number: int) -> str:
        return shorten(redact("".join(self._lines()[number - 1 : number])), LONGEST_LINE)


def _setting_lines(text: list[str], name: str) -> Iterator[int]:
    """The indexes of lines that give the name a value, or that give a default just below it."""
    key = _squashed(name)
    spelt = "[-_]?".join(key)
    named = re.compile(rf"(?i)(?<![a-z0-9])(?:default_?)?{spelt}(?![a-z0-9])")
    # Far quicker than the pattern, and it rules out nearly every line.
    for at, squashed in enumerate(_squashed("\n".join(text)).split("\n")):
        if key in squashed and (found := named.search((line := text[at])[:300])):
            if re.match(r"[\"']?[^=(,]{0,40}[=:,] ?\S|\s+\d", line[found.end() :]):
                yield at
            below = range(at + 1, min(len(text), at + _OPTION_LINES))
            yield from [each for each in below if re.match(r"(?i)\s*\.?default(?:_value)?\s*[=:(]", text[each])][:1]
