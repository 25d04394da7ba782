"""Ranks changes and threads by how likely each is to answer a question.

A change is found by what was said of it, by the words of the lines that it added or removed, and by going from the
code, tests and docs that match today to the commits that wrote them. A linear model weighs these signs, and
`evaluations/fit_search.py` fits it.
"""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import log
from pathlib import Path

from engram.code.lines.record import TRIVIAL, Effect
from engram.code.passages import Kind, search_terms
from engram.code.search import Hit, Query, is_ordinary
from engram.code.selection import Selection, find_definitions, find_removed
from engram.code.view import CodeView
from engram.core.answer import Row
from engram.decisions import search
from engram.decisions.lookup import describe
from engram.decisions.question import chance_of_an_ending, subject_of
from engram.decisions.record import EXTRACTED
from engram.history.changes.kinds import CODE, DOC, TEST, kind_of
from engram.models import embedder
from engram.models.files import ModelUnavailable
from engram.store.graph.context import QueryContext
from engram.text.words import COMMON_WORDS, STOP_WORDS

MODEL: dict[str, dict[str, float]] = json.loads(Path(__file__).with_name("relevance.json").read_text())

# How many of the best passages of each kind lead to candidates.
_FOLLOWED = {Kind.CODE: 30, Kind.TEST: 20, Kind.DOC: 25, Kind.OTHER: 4, Kind.COMMIT: 60, Kind.POST: 60}
_FOLLOWED_DIFFS, _SHORTLISTED_DIFFS = 40, 600
_AVERAGE_DIFF_TERMS = 80
_MOST_CANDIDATES, _MOST_EMBEDDED, _MOST_DECISIONS = 60, 30, 10
_HEADLINE = 160
# How far from a block of code the rest of its function counts, in lines.
_REACH = 30
# A reply counts for less than the description of a pull request or an issue.
_REPLY = 0.8
# What stands for the size of a candidate that has no diff.
_USUAL_SIZE, _TINY_SIZE = 0.6, 0.4
_SPELLING = re.compile(r"\w+(?:[-.]\w+)*")
# With an underscore, or a capital after a small letter.
_IDENTIFIER = re.compile(r"\b(?=\w*(?:_|[a-z][A-Z]))\w+")
_CONDITION = re.compile(r"\b(?:if|elif|unless|except|catch|and|or)\b|&&|\|\|")

_LANDED_AS = """
SELECT sha FROM changes WHERE repository_id = :repository AND id IN (
    SELECT change_id FROM thread_changes WHERE thread_id = :thread
    UNION ALL SELECT change_id FROM fixes WHERE project_id = :project AND issue_id = :thread
) ORDER BY id DESC"""
_THREAD_OPENING = "SELECT title || '. ' || body FROM threads JOIN posts ON thread_id = id AND position = 0 WHERE id = ?"
_DIFFS = "SELECT id, sha, length({side}) / 8 FROM code_commits WHERE id IN (SELECT value FROM json_each(?))"
_EDITS = """
SELECT position, path, length(sizes), length(removed) / 4 FROM file_versions
WHERE repository_id = :repository
  AND position = (SELECT position FROM code_commits WHERE sha = :sha AND repository_id = :repository)"""


@dataclass(eq=False)
class Candidate:
    """A change; or a thread, a decision or a block of a file that belongs to none."""

    query: Query
    # The chance that the question is about something that ended.
    ending: float
    # How well each of its commits matched.
    commits: dict[str, float] = field(default_factory=lambda: defaultdict(float))
    # Its messages and posts, and the blocks of files that it wrote, that match.
    hits: list[Hit] = field(default_factory=list)
    # Its decisions that match.
    decisions: list[Row] = field(default_factory=list)
    features: dict[str, float] = field(default_factory=lambda: defaultdict(float, size=_USUAL_SIZE))
    # For some features, the terms of the query that were found.
    matches: dict[str, frozenset[str]] = field(default_factory=lambda: defaultdict(frozenset))

    @property
    def sha(self) -> str:
        return max(self.commits, key=self.commits.__getitem__, default="")

    @property
    def score(self) -> float:
        """A question about something that ended shifts each weight."""
        weights = MODEL["with_embedder" if "meaning" in self.features else "ranking"]
        return sum(
            (weights.get(name, 0) + self.ending * weights.get(f"ending {name}", 0)) * value
            for name, value in self.features.items()
        )

    @property
    def headline(self) -> str:
        """How its message, its thread or its decision starts."""
        view = self.query.view
        if self.sha:
            return view.message(self.sha)[:_HEADLINE]
        if self.hits and (hit := self.hits[0]).kind != Kind.POST:
            return " ".join(" ".join(hit.text[hit.first - 1 : hit.last]).split())[:_HEADLINE]
        thread = self.hits and view.store.value(_THREAD_OPENING, (int(self.hits[0].source[1:]),))
        return str(thread or self.decisions[0]["statement"])[:_HEADLINE]

    @property
    def matched(self) -> frozenset[str]:
        """The terms in what was said of it, with those of the one block of a file that adds most."""
        said = self.matches["said"]
        return max((said | each for each in list(self.matches.values())), key=self.query.coverage)

    @property
    def coverage(self) -> float:
        """The share of the question that it has. Unusual words that the project never used lower it too."""
        query = self.query
        foreign = sum(not spread and not is_ordinary(term) for term, spread in query.spread.items())
        return query.coverage(self.matched) * len(query.weights) / ((len(query.weights) + 2 * foreign) or 1)

    def note(self, name: str, value: float, match: frozenset[str] | None = None) -> None:
        """Of several passages of one kind, the best counts."""
        if value > self.features[name]:
            self.features[name] = value
            if match:
                self.matches[name] = match

    def note_said(self, score: float, matched: frozenset[str], in_title: frozenset[str]) -> None:
        self.note("said", score, matched)
        self.note("title", self.query.coverage(in_title))


class Candidates(dict[object, Candidate]):
    """All that a query finds in one repository."""

    def __init__(self, query: Query, question: str) -> None:
        self.query, self.view, self._ending = query, query.view, chance_of_an_ending(question)
        self._verbs = set(search_terms(question)).difference(query.terms)
        self._diffs = {
            side: {term: query.commits(side, term) for term in query.weights} for side in ("added", "removed")
        }
        for kind in (Kind.CODE, Kind.TEST, Kind.DOC, Kind.OTHER):
            self._follow_blocks(query.hits(kind)[: _FOLLOWED[kind]])
        self._follow_messages()
        self._follow_posts()
        self._follow_diffs("added")
        self._follow_diffs("removed")
        if self._ending > 0.5:
            self._follow_removed_names()

    def of(self, key: object) -> Candidate:
        return self.get(key) or self.setdefault(key, Candidate(self.query, self._ending))

    def of_commit(self, sha: str, score: float) -> Candidate:
        change = self.view.change_of(sha)
        found = self.of(change or sha)
        if change and change.kind == "merge" and change.sha == sha and change.commits:
            # A merge only repeats what its branch did.
            sha, score = change.commits.split()[-1], score / 10
        found.commits[sha] += score
        return found

    def best(self, among: Sequence[Candidate]) -> list[Candidate]:
        """The likeliest, in order. Only they get the features that are costly."""
        for each in among:
            each.features["covers"] = self.query.coverage(each.matches["said"], each.matches["function"])
        found = sorted(among, key=lambda each: -each.score)[:_MOST_CANDIDATES]
        for each in found:
            each.features |= self._of_diff(each.sha) | self._of_headline(each)
        return sorted(found, key=lambda each: -each.score)

    def _of_diff(self, sha: str) -> dict[str, float]:
        if not (edits := self.view.store.rows(_EDITS, {"sha": sha, "repository": self.view.repository.id})):
            return {}
        code = [each for each in edits if kind_of(each[1]) not in (TEST, DOC)] or edits
        added, removed = (sum(each[column] for each in code) for column in (2, 3))
        size, number = log(1 + added + removed) / 5, self.view.record.first_commit_id + edits[0][0]
        wrote, took = ({term for term, found in side.items() if number in found} for side in self._diffs.values())
        return {
            "size": size,
            # Small changes explain more, but one of a line or two is often a typo.
            "tiny": max(0, 1 - size / _TINY_SIZE),
            "no_code": not any(kind_of(each[1]) == CODE for each in edits),
            "shrinks": removed / (added + removed + 1),
            "only_added": self.query.coverage(wrote - took),
        }

    def _of_headline(self, candidate: Candidate) -> dict[str, float]:
        headline, share = candidate.headline, candidate.features["title"]
        title = headline.partition("\n")[0]
        ends, spelled = chance_of_an_ending(title), _spellings(self.query.text)
        return {
            "ends": ends,
            "ends_it": ends * share,
            "same_verb": share * (not self._verbs.isdisjoint(search_terms(title))),
            "spelled_so": (sum(map(len, spelled & _spellings(headline))) / (sum(map(len, spelled)) or 1)) ** 2,
        }

    def _follow_removed_names(self) -> None:
        for name in _IDENTIFIER.findall(self.query.text)[:2]:
            gone = not find_definitions([self.view], name) and find_removed(self.view, name)
            if gone and gone.ended_in:
                found = self.of_commit(gone.ended_in.sha, 1)
                found.note("removed_symbol", self.query.coverage(search_terms(name)), self.query.match_text(name))

    def _follow_messages(self) -> None:
        for place, hit in enumerate(self.query.hits(Kind.COMMIT)):
            change = self.view.change_of(hit.source)
            # A merge that is in no change only brought a branch up to date.
            if change and (place < _FOLLOWED[Kind.COMMIT] or change in self):
                found = self.of_commit(hit.source, hit.score)
                found.hits.append(hit)
                found.note_said(hit.score, hit.matched, hit.in_title)

    def _follow_posts(self) -> None:
        repository = self.view.repository
        for hit in self.query.hits(Kind.POST)[: _FOLLOWED[Kind.POST]]:
            asked = {"thread": int(hit.source[1:]), "repository": repository.id, "project": repository.project_id}
            sha = self.view.store.value(_LANDED_AS, asked)
            found = self.of_commit(sha, 0) if sha else self.of(hit.source)
            found.hits.append(hit)
            found.note_said(hit.score * (_REPLY if hit.first else 1), hit.matched, hit.in_title)

    def _follow_diffs(self, side: str) -> None:
        query, view, postings = self.query, self.view, self._diffs[side]
        # The last commit to remove a word may have ended the thing.
        latest = {term: max(numbers) for term, numbers in postings.items() if numbers and side == "removed"}
        shortlist = query.shortlist(postings, _SHORTLISTED_DIFFS)
        rows = view.store.rows(_DIFFS.format(side=side), (json.dumps(list(shortlist)),))
        scores = {number: shortlist[number] / (0.75 + 0.25 * size / _AVERAGE_DIFF_TERMS) for number, _, size in rows}
        for place, (number, sha, size) in enumerate(sorted(rows, key=lambda row: -scores[row[0]])):
            own = [term for term, last in latest.items() if last == number]
            if own or place < _FOLLOWED_DIFFS or (view.change_of(sha) or sha) in self:
                # A large diff has any words by chance.
                terms = frozenset(term for term in postings if number in postings[term] and size < _AVERAGE_DIFF_TERMS)
                found = self.of_commit(sha, scores[number])
                found.note(side, scores[number], terms)
                found.note("last_to_remove", query.coverage(own))

    def _follow_blocks(self, hits: list[Hit]) -> None:
        versions = {hit.path: self.view.file(hit.path) for hit in hits}
        self.view.load(map(self.view.blob_at, versions))
        odds = [(hit.score / hits[0].score) ** 8 for hit in hits]
        chances: dict[tuple[Candidate, str], float] = defaultdict(float)
        for hit, odd in zip(hits, odds, strict=True):
            version = versions[hit.path]
            block = version and Selection(self.view, hit.path, "", version, range(hit.first, hit.last + 1))
            if block and block.links():
                for key, value in self._credit(hit, block, odd**0.5).items():
                    chances[key] += value * odd / sum(odds)
            elif hit.kind == Kind.DOC or (hit.kind == Kind.CODE and hit.comments):
                # The clone does not show who wrote it, so it speaks for itself.
                found, name = self.of(hit), hit.kind.name.lower()
                found.hits.append(hit)
                found.note(name, hit.score, hit.matched)
                found.note(f"{name}_lead", odd**0.5)
                found.note("function", self.query.coverage(hit.matched), hit.matched)
        for (found, name), chance in chances.items():
            found.features[name] = log(1 + 50 * chance) / 4

    def _credit(self, hit: Hit, block: Selection, lead: float) -> dict[tuple[Candidate, str], float]:
        """Credits a block to the commits that wrote its lines, by how much of the query those lines have.

        `lead` is how close the block comes to the best. Returns the features that count if it is the block meant.
        """
        name, text = hit.kind.name.lower(), self.view.text(block.version.blob)
        function = block.outline.symbol_at(hit.last, hit.last, "function") if hit.kind == Kind.CODE else None
        around = (
            range(max(function.first, hit.first - _REACH), min(function.last, hit.last + _REACH) + 1)
            if function
            else ()
        )
        links = block.links(sorted({*block.numbers, *around}))
        lines = {number: link.line for number, link in links.items() if link.size > TRIVIAL}
        # Without the clone, it is not known which lines of the block match.
        matches = {each: self.query.match_text(text[each - 1][:500]) if text else hit.matched for each in lines}
        weights = {each: 0.05 + self.query.coverage(matches[each]) for each in lines if each in block.numbers}
        comments = block.outline.comments if hit.kind == Kind.CODE else []
        prose = {
            number
            for each in comments
            if abs(each.first - hit.first) < 2 * _REACH and not each.first == each.code_first == each.last
            for number in range(each.first, each.last + 1)
        }
        conditions = {each for each in lines if text and _CONDITION.search(text[each - 1])}
        features: dict[tuple[Candidate, str], float] = {}
        for sha, parts in _writers(self.view, lines).items():
            share = sum(weights.get(each, 0) * part for each, part in parts.items()) / (sum(weights.values()) or 1)
            own = frozenset().union(*(matches[each] for each in parts))
            found = self.of_commit(sha, hit.score * share)
            found.hits += [hit] * (share > 0.25)
            found.note(name, hit.score * share**0.5, hit.matched if share > 0.25 else own)
            found.note(f"{name}_lead", lead * share**0.5)
            features[found, f"{name}_chance"] = share
            if hit.kind == Kind.CODE and (code := parts.keys() - prose):
                found.note("function", self.query.coverage(hit.in_title, own), hit.in_title | own)
                # What puzzles people is often a condition, or was added to a function that was already there.
                features[found, "condition"] = max((parts[each] for each in code & conditions), default=0)
                features[found, "patch"] = max(map(parts.__getitem__, code)) * bool(
                    function and function.line not in parts
                )
        return features


def find_candidates(ctx: QueryContext, views: Sequence[CodeView], question: str) -> list[Candidates]:
    """For each repository. A decision's statement counts as a title of its change."""
    subject = subject_of(question)
    decisions = describe(ctx, search.ranked(search.find_about(ctx, subject), history=True)[:_MOST_DECISIONS])
    known = search_terms(" ".join(f"{row['statement']} {row['quote']}" for row in decisions))
    found = [Candidates(Query(view, subject, known), question) for view in views]
    for row in decisions:
        made = [(one, sha) for one in found for sha in row["commits"][:1] if one.view.change_of(sha)]
        candidate = made[0][0].of_commit(made[0][1], 1) if made else found[0].of(row["id"])
        query = candidate.query
        stated = query.match_text(row["statement"])
        matched = stated | query.match_text(row["quote"])
        candidate.decisions.append(row)
        candidate.note_said(query.coverage(matched), matched, stated)
        candidate.note("vouched_for", query.coverage(matched) * (row["confirmed"] or row["origin"] not in EXTRACTED))
    return found


def _spellings(text: str) -> set[str]:
    """Its uncommon words as they are written, where stems would confuse "versioneer" with "version"."""
    return set(_SPELLING.findall(text.lower())) - STOP_WORDS - COMMON_WORDS


def _writers(view: CodeView, lines: Mapping[int, int]) -> dict[str, dict[int, float]]:
    """By commit, its part in each of these lines. Whoever introduced a line has twice the part of an editor."""
    parts: dict[str, dict[int, float]] = defaultdict(dict)
    for number, line in lines.items():
        *later, first = view.record.chain(line)
        edits = [link for link in later if link.effect in (Effect.CHANGED, Effect.DOCUMENTED)]
        for link in (*edits, first):
            parts[link.version.sha][number] = (2 if link is first else 1) / (len(edits) + 2)
    return parts


def by_meaning(best: list[Candidate], question: str) -> list[Candidate]:
    """Ranks the first candidates again with the default embedder, if that is chosen and already downloaded."""
    if len(best) < 2 or embedder.chosen_name() != embedder.DEFAULT:
        return best
    try:
        model = embedder.load_embedder(embedder.DEFAULT, download=False)
    except ModelUnavailable:
        return best
    best = best[:_MOST_EMBEDDED]
    cosines = model.documents([each.headline for each in best]) @ model.query(question)
    for each, cosine in zip(best, cosines.tolist(), strict=True):
        each.features["meaning"] = cosine
    return sorted(best, key=lambda each: -each.score)
