"""The build step that measures each module: its real size, how much else uses it, and how much of it is explained."""

import json
import posixpath
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from zlib import crc32

from engram.code.build import CODE_TOPIC
from engram.core.clock import FOREVER
from engram.history.build import RepositoryBuild, RepositoryStep
from engram.history.changes.kinds import is_sample
from engram.history.topics import PAST, TREE
from engram.people.expertise.importance import SURVEYS
from engram.store.database import Changed, Inputs, Store

# Bump when the result would differ; the next build then runs the step again.
_VERSION = 2

_FILES = f"""
SELECT places.path, module, blob || ' ' || coalesce(stamp, '') FROM places JOIN files ON files.id = file_id
JOIN code_files ON code_files.repository_id = places.repository_id AND code_files.path = places.path
LEFT JOIN outlines ON outlines.repository_id = places.repository_id AND outlines.path = places.path
WHERE places.repository_id = ? AND gone_at = {FOREVER} AND kind = 'code' AND version_id"""
_FILE_SURVEYS = "SELECT path, distinct_lines, is_table, names FROM file_surveys WHERE repository_id = ? ORDER BY path"
_SYMBOLS = "SELECT path, short_name, kind, name FROM outlines JOIN symbols ON outline_id = id WHERE repository_id = ?"
_COMMENTS = """
SELECT path, code_last - code_first + 1, length(text) FROM outlines JOIN comments ON outline_id = id
WHERE repository_id = ?"""
_SURVIVING = """
SELECT path, sha, lines FROM surviving_lines JOIN code_commits USING (repository_id, position)
WHERE repository_id = :id AND +position IN (
    SELECT position FROM json_each(:commits) CROSS JOIN code_commits ON sha = value AND repository_id = :id)"""
_LENGTHS = "SELECT path, sum(lines) FROM surviving_lines WHERE repository_id = ? GROUP BY path"
_DECIDED = """
SELECT sha || ' ' || commits, sum(length(quote)) FROM decisions
CROSS JOIN changes ON changes.repository_id = decisions.repository_id AND sha = landed_as
WHERE decisions.repository_id = ? GROUP BY landed_as"""
_DECISION_TOTALS = """
SELECT count(*), sum(length(quote)), count(DISTINCT landed_as) FROM decisions WHERE repository_id = ?"""

# It takes about three words to explain a line of code.
_CHARACTERS_PER_LINE = 18
# A file of this many lines that defines no function is data, if nothing uses it or most of its lines have no name.
_DATA_LINES = 100
_NAME = re.compile(rb"\b[A-Za-z_]")
# A file so named is a harness unless the product uses it, as it may use a `testing.py` that it offers to its users.
_HARNESS = re.compile(r"(?i)(?:^|[-_/])(?:test|bench|fuzz)[^/]*$")
_COMPOUND = re.compile(r"[^_]_[^_]|[a-z][A-Z]")


def _inputs(build: RepositoryBuild) -> Inputs:
    return {
        "version": _VERSION,
        "read": build.revision(TREE, PAST, CODE_TOPIC),
        "decided": build.store.rows(_DECISION_TOTALS, (build.repository.id,)),
    }


def _survey(build: RepositoryBuild, _: Changed) -> None:
    key = ["repository_id", "module"]
    if build.store.replace_rows("module_surveys", "repository_id", build.repository.id, _measure(build), key):
        build.mark_changed(SURVEYS)


def _read_files(build: RepositoryBuild, stamps: dict[str, str]) -> None:
    """Brings `file_surveys` up to date. A file's stamp begins with its blob."""
    from engram.code.names import code_lines, names_in

    store, owner = build.store, build.repository.id
    known = dict(store.rows("SELECT path, stamp FROM file_surveys WHERE repository_id = ?", (owner,)))
    outdated = [(owner, path) for path, stamp in known.items() if stamps.get(path) != stamp]
    store.execute_many("DELETE FROM file_surveys WHERE repository_id = ? AND path = ?", outdated)
    unread = {path: stamp.split()[0] for path, stamp in stamps.items() if known.get(path) != stamp}
    for path, lines in code_lines(store, owner, build.checkout, unread):
        distinct = {line.strip(b"()[]{};, \t\r") for line in lines} - {b""}
        is_table = 2 * sum(map(bool, map(_NAME.search, distinct))) < len(distinct)
        names = array("I", sorted(map(_hash, names_in(b"\n".join(lines)))))
        row = (owner, path, stamps[path], len(distinct), is_table, names)
        store.execute("INSERT INTO file_surveys VALUES (?, ?, ?, ?, ?, ?)", row)


def _hash(name: str) -> int:
    return crc32(name.encode(errors="replace"))


def _measure(build: RepositoryBuild) -> Iterator[tuple[int, str, int, int, float]]:
    """For each module: its distinct lines of code, the files elsewhere that use it, and the share that is explained."""
    store, repository_id = build.store, build.repository.id
    files = store.rows(_FILES, (repository_id,))
    module_of = {path: module for path, module, _ in files}
    product = [row for row in files if not is_sample(row[0])] or files
    stamps = {path: f"{stamp} {_VERSION}" for path, _, stamp in product}
    _read_files(build, stamps)
    symbols = [row for row in store.rows(_SYMBOLS, (repository_id,)) if row[0] in stamps]
    homes = _homes(symbols)
    sizes: dict[str, int] = {}
    tables: set[str] = set()
    users: dict[str, set[str]] = defaultdict(set)
    for path, size, is_table, packed in store.connection.execute(_FILE_SURVEYS, (repository_id,)):
        sizes[path], names = size, set(array("I", packed))
        if is_table:
            tables.add(path)
        for name in homes.keys() & names:
            for home, qualifiers in homes[name]:
                if home != path and (not qualifiers or not names.isdisjoint(qualifiers)):
                    users[home].add(path)
    with_functions = {path for path, _, kind, _ in symbols if kind == "function"}
    parsed_endings = {posixpath.splitext(path)[1] for path in with_functions}
    explained = _explained(store, repository_id, sizes)
    members: dict[str, list[str]] = {module: [] for module in module_of.values()}
    for path, size in sizes.items():
        is_inert = path not in with_functions and posixpath.splitext(path)[1] in parsed_endings
        is_data = is_inert and size >= _DATA_LINES and (path in tables or not users[path])
        if size and not is_data and not all(map(_HARNESS.search, (path, *users[path]))):
            members[module_of[path]].append(path)
    for module, paths in members.items():
        size = sum(sizes[path] for path in paths)
        outside = {user for path in paths for user in users[path] if module_of[user] != module}
        share = sum(explained[path] * sizes[path] for path in paths) / (size or 1)
        yield repository_id, module, size, len(outside), round(share, 2)


def _homes(symbols: list[tuple[str, str, str, str]]) -> dict[int, list[tuple[str, tuple[int, ...]]]]:
    """The files that define each top-level name, with the words of which a user must also have one. All are hashed.

    A name such as `parse` could be anyone's, so it counts only beside the name of its file or, in Go, its folder.
    """
    defining = defaultdict(set)
    for path, short_name, _, name in symbols:
        if short_name == name:
            defining[name].add(path)

    def qualifiers(name: str, path: str) -> tuple[str, ...]:
        if len(defining[name]) == 1 and (_COMPOUND.search(name) or (name.istitle() and not path.endswith(".go"))):
            return ()
        folder, _, stem = f"/{posixpath.splitext(path)[0]}".rpartition("/")
        return (stem, posixpath.basename(folder)) if path.endswith(".go") else (stem,)

    return {
        _hash(name): [(path, tuple(map(_hash, qualifiers(name, path)))) for path in paths]
        for name, paths in defining.items()
        if len(paths) <= 3
    }


def _explained(store: Store, repository_id: int, sizes: dict[str, int]) -> dict[str, float]:
    """The share of each file's lines that its comments, or the decisions of the changes that wrote it, account for."""
    commented: dict[str, float] = defaultdict(float)
    for path, lines, characters in store.rows(_COMMENTS, (repository_id,)):
        commented[path] += min(lines, characters / _CHARACTERS_PER_LINE)
    decisions = store.rows(_DECIDED, (repository_id,))
    shas = json.dumps([sha for commits, _ in decisions for sha in commits.split()])
    surviving = store.rows(_SURVIVING, {"id": repository_id, "commits": shas})
    standing, lengths = Counter[str](), dict(store.rows(_LENGTHS, (repository_id,)))
    for path, sha, lines in surviving:
        standing[sha] += lines * (path in sizes)
    covered: dict[str, float] = {}
    for commits, characters in decisions:
        lines = sum(standing[sha] for sha in commits.split())
        covered |= dict.fromkeys(commits.split(), min(1.0, characters / _CHARACTERS_PER_LINE / (lines or 1)))
    decided: dict[str, float] = defaultdict(float)
    for path, sha, lines in surviving:
        decided[path] += lines * covered.get(sha, 0) / lengths[path]
    return {path: 1 - (1 - min(1, commented[path] / (size or 1))) * (1 - decided[path]) for path, size in sizes.items()}


SURVEY = RepositoryStep("survey", _survey, _inputs, fills=("file_surveys", "module_surveys"))
