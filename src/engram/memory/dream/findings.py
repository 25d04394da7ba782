"""What an extractor finds in one exchange."""

from dataclasses import dataclass, field
from typing import NamedTuple

from engram.memory.knowledge.names import Name, Relation


class Candidate(NamedTuple):
    type: str
    # Makes sense alone.
    text: str
    # Stands in the exchange, character for character.
    quote: str
    importance: float


@dataclass
class Findings:
    candidates: list[Candidate] = field(default_factory=list)
    names: list[Name] = field(default_factory=list)
    relations: list[Relation] = field(default_factory=list)
    # What a language model offered that the exchange does not bear out.
    rejected: int = 0
