"""Tools: when someone leaves."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from engram.app.catalogue import tool
from engram.app.graphs import NOT_STORED
from engram.app.session import Session
from engram.core.answer import Answer, Row
from engram.core.errors import BadInput
from engram.core.text import quoted_start

if TYPE_CHECKING:
    from engram.code.view import CodeView
    from engram.people.leaving.interview import Interview
    from engram.store.graph.context import QueryContext

_DIFFERENCES = ("kind", "name", "effect", "id")
_ANSWERS = ("id", "question", "text", "paths", "answered_at", "contradicts", "outcome")


class LeavingTools(Session):
    """When someone leaves"""

    @tool(columns=("kind", "duty", "path", "person", "risk", "holders", "next", "written", "evidence", "detail"))
    def risk(self, *, since: str | None = None, as_of: str | None = None, limit: int = 20) -> Answer:
        """The bus factor, and the modules and duties that matter and rest on one person or on nobody.

        Args:
            since: Show instead what changed from this date: who went quiet, what became fragile, new decisions,
                and newly stale docs.
        """
        from engram.people.leaving.risk import risk, risk_changes

        ctx = self.query_context(as_of)
        return risk(ctx, limit) if since is None else risk_changes(ctx, since, limit)

    @tool(command="risk map", columns=("path", "importance", "risk", "holders", "share", "written"))
    def risk_map(self, *, as_of: str | None = None, limit: int | None = None) -> Answer:
        """Every code module with its importance, holders and risk."""
        from engram.people.leaving.risk import risk_map

        return risk_map(self.query_context(as_of), limit)

    @tool(command="risk repositories", columns=("repository", "risk", "holders", "share", "quiet", "fragile_modules"))
    def risk_repositories(self, *, as_of: str | None = None, limit: int | None = None) -> Answer:
        """Each repository of the project, with whom it rests on; those that rest on nobody or on one person first."""
        from engram.people.leaving.repositories import risk_by_repository

        return risk_by_repository(self.query_context(as_of), limit)

    @tool(command="risk report")
    def risk_report(self, *, as_of: str | None = None, limit: int = 20) -> Answer:
        """The risk as one page to send, in Markdown or HTML."""
        from engram.people.leaving.reports import risk_report

        answer = self.risk(as_of=as_of, limit=limit)
        if answer.status == "ok":
            answer.totals["markdown"] = risk_report(self.asked_project().name, answer)
        return answer

    @tool(columns=("duty", "path", "share", "points", "written", "fragile", "heirs", "newcomer"))
    def loss(self, people: list[str], *, as_of: str | None = None, limit: int = 20) -> Answer:
        """How much of what is known about the code and its upkeep would go with some people, where, and to whom.

        Args:
            people: Their handles or names.
        """
        from engram.people.leaving.loss import loss

        return self._about_people(people, as_of, lambda ctx, found: loss(ctx, found, limit))

    @tool(columns=("id", "question", "code", "quote", "url", "points", "draft"))
    def interview(
        self, person: str, *, also: list[str] | None = None, as_of: str | None = None, limit: int = 10
    ) -> Answer:
        """The few questions for someone who is leaving that save the most.

        On a terminal it is a conversation, which can be paused and resumed.

        Args:
            person: Their handle or name.
            also: Someone else who leaves too, for the meter of them all.
        """
        from engram.people.leaving.stored_answers import drafts

        def ask(ctx: "QueryContext", found: list[Row]) -> Answer:
            own = self.include_private and self.asked_project().id != NOT_STORED
            answer = self._interviews(ctx, found)[0].next_questions(
                limit, drafts(self.store, found[0]["id"]) if own else {}
            )
            # Source code is shown only to those who could read it anyway.
            for row in () if self.quotes_files else answer.rows:
                row["code"] = None
            return answer

        return self._about_people([person, *(also or ())], as_of, ask)

    @tool(command="interview export")
    def interview_export(self, person: str, *, as_of: str | None = None, limit: int = 10) -> Answer:
        """The interview as a Markdown questionnaire to fill in.

        Args:
            person: Their handle or name.
        """
        from engram.people.leaving.questionnaire import write_questionnaire

        answer = self.interview(person, as_of=as_of, limit=limit)
        if answer.rows:
            project = self.asked_project().name
            answer.totals["markdown"] = write_questionnaire(project, answer.totals["person"], answer.rows)
        return answer

    @tool(
        command="interview import",
        effect="write",
        local=True,
        columns=("id", "accepted", "holds", "contradicts", "reason"),
    )
    def interview_import(self, path: str) -> Answer:
        """Read the answers from a filled questionnaire.

        Args:
            path: The file.
        """
        from engram.people.leaving.questionnaire import read_questionnaire

        written = read_questionnaire(Path(path).expanduser())
        if not (filled := {key: text for key, text in written.items() if text}):
            return Answer(status="no_evidence", summary=f"No question in {Path(path).name} is answered yet.")
        if self.team_server:
            return _as_one([self.answer(key, text) for key, text in filled.items()])
        return self._take_answers(filled)

    @tool(effect="write", columns=("id", "accepted", "holds", "contradicts", "reason"))
    def answer(
        self,
        question_id: str,
        text: str,
        *,
        holds: Literal["yes", "no", "unknown"] | None = None,
        outcome: Literal["retire", "keep"] | None = None,
    ) -> Answer:
        """Answer an interview question, or replace an earlier answer to it.

        Args:
            question_id: As `interview` shows it.
            text: The reason, in 12 words or more. Yes, no or "don't know" may open it, or be all of it.
            holds: Whether the decision still holds, whatever the text opens with.
            outcome: If it contradicts the decision, settle that at once, as `answers settle` does.
        """
        answer = self._take_answers({question_id: text}, holds or "")
        if outcome and answer.rows[0]["contradicts"]:
            settled = self.answers_settle(question_id, outcome)
            answer.rows[0]["contradicts"], answer.summary, answer.notes = False, settled.summary, []
            answer.totals["meter"] = settled.totals["meter"]
        return answer

    @tool(columns=_ANSWERS)
    def answers(
        self, person: str | None = None, *, unsettled: bool = False, as_of: str | None = None, limit: int = 50
    ) -> Answer:
        """The accepted interview answers, newest first.

        Args:
            person: Only this person's.
            unsettled: Only those that contradict a decision, and wait for someone to settle that.
        """
        from engram.people.leaving.interview import list_answers

        if person is None:
            return list_answers(self.query_context(as_of), None, limit, unsettled=unsettled)
        return self._about_people(
            [person], as_of, lambda ctx, found: list_answers(ctx, found[0]["id"], limit, unsettled=unsettled)
        )

    @tool(command="answers withdraw", effect="destroy")
    def answers_withdraw(self, question_id: str) -> Answer:
        """Delete an answer or a draft, which opens its question again.

        Its text is returned, and giving that to `answer` undoes this.

        Args:
            question_id: As `answers` shows it.
        """
        from engram.people.leaving import answering
        from engram.people.leaving.stored_answers import delete_answer, stored_answer

        project_id = self._answers_project()
        person, subject = answering.parse_question_id(self.query_context(), question_id)
        gone = stored_answer(self.store, person["id"], subject)
        if not delete_answer(self.store, project_id, person["id"], subject):
            raise BadInput(f"{question_id} has no answer or draft to withdraw: `engram answers` lists them")
        row = {"id": question_id, "withdrawn": True, "text": gone and gone.text}
        done = f"The answer {quoted_start(gone.text)} is withdrawn" if gone else "The draft is withdrawn"
        answer = answering.with_meter(self.query_context(), person, done, row)
        if not gone:
            return answer
        said = {"text": gone.text, "holds": gone.holds or None, "outcome": gone.outcome or None}
        return answer.undone_by("answer", question_id=question_id, **said)

    @tool(command="answers settle", effect="write")
    def answers_settle(self, question_id: str, outcome: Literal["retire", "keep"], *, undo: bool = False) -> Answer:
        """Settle an answer that contradicts a decision.

        Args:
            question_id: As `answers --unsettled` shows it.
            outcome: retire lets the answer supersede the decision; keep leaves the decision in force.
            undo: Take that back, so that it waits to be settled again.
        """
        from engram.decisions.lookup import describe
        from engram.people.leaving import answering

        self._answers_project()
        person, subject = answering.parse_question_id(self.query_context(), question_id)
        before = answering.settle(self.store, person, subject, outcome, undo=undo)
        ctx = self.query_context()
        decision = next(iter(describe(ctx, [before.decision_id])), {"statement": before.question})
        fate = "is superseded by the answer" if outcome == "retire" else "stays in force"
        done = f"{quoted_start(decision['statement'])} {'is in question again' if undo else fate}"
        row = {"id": question_id, "decision": before.decision_id, "outcome": None if undo else outcome}
        back = {"outcome": before.outcome or outcome, "undo": not before.outcome}
        return answering.with_meter(ctx, person, done, row).undone_by("answers_settle", question_id=question_id, **back)

    @tool(command="what-if leave", columns=_DIFFERENCES)
    def what_if_leave(self, people: list[str], *, as_of: str | None = None, limit: int = 15) -> Answer:
        """What would change if some people left: modules, ownership rules and docs.

        Args:
            people: Their handles or names.
            limit: The most rows of each kind.
        """
        from engram.people.leaving.departure import what_if_leave

        return self._about_people(people, as_of, lambda ctx, found: what_if_leave(ctx, found, limit))

    @tool(command="what-if reverse", columns=_DIFFERENCES)
    def what_if_reverse(self, decision: str, *, as_of: str | None = None, limit: int = 15) -> Answer:
        """What would change if a decision were reversed: decisions built on it, those that return, and docs.

        Args:
            decision: Its id, or words that fit only one.
            limit: The most rows of each kind.
        """
        from engram.people.leaving.reversal import what_if_reverse

        return what_if_reverse(self.query_context(as_of), decision, limit)

    @tool(columns=("duty", "path", "share", "heir", "reasons"))
    def handover(
        self, person: str, *, also: list[str] | None = None, as_of: str | None = None, limit: int | None = None
    ) -> Answer:
        """A handover as one page to send: heirs for modules and duties, rules to edit, answers, and decisions to read.

        Args:
            person: The handle or name of whoever is leaving, or several handles.
            also: Someone else who leaves too.
            limit: The most modules and duties to list.
        """
        from engram.people.leaving.handover import handover
        from engram.people.leaving.loss import find_leavers

        # `handover ada ben` arrives as one text, as `handover Ada Park` does.
        words = person.split()
        each = find_leavers(self.query_context(as_of), words) if len(words) > 1 else None
        are_handles = isinstance(each, list) and [row["person"] for row in each] == [
            w.lstrip("@").lower() for w in words
        ]
        people = [*(words if are_handles else [person]), *(also or ())]
        return self._about_people(people, as_of, lambda ctx, found: handover(ctx, self._interviews(ctx, found), limit))

    def _about_people(
        self, spellings: list[str], as_of: str | None, ask: Callable[["QueryContext", list[Row]], Answer]
    ) -> Answer:
        # The heirs are needed last, but their imports can overlap with the start of the engine.
        import engram.people.ranking.heirs  # noqa: F401
        from engram.people.leaving.loss import find_leavers

        ctx = self.query_context(as_of)
        found = find_leavers(ctx, spellings, by_part=not self.hides_names)
        return ask(ctx, found) if isinstance(found, list) else found.answer(ctx)

    def _interviews(self, ctx: "QueryContext", people: list[Row]) -> list["Interview"]:
        from engram.people.leaving.interview import Interview
        from engram.people.leaving.loss import measure_loss

        lost, views = measure_loss(ctx, people), self._code_views(ctx)
        return [Interview(ctx, person, lost, views) for person in people]

    def _code_views(self, ctx: "QueryContext") -> list["CodeView"]:
        from engram.app.code_subjects import CodeSubjects

        return list(CodeSubjects(self, ctx).views.values())

    def _answers_project(self) -> int:
        project = self.current_project()
        self.graphs.check_writable(project)
        return project.id

    def _take_answers(self, texts: dict[str, str], holds: str = "") -> Answer:
        from engram.people.leaving import answering

        project_id, ctx = self._answers_project(), self.query_context()
        taken = answering.take_answers(self.store, project_id, ctx, self._code_views(ctx), texts, holds)
        return answering.report(self.query_context(), taken)


def _as_one(replies: list[Answer]) -> Answer:
    rows = [row for reply in replies for row in reply.rows]
    totals = replies[-1].totals | {"points": sum(reply.totals["points"] for reply in replies)}
    accepted = sum(row["accepted"] for row in rows)
    summary = f"{accepted:,} of {len(rows):,} answers are accepted; the loss meter is at {totals['meter']:.2f}%."
    notes = list(dict.fromkeys(note for reply in replies for note in reply.notes))
    return Answer(summary=summary, as_of=replies[-1].as_of, rows=rows, totals=totals, notes=notes)
