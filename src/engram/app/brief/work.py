"""A change that has not landed, with its old lines found in the record of lines. It needs no graph."""

import heapq
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import Indel

from engram.code.lines.matching import Matching
from engram.code.lines.record import UNKNOWN, Effect, Record, Version
from engram.code.symbols.outline import outline
from engram.code.view import CodeView
from engram.history.changes.kinds import CODE, DOC, kind_of, origin_of
from engram.sources.diffs import Diff, FileChange, read_files
from engram.sources.git.checkout import Checkout
from engram.sources.git.patches import Hunk, Patch
from engram.store.database import Store
from engram.store.projects import Repository

_FIRST_OF = """
SELECT min(position) FROM code_commits WHERE sha IN (SELECT value FROM json_each(?)) AND repository_id = ?"""
_COMMIT_AT = "SELECT sha FROM code_commits WHERE repository_id = ? AND position = ?"
_LAST_CHANGE = """
SELECT changes.id, at FROM changes CROSS JOIN code_commits ON code_commits.sha = changes.sha
WHERE changes.repository_id = :repository AND +code_commits.repository_id = :repository AND +position <= :position
ORDER BY at DESC, changes.id DESC LIMIT 1"""
_MOST_VERSIONS = 600
# The start of a line that is all comment, in most languages.
COMMENT = re.compile(rb"\s*(?://|/\*|\*(?:\s|/|$)|#(?!if|el|end|def|undef|inc|prag|[\[!])|--\s|\"\"\"|<!--)")
_TRAILING_COMMENT = re.compile(rb"\s(?:#|//) [^\"']*$")
# Brackets, commas, quotes and a backslash that ends a line are left out: formatters add and drop them.
_TOKEN = re.compile(rb"[\w\x80-\xff]+|\\(?=[^\s\"'])|[^\s\w,;\"'`\\(){}]")
_LONGEST_LINE = 500


@dataclass
class EditedFile:
    """Lines are counted from 0."""

    change: FileChange
    old: list[bytes]
    new: list[bytes]
    # For each hunk: the old lines that it removes, and the new ones that it adds.
    hunks: list[tuple[range, range]]
    # The record's closest version of the old file, and the line number there of each old line that it has.
    version: Version | None
    numbers: dict[int, int]

    @property
    def path(self) -> str:
        return self.change.path

    @cached_property
    def patch(self) -> Patch:
        patch = Patch(self.path, "", [])
        for removed, added in self.hunks:
            starts = len(patch.removed), len(patch.added)
            patch.removed += self.old[removed.start : removed.stop]
            patch.added += self.new[added.start : added.stop]
            patch.hunks.append(Hunk(range(starts[0], len(patch.removed)), range(starts[1], len(patch.added))))
        return patch

    def line_id(self, record: Record, line: int) -> int:
        lines, number = record.lines(self.version.id if self.version else 0), self.numbers.get(line, 0)
        return lines[number - 1] if 0 < number <= len(lines) else UNKNOWN

    def new_number(self, line: int) -> int:
        """Where an old line, or what took its place, is in the new file. It counts from 1."""
        shift = 0
        for removed, added in self.hunks:
            if line in removed:
                return max(1, min(added.start + min(line - removed.start, max(0, len(added) - 1)) + 1, len(self.new)))
            shift += (len(added) - len(removed)) * (removed.stop <= line)
        return line + shift + 1


class Work:
    def __init__(self, view: CodeView, diff: Diff, changes: Sequence[FileChange]) -> None:
        self.view, self.diff = view, diff
        self.files = [_edited(view, each) for each in changes]

    @cached_property
    def deleted_versions(self) -> dict[str, Version]:
        """For each new file at a path where there was one before, the version that deleted that."""
        paths = [each.path for each in self.files if not each.change.old_blob]
        condition = "blob = '' AND path IN (SELECT value FROM json_each(?)) AND +v.position <= ? ORDER BY v.id"
        return {each.path: each for each in self.view.record.find(condition, json.dumps(paths), self.view.position)}

    @cached_property
    def matching(self) -> Matching:
        """Its removed and added lines are those of all files, in order."""
        return Matching([each.patch for each in self.files])

    @cached_property
    def altered(self) -> dict[str, tuple[set[int], set[int]]]:
        """By path, the old and the new lines whose edit is more than a move, a reformat or a rename."""
        matching = self.matching
        old, new = (
            [(each.path, line) for each in self.files for hunk in each.hunks for line in hunk[side]] for side in (0, 1)
        )
        found: dict[str, tuple[set[int], set[int]]] = {each.path: (set(), set()) for each in self.files}
        changed, patches = set(), [each.patch for each in self.files]
        removed, added = ([line for each in patches for line in getattr(each, side)] for side in ("removed", "added"))
        for (path, line), text, source, effect, key in zip(
            new, added, matching.sources, matching.effects, matching.new.key, strict=True
        ):
            is_commented_out = 0 <= source < len(removed) and COMMENT.match(text) and not COMMENT.match(removed[source])
            if is_commented_out or (key and Effect(effect).is_substantive):
                found[path][1].add(line)
                changed.add(source)
        sources, is_changed = set(matching.sources), False
        for at, (path, line) in enumerate(old):
            # A line that was joined to the one above shares its fate.
            is_changed = at in changed or not matching.is_continued[at] or (at not in sources and is_changed)
            if is_changed and matching.old.key[at]:
                found[path][0].add(line)
        return found

    @cached_property
    def dropped(self) -> set[tuple[str, int]]:
        """The path and number of each old line that no new line continues."""
        old = ((each.path, line) for each in self.files for removed, _ in each.hunks for line in removed)
        return {place for place, goes_on in zip(old, self.matching.is_continued, strict=True) if not goes_on}

    def changes_behaviour(self, file: EditedFile) -> bool:
        """Whether it alters more than comments and layout."""
        removed, added = self.altered[file.path]
        old, new = (
            [token for line in side for token in tokens(line)] for side in (file.patch.removed, file.patch.added)
        )
        if old == new and kind_of(file.path) == CODE and max(map(len, file.patch.added), default=0) <= _LONGEST_LINE:
            return False
        lines = [*(file.old[line] for line in removed), *(file.new[line] for line in added)]
        return any(kind_of(file.path) == DOC or not COMMENT.match(line) for line in lines)


def read_work(store: Store, repository: Repository, checkout: Checkout, diff: Diff, as_of: int | None = None) -> Work:
    """If the change was built already, history ends before it, so that it is no evidence about itself."""
    view = CodeView(store, repository, as_of, checkout)
    first = store.value(_FIRST_OF, (json.dumps([*diff.commits, diff.tip]), repository.id))
    if first is not None and first <= view.position:
        view = view_at(view, first - 1)
    return Work(view, diff, read_files(checkout, diff, lambda path: not origin_of(path)))


def view_at(view: CodeView, position: int) -> CodeView:
    """The same repository, up to the commit at a position."""
    asked = (view.repository.id, position)
    earlier = CodeView(view.store, view.repository, last_change(view, position)[1], view.checkout)
    earlier.commit, earlier.position = view.store.value(_COMMIT_AT, asked) or "", position
    return earlier


def last_change(view: CodeView, position: int) -> tuple[int, int]:
    """The id and time of the last change that had landed by the commit at a position."""
    found = view.store.rows(_LAST_CHANGE, {"repository": view.repository.id, "position": position})
    return found[0] if found else (0, 0)


def past_versions(record: Record, version: Version) -> Iterator[Version]:
    """A version and those before it, through renames and merges, newest first."""
    waiting, seen = [-version.id], {0, version.id}
    for _ in range(_MOST_VERSIONS):
        if not waiting:
            return
        yield (version := record.version(-heapq.heappop(waiting)))
        for base in set(version.bases) - seen:
            seen.add(base)
            heapq.heappush(waiting, -base)


def tokens(line: bytes, *, comments: bool = False) -> list[bytes]:
    """Those that formatting leaves alone."""
    line = line[:_LONGEST_LINE]
    return _TOKEN.findall(line if comments else b"" if COMMENT.match(line) else _TRAILING_COMMENT.sub(b"", line))


def split(content: bytes) -> list[bytes]:
    content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return content.removesuffix(b"\n").split(b"\n") if content else []


def changed_functions(checkout: Checkout, diff: Diff) -> list[str]:
    """As `FILE::NAME`. It needs no store."""
    names = []
    for change in read_files(checkout, diff, lambda path: kind_of(path) == CODE):
        found = outline(change.old_path, change.old)
        for removed, _ in _hunks(split(change.old), split(change.new)):
            if symbol := found.symbol_at(removed.start + 1, max(removed.start + 1, removed.stop), "function"):
                names.append(f"{change.old_path}::{symbol.name}")
    return list(dict.fromkeys(names))


def _hunks(old: list[bytes], new: list[bytes]) -> list[tuple[range, range]]:
    hunks, old_end, new_end = [], 0, 0
    for block in Indel.opcodes(old, new).as_matching_blocks():
        if (block.a, block.b) != (old_end, new_end):
            hunks.append((range(old_end, block.a), range(new_end, block.b)))
        old_end, new_end = block.a + block.size, block.b + block.size
    return hunks


def _edited(view: CodeView, change: FileChange) -> EditedFile:
    old, new = split(change.old), split(change.new)
    version = view.record.version_of(change.old_path, change.old_blob, view.position) if change.old_blob else None
    numbers = {line: line + 1 for line in range(len(old))} if version else {}
    # The file has changed since the last build.
    if not version and change.old_blob and view.commit and (version := view.file(change.old_path)):
        blocks = Indel.opcodes(old, split(view.content(version.blob) or b"")).as_matching_blocks()
        numbers = {block.a + offset: block.b + offset + 1 for block in blocks for offset in range(block.size)}
    return EditedFile(change, old, new, _hunks(old, new), version, numbers)
