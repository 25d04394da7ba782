"""One search by words, meaning and neighbours, which returns nothing rather than the least bad."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from engram.core.fusion import fuse_ranks, fuse_scores
from engram.memory import index, vectors
from engram.memory.index import Scope
from engram.memory.neighbours import passed_on
from engram.memory.terms import search_terms
from engram.models.embedder import Profile, Vectors
from engram.store.database import Store

type Fusion = Literal["scores", "ranks"]

_CANDIDATES = 200
_SEEDS = 60
_BEST_OF_EACH = 5
_MOST_TERMS = 48
_MOST_OF_ONE_ITEM = 3
# A chunk with this much of the query's words is evidence, whatever a model makes of it.
_ENOUGH_COVERAGE = 0.9
_ENOUGH_WITHOUT_A_MODEL = 0.35
# With less evidence than this, a chunk is returned only as the neighbour of another.
_FAINT = 0.4
# A model's thresholds hold from this many chunks up.
_MANY_CHUNKS = 1500
# What scores less than this share of the best is noise.
_TAIL = 0.3


# Its threads last, and so do their connections, with the pages that they have cached.
_SEARCHERS = ThreadPoolExecutor(4, "search-by-words")


class Words(NamedTuple):
    # How many chunks hold each term of the query.
    counted: dict[str, int]
    scores: dict[int, float]


class Meaning(NamedTuple):
    vector: Vectors
    profile: Profile


@dataclass
class Hit:
    """Most are never shown, so their columns are parsed only when used."""

    score: float
    id: int
    kind: str
    item: str
    position: int
    at: int
    stored_ids: str
    text: str
    stored_terms: str

    @property
    def message_ids(self) -> list[str]:
        return list(json.loads(self.stored_ids))

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(self.stored_terms.split())

    @cached_property
    def figures(self) -> set[str]:
        """Its numbers and negations, which change what is said while hardly moving a vector."""
        return set(re.findall(r"\d+|\b(?:not?|never)\b|n['’]t\b", self.text.lower()))


@contextmanager
def searching_by_words(store: Store, scope: Scope, query: str) -> Iterator[Future[Words]]:
    """It runs beside the search by meaning, which takes as long. A chunk that is deleted meanwhile is never loaded."""
    terms = list(dict.fromkeys(search_terms(query)))[:_MOST_TERMS]

    def by_words() -> Words:
        counted = index.frequencies(store, terms)
        return Words(counted, index.match(store, scope, counted, _CANDIDATES))

    words = _SEARCHERS.submit(by_words)
    try:
        yield words
    finally:
        # After an error the store may be closed, which must not happen under a running query.
        wait([words])


def search(store: Store, scope: Scope, words: Future[Words], meaning: Meaning | None, fusion: Fusion) -> Iterator[Hit]:
    """The chunks that bear on the query, best first, without near-duplicates."""
    by_meaning = vectors.nearest(store, scope, meaning.vector, _CANDIDATES) if meaning else {}
    counted, by_words = words.result()
    cosines = by_meaning | (vectors.cosines(store, sorted(by_words), meaning.vector) if meaning else {})
    scores = fuse_ranks([by_words, by_meaning]) if fusion == "ranks" else fuse_scores([_from_zero(by_words), cosines])
    weights = _term_weights(store, counted)
    profile = _for_size(meaning.profile, vectors.embedded_in(store, scope.project_id)) if meaning else None
    # The best by each search are weighed too: one exact name must not be lost among near misses.
    candidates = [*list(scores)[:_SEEDS], *list(by_words)[:_BEST_OF_EACH], *list(by_meaning)[:_BEST_OF_EACH]]
    evidence = {
        hit.id: _evidence(_coverage(hit, weights), cosines.get(hit.id), profile)
        for hit in _load(store, scope, {each: scores[each] for each in candidates})
    }
    if max(evidence.values(), default=0) < 1:
        return iter(())
    gains = passed_on(store, {each: scores[each] for each, strength in evidence.items() if strength >= _FAINT})
    hits = _load(store, scope, {each: scores.get(each, 0) + gain for each, gain in gains.items()})
    return _distinct(store, [hit for hit in hits if hit.score >= _TAIL * hits[0].score], meaning)


def _from_zero(scores: dict[int, float]) -> dict[int, float]:
    """Scaled from zero, the weakest of a few matches still counts for more than no match. No chunk has id 0."""
    return scores | {0: 0.0} if scores else {}


def _load(store: Store, scope: Scope, scores: dict[int, float]) -> list[Hit]:
    condition, parameters = scope.condition()
    sql = f"""
        SELECT chunks.id, kind, item, position, at, message_ids, text, terms
        FROM json_each(:ids) CROSS JOIN chunks ON chunks.id = value WHERE {condition}"""
    rows = store.rows(sql, parameters | {"ids": json.dumps(sorted(scores))})
    hits = [Hit(scores[row[0]], *row) for row in rows]
    return sorted(hits, key=lambda hit: (-hit.score, -hit.at, hit.id))


def _term_weights(store: Store, counted: dict[str, int]) -> dict[str, float]:
    """Rare terms weigh most, and so one that is nowhere in the store weighs heavily against any match."""
    chunks = store.value("SELECT max(id) FROM chunks") or 0
    return {term: math.log(1 + (chunks + 1) / (holders + 1)) for term, holders in counted.items()}


def _coverage(hit: Hit, weights: dict[str, float]) -> float:
    return sum(weight for term, weight in weights.items() if term in hit.terms) / (sum(weights.values()) or 1)


def _for_size(profile: Profile, chunks: int) -> Profile:
    """Among few chunks, one is seldom close by chance, so less closeness is asked for."""
    share = min(1, max(0.5, math.log(chunks + 1, _MANY_CHUNKS)))
    return replace(profile, related=profile.unrelated + share * (profile.related - profile.unrelated))


def _evidence(coverage: float, cosine: float | None, profile: Profile | None) -> float:
    """1 or more is enough. Shared words and closeness in meaning make up for each other."""
    if profile is None or cosine is None:
        return coverage / _ENOUGH_WITHOUT_A_MODEL
    closeness = (cosine - profile.unrelated) / max(profile.related - profile.unrelated, 0.01)
    return max(closeness, 0) + coverage / _ENOUGH_COVERAGE


def _distinct(store: Store, hits: list[Hit], meaning: Meaning | None) -> Iterator[Hit]:
    kept: list[Hit] = []
    taken: Counter[str] = Counter()

    def repeats(hit: Hit, other: Hit) -> bool:
        if hit.text == other.text:
            return True
        # Port 8080 and port 9090 are not the same news.
        if hit.figures != other.figures:
            return False
        differing = hit.terms ^ other.terms
        if len(differing) > 0.2 * len(hit.terms | other.terms):
            return False
        if meaning and len(pair := vectors.vectors_of(store, [hit.id, other.id])[1]) == 2:
            return float(np.dot(*pair)) >= meaning.profile.duplicate
        return not differing

    for hit in hits:
        if taken[hit.item] < _MOST_OF_ONE_ITEM and not any(repeats(hit, other) for other in kept):
            kept.append(hit)
            taken[hit.item] += 1
            yield hit
