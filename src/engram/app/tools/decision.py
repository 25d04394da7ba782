"""Tools that say why the project is as it is, and which docs have fallen behind."""

from typing import Literal

from engram.app.catalogue import tool
from engram.app.narrowing import Narrowing
from engram.app.private_rows import join_to_why
from engram.app.session import Session
from engram.core.answer import Answer
from engram.core.errors import BadInput
from engram.core.text import quoted_start

_COLUMNS = ("statement", "status", "person", "valid_from", "valid_to", "lapsed_in", "source", "id")
_WHY_COLUMNS = ("statement", "quote", "role", "source", "person", "valid_from", "status", "valid_to", "lapsed_in", "id")
_WHY_LAYERS = ("decisions", "topics", "proposals")


class DecisionTools(Session):
    """Decisions"""

    @tool(columns=_WHY_COLUMNS, narrowing=Narrowing("subject", _WHY_LAYERS), private_join=join_to_why)
    def why(self, subject: str, *, as_of: str | None = None, limit: int = 10) -> Answer:
        """Why something is as it is: the reasons behind a line, a symbol, a path or a question, with quotes.

        For code, the change that gave it its behaviour comes first, past any moves and reformatting. For a path,
        the decisions in force come first, with what they superseded. Words are looked for in all that people wrote.

        Args:
            subject: FILE:LINE, FILE:A-B, a symbol, a file or folder, a question, a change (#123) or a decision's id.
        """
        from engram.app.code_subjects import CodeSubjects, FoundCommit, UnreadLines
        from engram.code.selection import Selection
        from engram.code.view import CodeView
        from engram.decisions import why, why_code
        from engram.decisions.references import follow_references
        from engram.history.subjects import Unresolved

        ctx = self.query_context(as_of)
        subjects = CodeSubjects(self, ctx)
        match found := subjects.find(subject):
            case Selection():
                answer = why_code.why_code(ctx, found, limit, quotes_files=self.quotes_files)
                answer.totals |= {"matches": found.matches} if found.matches else {}
                return follow_references(answer, subjects.views, limit)
            case UnreadLines(view, file, lines):
                return why_code.why_by_blame(ctx, view, file, lines, limit, working_tree=self.local_files)
            case FoundCommit(view, sha):
                return follow_references(why_code.why_change(ctx, view, sha, limit), subjects.views, limit)
            case Unresolved():
                return found.answer(ctx)
        from engram.decisions import why_words

        ctx.graph.require()
        today = [CodeView(self.store, view.repository) if as_of else view for view in subjects.views.values()]
        views = list(filter(why_words.is_indexed, today))
        search = why_words.WordSearch(ctx, views, limit, quotes_files=self.quotes_files)
        return why.why(ctx, self.project_path(subject), limit, search.answer if views else None)

    @tool(columns=_COLUMNS)
    def decisions(
        self,
        *,
        path: str | None = None,
        person: str | None = None,
        topic: str | None = None,
        status: Literal["in_force", "superseded", "lapsed", "confirmed", "rejected"] | None = None,
        origin: Literal["commit", "thread", "comment", "proposal", "interview", "conversation", "user"] | None = None,
        since: str | None = None,
        min_confidence: float = 0.0,
        as_of: str | None = None,
        limit: int = 30,
    ) -> Answer:
        """The project's decisions, newest first.

        Args:
            path: Only those that affect this file or folder.
            person: Only those that this person stated.
            topic: Only those about these words.
            status: Only those in this state; lapsed means that their code is gone. By default, all but the rejected.
            origin: Only those from this kind of source.
            since: Only those made on or after this date.
            min_confidence: Only those at least this sure, from 0 to 1.
        """
        from engram.decisions.search import Filters, list_decisions

        if not 0 <= min_confidence <= 1:
            raise BadInput("--min-confidence must be from 0 to 1")
        filters = Filters(path and self.project_path(path), person, topic, status, origin, since, min_confidence)
        return list_decisions(self.query_context(as_of), filters, limit)

    @tool(command="decisions confirm", effect="write", columns=_COLUMNS)
    def decisions_confirm(self, decision: str, *, undo: bool = False) -> Answer:
        """Say that a decision is real, so that it ranks higher and no rebuild drops it. This undoes reject.

        Args:
            decision: Its id, or the start of it.
            undo: Take that back, leaving it neither confirmed nor rejected.
        """
        return self._judge(decision, "confirmed", undo)

    @tool(command="decisions reject", effect="write", columns=_COLUMNS)
    def decisions_reject(self, decision: str, *, undo: bool = False) -> Answer:
        """Say that something is not a decision, so that it is left out of every answer.

        Args:
            decision: Its id, or the start of it.
            undo: Take that back, leaving it neither confirmed nor rejected.
        """
        return self._judge(decision, "rejected", undo)

    @tool(command="decisions record", effect="write", columns=_COLUMNS)
    def decisions_record(
        self,
        text: str,
        *,
        path: list[str] | None = None,
        by: str | None = None,
        supersedes: list[str] | None = None,
        url: str | None = None,
        on: str | None = None,
    ) -> Answer:
        """Record a decision that is written nowhere else.

        Args:
            text: The choice, and its reason.
            path: A file or folder that it affects; may be repeated.
            by: Who made it.
            supersedes: The id of a decision that it ends; may be repeated.
            url: A link to where it was made.
            on: The day it was made. By default, the project's latest activity.
        """
        from engram.decisions.recording import record_decision

        recorded = record_decision(
            self.query_context(), self.store, self.current_project().id, text,
            paths=[self.project_path(each) for each in path or ()], person=by, supersedes=supersedes or (),
            url=url or "", on=on,
        )  # fmt: skip
        return self._decided(recorded, "recorded")

    @tool(columns=("path", "last_edit", "findings"))
    def stale_docs(self, path: str | None = None, *, as_of: str | None = None, limit: int = 20) -> Answer:
        """Docs that use a function, flag, setting, path or default that the code has since changed.

        Args:
            path: Only docs in this file or folder, or that describe code there.
        """
        from engram.decisions.docs.staleness import answer_stale_docs

        return answer_stale_docs(self.query_context(as_of), path and self.project_path(path), limit)

    def _judge(self, decision: str, verdict: Literal["confirmed", "rejected"], undo: bool) -> Answer:
        from engram.decisions.lookup import require_decision
        from engram.decisions.record import set_verdict, verdicts

        found, project_id = require_decision(self.query_context(), decision), self.current_project().id
        with self.store.writing():
            before = verdicts(self.store, project_id).get(found["id"])
            if undo and before != verdict:
                raise BadInput(f"{quoted_start(found['statement'])} is not {verdict}, so there is nothing to undo")
            set_verdict(self.store, project_id, found["id"], None if undo else verdict)
        answer = self._decided(found["id"], f"no longer {verdict}" if undo else verdict)
        tool = "decisions_confirm" if (before or verdict) == "confirmed" else "decisions_reject"
        return answer.undone_by(tool, decision=found["id"], undo=before is None)

    def _decided(self, decision: str, outcome: str) -> Answer:
        from engram.decisions.lookup import describe, trace

        ctx = self.query_context()
        rows = describe(ctx, [decision])
        trace(ctx, rows)
        return ctx.answer(f"{quoted_start(rows[0]['statement'])} is {outcome}.", rows)
