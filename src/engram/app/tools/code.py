"""Tools that follow code through time."""

from engram.app.catalogue import tool
from engram.app.narrowing import Narrowing
from engram.app.private_rows import join_to_history
from engram.app.session import Session
from engram.core.answer import Answer

_COLUMNS = ("at", "effect", "change", "person", "title", "detail")


class CodeTools(Session):
    """Code"""

    @tool(columns=_COLUMNS, narrowing=Narrowing("subject"), private_join=join_to_history)
    def history(self, subject: str, *, function: bool = False, as_of: str | None = None, limit: int = 100) -> Answer:
        """The whole story of a line or function, newest first: each commit, and what it did to that code.

        It follows the code through moves, renames and reformatting, back to the commit that introduced it.

        Args:
            subject: FILE:LINE, FILE:A-B, a symbol (make_response, Flask.make_response, FILE::NAME), a path or a change.
            function: Widen FILE:LINE to the function that holds it.
        """
        from engram.app.code_subjects import NEEDS_THE_STORE, CodeSubjects, FoundCommit, UnreadLines
        from engram.code import history
        from engram.code.commits import commit_info
        from engram.code.selection import Selection, unread, widen_to_function
        from engram.history.paths import Scope, find_scope
        from engram.history.subjects import BareName, ChangeReference, Unresolved, classify

        ctx = self.query_context(as_of)
        code = CodeSubjects(self, ctx)
        found = code.find(subject) if code.views else NEEDS_THE_STORE
        if function and isinstance(found, Selection) and not found.symbol:
            found = widen_to_function(found)
        match found:
            case Selection():
                answer = history.history_of_code(ctx, found, limit)
                answer.totals |= {"matches": found.matches} if found.matches else {}
                return answer
            case FoundCommit(view, sha):
                commit = commit_info(view, sha)
                shas = history.commits_of(commit.change) if commit.change and commit.change.sha == sha else [sha]
                return history.history_of_change(ctx, view, commit.name, shas, limit)
            case UnreadLines(view, file, _):
                return unread(view, file.name).answer(ctx)
            case Unresolved():
                return found.answer(ctx)
        scope = find_scope(ctx, self.project_path(subject))
        if isinstance(scope, Scope):
            return history.history_of_path(ctx, code.views[scope.repository], scope, limit)
        match classify(subject):
            case ChangeReference():
                return ctx.no_evidence(f"No change that had landed by then is called {subject.strip()}.")
            case BareName(name) if not scope.near_matches and scope.reason.startswith("No file"):
                return code.unknown_name(name).answer(ctx)
        return scope.answer(ctx)
