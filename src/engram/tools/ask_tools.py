"""Tools: look around."""

from engram.core.answer import Answer
from engram.tools.catalogue import tool
from engram.tools.session import Session


class AskTools(Session):
    """Look around"""

    @tool(graph=False)
    def ask(self, question: str, *, as_of: str | None = None, limit: int = 20) -> Answer:
        """Answer a question in plain words about people, code, owners, proposals or decisions.

        Args:
            question: Such as "who knows src/app.py" or "why did we drop Python 3.8".
        """
        plans = (("who knows ", "who", "path", "person"), ("why ", "why", "subject", "statement"))
        for opening, name, argument, key in plans:
            if question.lower().startswith(opening):
                arguments = {argument: question[len(opening) :].strip(" ?")}
                answer: Answer = getattr(self, name)(**arguments, as_of=as_of, limit=limit)
                answer.totals |= {"answer": [row[key] for row in answer.rows], "tool": name, "arguments": arguments}
                return answer
        return Answer(
            status="no_evidence", summary="I cannot answer that.", totals={"answer": [], "tool": None, "arguments": {}}
        )
