"""Ranks earlier commits by how much they bear on the work at hand.

A linear model scores each candidate. It is fitted, by `evaluations/fit_brief.py`, to name the commit that a fix goes
on to mend. There is a set of weights for each mix of what is known: files, functions, lines, a diff and a task.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import exp, log, sqrt
from pathlib import Path

from engram.app.brief.focus import Focus, Spot
from engram.app.brief.work import past_versions
from engram.code.lines.record import TRIVIAL, UNKNOWN, Effect, Version, ids_at
from engram.code.passages import Kind, search_terms
from engram.core.clock import DAY
from engram.history.changes.kinds import CODE, kind_of
from engram.history.changes.purpose import fix_probability, is_revert

WEIGHTS_FILE = Path(__file__).with_name("ranking.json")
# From the least that can be known of the work to the most. Each includes those before it.
LEVELS = ("file", "function", "lines", "diff")
TASK = "task"

_LATEST_OF_A_FILE = 10
_MOST_LINES = 400
_MOST_CANDIDATES = 100
_MOST_FOUND = 8
# A test or a doc counts this much beside a source file.
_MINOR_FILE = 0.3
_LEAST_RARITY = 0.5

_COMMITS = """
SELECT position, sha, committed_at, message, added, removed, files
FROM code_commits JOIN commits USING (repository_id, sha)
WHERE code_commits.id IN (SELECT value FROM json_each(?)) AND parents != '' AND parents NOT LIKE '% %'"""
_POSITIONS = "SELECT position FROM code_commits WHERE sha IN (SELECT value FROM json_each(?)) AND repository_id = ?"
_NOW = "SELECT committed_at FROM commits WHERE repository_id = ? AND sha = ?"


@dataclass
class Candidate:
    position: int
    sha: str = ""
    message: str = ""
    days_ago: float = 0.0
    paths: list[str] = field(default_factory=list)
    # Each name starts with its level, or with TASK: "lines wrote".
    features: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    # The levels at which it is a candidate.
    found_by: set[str] = field(default_factory=set)
    # Its versions of the files in focus, and the line numbers there of what it wrote of the functions in focus.
    versions: list[Version] = field(default_factory=list)
    lines: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    probability: float = 0.0


class _Candidates(dict[int, Candidate]):
    def __missing__(self, position: int) -> Candidate:
        return self.setdefault(position, Candidate(position))


def level_of(focus: Focus) -> str:
    if focus.is_diff:
        return "diff"
    if any(spot.edited for spot in focus.spots):
        return "lines"
    return "function" if any(spot.functions for spot in focus.spots) else "file"


def rank(focus: Focus) -> list[Candidate]:
    """Likeliest first. Their probabilities add up to 1."""
    weights = json.loads(WEIGHTS_FILE.read_text())[level_of(focus) + f" {TASK}" * bool(focus.query)]
    found = describe(focus)
    odds = [exp(sum(weights.get(name, 0) * value for name, value in each.features.items())) for each in found]
    for each, own in zip(found, odds, strict=True):
        each.probability = own / sum(odds)
    return sorted(found, key=lambda each: (-each.probability, -each.position))


def describe(focus: Focus) -> list[Candidate]:
    """The commits that may matter, with their features."""
    view, found = focus.view, _Candidates()
    importance = [1.0 if kind_of(spot.path) == CODE else _MINOR_FILE for spot in focus.spots]
    for spot, own in zip(focus.spots, importance, strict=True):
        weight = own / sum(importance)
        _from_file(focus, spot, weight, found)
        for name, groups in (("function", spot.functions), ("lines", spot.edited), ("lines near", spot.near)):
            _from_lines(focus, spot, name, groups, weight, found)
    # A commit to another file can matter too, if it wrote or removed the same rare names.
    for term, rarity in (focus.added | focus.removed).items():
        for side in ("added", "removed") if rarity >= _LEAST_RARITY else ():
            for position in view.commits_with(side, [term], newest=True, limit=2):
                found[position].found_by.add("diff")
    if focus.query:
        shas = [each.source for each in focus.query.hits(Kind.COMMIT)[: 5 * _MOST_FOUND]]
        positions = (view.store.rows(_POSITIONS, (json.dumps([sha]), view.repository.id)) for sha in shas)
        for position in islice((at for rows in positions for (at,) in rows if at <= view.position), _MOST_FOUND):
            found[position].found_by.add(TASK)
    nominated = [each for each in found.values() if each.found_by]
    nominated.sort(key=lambda each: (not each.versions, -len(each.found_by), -each.position))
    return _from_commits(focus, {each.position: each for each in nominated[:_MOST_CANDIDATES]})


def _from_file(focus: Focus, spot: Spot, weight: float, found: _Candidates) -> None:
    """How recently each commit changed the file, and how much of it stands."""
    record, later = focus.view.record, 0
    versions = [each for each in past_versions(record, spot.version) if len(each.bases) == 1]
    lines = set(record.lines(spot.version.id))
    for version in versions:
        candidate, ids = found[version.position], range(version.first_line, version.first_line + len(version.sizes))
        candidate.versions.append(version)
        written = [
            line
            for line, effect, size in zip(ids, version.effects, version.sizes, strict=True)
            if size > TRIVIAL and (effect <= Effect.CHANGED or effect == Effect.RESTORED)
        ]
        if written or not set(version.removed).issubset(version.sources):
            standing, features = len(lines.intersection(written)), candidate.features
            features["file touched"] += weight
            features["file latest"] += weight / (1 + later)
            features["file stands"] += weight * log(1 + standing) / 3
            features["file overwritten"] += weight * bool(written and not standing)
            candidate.found_by |= {"file"} if later < _LATEST_OF_A_FILE or (focus.query and standing) else set()
            later += 1


def _from_lines(
    focus: Focus, spot: Spot, name: str, groups: Sequence[Sequence[int]], weight: float, found: _Candidates
) -> None:
    """What each commit did to the groups of lines. Each group counts the same, however long it is."""
    record = focus.view.record
    for numbers in groups:
        ids = ids_at(record.lines(spot.version.id), numbers[:_MOST_LINES])
        chains = [chain for line in ids if line != UNKNOWN and (chain := record.chain(line))[0].size > TRIVIAL]
        counts: dict[str, Counter[int]] = defaultdict(Counter)
        for chain in chains:
            shaping = [each for each in chain if each.effect.is_substantive or each.effect == Effect.RESTORED] or chain
            counts["touched last"][chain[0].version.position] += 1
            counts["wrote"][shaping[0].version.position] += 1
            counts["shaped"].update({each.version.position for each in shaping})
            if name == "function":
                found[shaping[0].version.position].lines[shaping[0].version.path].add(shaping[0].number)
        share = weight / len(groups)
        for what, by_position in counts.items():
            for position, lines in by_position.items():
                found[position].features[f"{name} {what}"] += share * sqrt(lines / (len(chains) + ids.count(UNKNOWN)))
                found[position].features[f"{name} any"] = 1
                found[position].found_by.add(name.split()[0])
        for later, position in enumerate(sorted(counts["wrote"], reverse=True)):
            found[position].features[f"{name} latest"] += share / (1 + later)


def _from_commits(focus: Focus, found: Mapping[int, Candidate]) -> list[Candidate]:
    view, query, described = focus.view, focus.query, []
    now = view.store.value(_NOW, (view.repository.id, view.commit)) or 0
    ids = json.dumps([view.record.first_commit_id + position for position in found])
    for position, sha, at, message, added, removed, files in view.store.rows(_COMMITS, (ids,)):
        each, written, taken = found[position], set(added.split()), set(removed.split())
        each.sha, each.message, each.days_ago = sha, message, max(0, now - at) / DAY
        each.paths = [path for _, path, _ in json.loads(files)]
        said, title = set(search_terms(message[:1500])), set(search_terms(message.partition("\n")[0]))
        each.features |= {
            "file age": log(1 + each.days_ago / 7),
            "file size": log(1 + len(written)) / 3,
            "file breadth": log(1 + len(each.paths)),
            "file removes": len(taken) / (1 + len(taken) + len(written)),
            "file fix": fix_probability(message),
            "file revert": is_revert(message),
            "function named": _share(focus.names, said),
            "diff wrote added": _share(focus.added, written),
            "diff wrote removed": _share(focus.removed, written),
            "diff removed added": _share(focus.added, taken),
            "diff removed removed": _share(focus.removed, taken),
            "diff says": _share(focus.added | focus.removed, said),
            "diff titled": _share(focus.added | focus.removed, title),
        }
        for name, words in (("titled", title), ("says", said), ("wrote", written)) if query else ():
            each.features[f"{TASK} {name}"] = query.coverage(query.match(words)) if query else 0
        described.append(each)
    return described


def _share(rarities: Mapping[str, float], present: Iterable[str]) -> float:
    """Rare terms count most. With only a few common ones, even all of them are not much."""
    return sum(rarities[term] ** 3 for term in sorted(rarities.keys() & present)) / (
        0.05 + sum(each**3 for each in rarities.values())
    )
