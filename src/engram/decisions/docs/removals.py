"""Finds the commit that removed or renamed a name which the code once defined."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterator
from itertools import batched, islice
from typing import NamedTuple

from rapidfuzz import fuzz

from engram.code.lines.record import ids_at
from engram.code.names import names_in
from engram.code.view import CodeView
from engram.core.text import decode
from engram.decisions.docs.usage import is_compound
from engram.history.changes.kinds import CODE, is_sample, kind_of, origin_of
from engram.sources.git.patches import BASE_STEP, Patch, read_patches
from engram.sources.git.program import GitError
from engram.text.words import terms

# Bump with `_DOCS_VERSION` when a search would end differently.
_VERSION = 1

_SEARCHED = """
SELECT name, position, removal FROM absent_names CROSS JOIN code_commits USING (repository_id, sha)
WHERE repository_id = ?"""
_SHA = "SELECT sha FROM code_commits WHERE repository_id = ? AND position = ?"
# How many of the newest commits that removed a name's words are read.
_COMMITS = 6
_COMMITS_PER_CALL = 100
# Each line that shows a rename counts by how alike the two names are, or in full if it is all of its hunk.
_SIMILAR, _FEWEST_VOTES = 0.7, 0.5
_DECLARES_AN_OPTION = re.compile(r"(?i)option|flag|arg\b|arg(?:ument)?\(|\bOPT_|long\b|^\s*[-\w|]+\)")
_END_OF_SIGNATURE = re.compile(r"[:{]\s*(?:#.*|//.*)?$|;\s*$")


class Removal(NamedTuple):
    # "function", "class", "variable", "parameter", "flag" or "setting".
    kind: str
    sha: str
    position: int
    # The file that defined it.
    path: str
    # What it was renamed to, or ''.
    now: str


def find_removals(view: CodeView, absent: Collection[str], present: Container[str]) -> dict[str, Removal]:
    """Of the `absent` names, those that the project itself defined. Only commits that are new since the last call
    are searched, and what is learned is stored.
    """
    store, key = view.store, view.repository.id
    stored = ((name, position, json.loads(found)) for name, position, found in store.rows(_SEARCHED, (key,)))
    searched = {name: (position, found[1]) for name, position, found in stored if found and found[0] == _VERSION}
    removals = {name: Removal(*found) for name in absent if (found := searched.get(name, (0, None))[1])}
    suspects: dict[int, list[str]] = defaultdict(list)
    for name in absent:
        since, words = searched.get(name, (-1,))[0], terms(name)
        # A renamed flag loses only some of its words.
        queries = (
            [words, *([word] for word in words if name.startswith("--"))] if words and since < view.position else []
        )
        for position in {
            each for query in queries for each in view.commits_with("removed", query, newest=True, limit=_COMMITS)
        }:
            suspects[position] += [name] * (position > since)
    for positions in batched(sorted(filter(suspects.get, suspects), reverse=True), _COMMITS_PER_CALL):
        shas = {position: store.value(_SHA, (key, position)) for position in positions}
        patches = _patches(view, list(shas.values()))
        for position in positions:
            for name in suspects[position]:
                if name in removals and removals[name].position >= position:
                    continue
                sha = shas[position]
                for kind, patch, number in islice(_definitions(view, name, patches.get(sha, [])), 1):
                    if _had_landed(view, patch, number, sha, position):
                        now = _successor(view, name, patch, patches[sha], present)
                        removals[name] = Removal(kind, sha, position, patch.bases[0][0], now)
    rows = [(key, name, view.commit, json.dumps([_VERSION, removals.get(name)])) for name in absent]
    store.replace_rows("absent_names", "repository_id", key, rows, ["repository_id", "name"])
    return removals


def _patches(view: CodeView, shas: list[str]) -> dict[str, list[Patch]]:
    def is_product(path: str) -> bool:
        return kind_of(path) == CODE and not origin_of(path) and not is_sample(path)

    assert view.checkout
    try:
        return read_patches(view.checkout, shas, merges=False, excluded=("vendor",), wanted=is_product)
    except GitError:
        # A partial clone lacks old files.
        return {}


def _definitions(view: CodeView, name: str, patches: list[Patch]) -> Iterator[tuple[str, Patch, int]]:
    """Where a commit removed the name's definition. To stop using another library's name is not to remove it."""
    bare = name.lstrip("-")
    word, quoted = re.compile(rf"(?<![\w-])-*{bare}(?![\w-])"), re.compile(rf"[\"'`]-*{bare}[\"'`,=]|--{bare}[|)=]")
    for patch in patches:
        path, blob = patch.bases[0]
        for line, origin in zip(patch.removed, patch.removed_from, strict=True):
            if bare.encode() not in line or not word.search(text := decode(line)):
                continue
            number, lines = origin % BASE_STEP + 1, view.text(blob)
            if name.startswith("--"):
                if quoted.search(text) and any(map(_DECLARES_AN_OPTION.search, lines[max(0, number - 3) : number])):
                    yield "flag", patch, number
                continue
            if any(re.match(rf"\s*(?:import|from|use) {name}\b", each) for each in lines if name in each):
                break
            outline = view.outline(path, blob)
            if any(each.first <= number <= each.last and each.first != each.code_first for each in outline.comments):
                continue
            if kinds := [
                each.kind for each in outline.symbols if each.line == number and f".{each.name}".endswith(f".{name}")
            ]:
                yield kinds[0], patch, number
            elif (
                (function := outline.symbol_at(number, number, "function"))
                and function.line <= number
                and not any(map(_END_OF_SIGNATURE.search, lines[function.line - 1 : number - 1]))
                and re.search(rf"(?:^|[(,])\s*{name}\s*[:=,)]", text)
            ):
                yield "parameter", patch, number
            elif re.match(rf"\s*(?:self|this)\.{name}\b[^=(]*=[^=]", text):
                yield "variable", patch, number
            elif is_compound(name) and (name[0].islower() or name.isupper()) and quoted.search(text):
                yield "setting", patch, number


def _had_landed(view: CodeView, patch: Patch, number: int, sha: str, position: int) -> bool:
    """False for a definition that came and went inside one pull request."""
    record, version = view.record, view.record.version_of(*patch.bases[0], position)
    chain = record.chain(ids_at(record.lines(version.id), [number])[0]) if version else []
    return not chain or view.change_of(chain[-1].version.sha) != view.change_of(sha)


def _successor(view: CodeView, name: str, home: Patch, patches: list[Patch], present: Container[str]) -> str:
    """The new name that the commit put in this one's place: on a line that is otherwise the same, or that begins
    the same and has a similar name.
    """
    bare, votes = name.lstrip("-"), defaultdict[str, float](float)
    for patch in patches:
        for hunk in patch.hunks:
            for index in (index for index in hunk.removed if bare.encode() in patch.removed[index]):
                before, _, after = decode(patch.removed[index]).strip().partition(bare)
                in_its_place = re.compile(rf"{re.escape(before)}([\w-]+)(.*)")
                for found in filter(
                    None, (in_its_place.match(decode(patch.added[each]).strip()) for each in hunk.added)
                ):
                    is_same, likeness = bool(before + after) and found[2] == after, fuzz.ratio(bare, found[1]) / 100
                    if is_same or (before and found[2][:1] == after[:1] and likeness >= _SIMILAR):
                        votes[found[1]] += max(likeness, 1 / len(hunk.added))
    earlier = names_in(view.content(home.bases[0][1]) or b"")
    new = [
        each for each, weight in votes.items() if weight >= _FEWEST_VOTES and each in present and each not in earlier
    ]
    return name.replace(bare, max(new, key=votes.__getitem__)) if new else ""
