"""What the phases of a dream share."""

import json
from collections import Counter
from dataclasses import dataclass, field

from engram.core.progress import Progress
from engram.models.language import LanguageModel
from engram.store.database import Store


@dataclass
class Phase:
    store: Store
    # None for every project.
    project_id: int | None
    model: LanguageModel
    progress: Progress
    # A dry run asks no language model and downloads nothing.
    dry_run: bool
    counts: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def projects(self) -> list[int]:
        sql = "SELECT id FROM projects WHERE id = coalesce(?, id)"
        return [number for (number,) in self.store.rows(sql, (self.project_id,))]

    @property
    def in_scope(self) -> str:
        """SQL that holds for the rows of the projects dreamt about."""
        return f"project_id IN ({json.dumps(self.projects)[1:-1]})"
