"""The tool that runs the evaluations."""

import importlib
from typing import Literal

from engram.core.answer import Answer
from engram.tools.catalogue import tool
from engram.tools.session import Session

_COLUMNS = ("task", "slice", "method", "n", "hit@1", "hit@2", "hit@3", "hit@5", "mrr", "lead")


class EvaluationTools(Session):
    """Upkeep"""

    @tool(effect="write", local=True, graph=False)
    def eval(self, name: Literal["recall", "conflicts", "questions"], *, data: str | None = None) -> Answer:
        """Measure Engram's answers against baselines.

        Args:
            name: What to measure.
            data: The file of labelled examples, for the evaluations that take one.
        """
        answer: Answer = importlib.import_module(f"engram.evaluation.{name}").evaluate(self, data)
        return answer

    @tool(columns=_COLUMNS)
    def evaluations(self, *, every_slice: bool = False) -> Answer:
        """The results of the last `eval` of this project.

        Args:
            every_slice: Also the last year, the frozen cut-offs and the hard cases.
        """
        from engram.evaluation.results import kept

        return kept(self.inquire(), every_slice=every_slice)
