"""Compares a text with many short ones by tf-idf, using only those that existed at the time."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from engram.ranking.past import Flags, Floats, Indexes

# Each term with its weight.
type Bag = Mapping[str, float]


class TextIndex:
    def __init__(self, documents: Iterable[Bag]) -> None:
        self._listed: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._postings: dict[str, tuple[Indexes, Floats]] = {}
        self.size = 0
        for document in documents:
            # Rarity changes with time, so it has no part in a document's length.
            length = math.hypot(*document.values())
            for term, weight in document.items():
                self._listed[term].append((self.size, weight / length))
            self.size += 1

    def likeness(self, asked: Bag, visible: Flags) -> Floats:
        """From 0 to 1 for each document. Words that none has lower it for all, as the rarest would."""
        scores, length, documents = np.zeros(self.size), 0.0, int(visible.sum())
        for term, weight in asked.items():
            holders, weights = self._holders(term)
            weight *= math.log((documents + 2) / (int(visible[holders].sum()) + 1))
            scores[holders] += weight * weights
            length += weight**2
        return scores * visible / (math.sqrt(length) or 1)

    def knows(self, term: str, visible: Flags) -> bool:
        return bool(visible[self._holders(term)[0]].any())

    def _holders(self, term: str) -> tuple[Indexes, Floats]:
        if term not in self._postings:
            holders, weights = np.array(self._listed.get(term, [])).reshape(-1, 2).T
            self._postings[term] = holders.astype(np.intp), weights
        return self._postings[term]


def bag(terms: Iterable[str]) -> Bag:
    return dict.fromkeys(terms, 1.0)
