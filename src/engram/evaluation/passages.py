"""The baseline for questions: BM25 over the text of the files that the graph's governance is read from."""

import math
from collections import Counter, defaultdict
from pathlib import Path

from engram.core.text import decode_file
from engram.core.words import terms
from engram.sources.git.checkout import open_checkout
from engram.sources.proposals.adr import is_adr
from engram.sources.proposals.kep import is_kep
from engram.sources.sigs import TEAMS_FILE
from engram.store.projects import Repository

_RULE_FILES = ("OWNERS", "OWNERS_ALIASES", "CODEOWNERS", TEAMS_FILE)
# Most kep.yaml files fit in one.
_LINES = 60
_K1, _B = 1.2, 0.75


class Passages:
    def __init__(self, repositories: list[Repository]) -> None:
        self.texts = [passage for each in repositories for passage in _passages(each)]
        self._holders: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._lengths = []
        for place, text in enumerate(self.texts):
            counts = Counter(terms(text))
            self._lengths.append(counts.total())
            for term, times in counts.items():
                self._holders[term].append((place, times))

    def best(self, question: str, most: int) -> list[str]:
        scores: dict[int, float] = defaultdict(float)
        usual = sum(self._lengths) / (len(self.texts) or 1)
        for term in sorted(set(terms(question))):
            holders = self._holders.get(term, [])
            rarity = math.log(1 + (len(self.texts) - len(holders) + 0.5) / (len(holders) + 0.5))
            for place, times in holders:
                scores[place] += rarity * times / (times + _K1 * (1 - _B + _B * self._lengths[place] / usual))
        return [self.texts[place] for place in sorted(scores, key=lambda place: (-scores[place], place))[:most]]


def _passages(repository: Repository) -> list[str]:
    checkout = open_checkout(Path(repository.folder))
    paths = [path for path in checkout.tree() if path.rpartition("/")[2] in _RULE_FILES or is_kep(path) or is_adr(path)]
    passages = []
    for path, raw in zip(paths, checkout.read_blobs([f"{repository.head}:{path}" for path in paths]), strict=True):
        lines = [line for line in decode_file(raw or b"").splitlines() if line.strip()]
        # They overlap by half, so that a team's name and its leaders are together in one.
        for start in range(0, max(1, len(lines) - _LINES // 2), _LINES // 2):
            passages.append("\n".join([f"{repository.name}:{path}", *lines[start : start + _LINES]]))
    return passages
