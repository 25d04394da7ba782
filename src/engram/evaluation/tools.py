"""The tool that runs the evaluations."""

import importlib
from typing import Literal

from engram.core.answer import Answer
from engram.tools.catalogue import tool
from engram.tools.session import Session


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
