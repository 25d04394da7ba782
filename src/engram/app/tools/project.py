"""Tools that look around a project."""

from engram.app.catalogue import tool
from engram.app.narrowing import Narrowing
from engram.app.session import Session
from engram.core import clock, settings
from engram.core.answer import Answer, Row
from engram.core.text import count, listing
from engram.store.projects import repositories

_CHANGES = """
SELECT count(*), max(at) FROM changes
WHERE repository_id IN (SELECT id FROM repositories WHERE project_id = ?) AND at <= ?"""

_SHARED_CHANGES = """
MATCH (change:Change) WHERE change.at <= $as_of RETURN count(change) AS changes, max(change.at) AS latest"""

_WHO_COLUMNS = (
    "person", "name", "score", "lines", "authored", "reviewed", "last_seen", "merge_share", "owner", "departed",
    "inactive_since",
)  # fmt: skip


class ProjectTools(Session):
    """Look around"""

    @tool(graph=False)
    def ask(self, question: str, *, as_of: str | None = None, limit: int = 20) -> Answer:
        """Answer a question in plain words about people, code, owners, proposals or decisions.

        Args:
            question: Such as "who knows src/app.py" or "why did we drop Python 3.8".
        """
        from engram.app.ask.answering import answer_by_rules

        plain = answer_by_rules(self, question, as_of, limit)
        # Only the owner's questions may spend language model tokens.
        if not self.include_private or self.hides_names or not settings.words("llm"):
            return plain
        from engram.app.ask.llm import answer_by_model

        return answer_by_model(self, question, plain, as_of, limit)

    @tool(listed=False)
    def plan_question(self, question: str, *, as_of: str | None = None, limit: int = 20) -> Answer:
        """Answer a question from the graph's relations, or name in `totals` the tool call that answers it.

        Args:
            question: In plain words.
        """
        from engram.app.ask.planner import Planner

        return Planner(self, question, as_of, limit).plan()

    @tool(columns=_WHO_COLUMNS, narrowing=Narrowing("path"))
    def who(self, path: str, *, as_of: str | None = None, limit: int = 10) -> Answer:
        """Who knows a file, a folder, some lines or a function, and who merges its changes.

        Args:
            path: A file, a folder, a fragment that fits only one (linegen), FILE:LINE, FILE:A-B or a symbol.
        """
        from engram.history.limits import note_limits
        from engram.history.paths import Scope, find_scope
        from engram.history.subjects import LineRange, SymbolInFile, classify, split_name
        from engram.people.expertise.who import who

        ctx = self.query_context(as_of)
        note_limits(ctx)
        subject = classify(path)
        if isinstance(subject, LineRange | SymbolInFile) or split_name(subject):
            from engram.app.who_code import who_knows_code

            if answer := who_knows_code(self, ctx, path, limit):
                return answer
        scope = find_scope(ctx, self.project_path(path))
        return who(ctx, scope, limit) if isinstance(scope, Scope) else scope.answer(ctx)

    @tool(columns=("label", "name", "title"))
    def find(self, words: str, *, as_of: str | None = None, limit: int = 20) -> Answer:
        """Find people, files, folders, changes and more by name.

        Args:
            words: Words that must all occur in the name or title.
        """
        from engram.history.search import find

        return find(self.query_context(as_of), words, limit)

    @tool()
    def overview(self, *, as_of: str | None = None, limit: int = 10) -> Answer:
        """A project's size, its most important modules, and who knows them."""
        from engram.people.expertise.overview import overview

        return overview(self.query_context(as_of), limit)

    @tool(graph=False)
    def projects(self, *, as_of: str | None = None, limit: int = 100) -> Answer:
        """The projects in the store, and on the FalkorDB server if there is one."""
        until = clock.FOREVER if as_of is None else clock.parse_time(as_of)
        rows = []
        for project in self.visible_projects():
            changes, latest = self.store.rows(_CHANGES, (project.id, until))[0]
            if changes or as_of is None:
                names = [repository.name for repository in repositories(self.store, project.id)]
                rows.append(_project_row(project.name, names, changes, latest))
        stored = {row["project"].lower() for row in rows}
        for project in self.graphs.projects_on_server():
            ctx = None if project.name in stored else self.query_context(as_of, project)
            if ctx and (size := ctx.rows(_SHARED_CHANGES)[0])["changes"]:
                rows.append(_project_row(ctx.project, [each["name"] for each in ctx.repositories], **size))
        moment = None if as_of is None else clock.iso(until)
        if not rows:
            none_yet = "There is no project yet: run `engram build` in a repository."
            summary = "No project had a change by then." if as_of else none_yet
            return Answer(status="no_evidence", summary=summary, as_of=moment)
        summary = f"Engram has {count(len(rows), 'project')}: {listing([str(row['project']) for row in rows])}."
        return Answer(summary=summary, as_of=moment, rows=rows[:limit], totals={"projects": len(rows)})


def _project_row(project: str, repositories: list[str], changes: int, latest: int) -> Row:
    last_change = clock.iso(latest) if changes else None
    return {"project": project, "repositories": repositories, "changes": changes, "last_change": last_change}
