"""Answers `who` for a subject that may be some lines or a symbol."""

from pathlib import PurePosixPath

from engram.app.session import Session
from engram.core.answer import Answer
from engram.history.paths import Scope, find_scope
from engram.history.subjects import BareName, LineRange, SymbolInFile, Unresolved, classify, split_name
from engram.people.expertise.who import who
from engram.store.graph.context import QueryContext


def who_knows_code(session: Session, ctx: QueryContext, text: str, limit: int) -> Answer | None:
    """None where the text is to be read as a path. A file or folder of that very name comes before a symbol."""
    subject, scope = classify(text), find_scope(ctx.switch_to(quiet=True), session.project_path(text))
    if isinstance(scope, Scope):
        path, named = PurePosixPath(scope.path.lower()), split_name(subject)
        if not named or not scope.path or named[1].lower() in (path.name, path.stem):
            return None

    from engram.app.code_subjects import NEEDS_THE_STORE, CodeSubjects, UnreadLines
    from engram.code.selection import Selection, unread
    from engram.people.expertise.lines import who_knows_lines

    code = CodeSubjects(session, ctx)
    found = code.find(text)
    if isinstance(found, Selection):
        # A fragment of today's path is likelier to be meant than a symbol that is gone.
        return None if found.ended_in and isinstance(scope, Scope) else who_knows_lines(ctx, found, limit)
    if isinstance(found, UnreadLines):
        ctx.note(f"{unread(found.view, found.file.name).reason} This is about the whole file.")
        return who(ctx, found.file, limit)
    if found is NEEDS_THE_STORE and isinstance(subject, LineRange | SymbolInFile):
        ctx.note(f"{NEEDS_THE_STORE.reason} This is about the whole file.")
        file = find_scope(ctx, session.project_path(subject.path))
        return who(ctx, file, limit) if isinstance(file, Scope) else None
    if isinstance(scope, Scope):
        return None
    if found is None and isinstance(subject, BareName) and not scope.near_matches:
        found = unknown if (unknown := code.unknown_name(subject.name)).near_matches else None
    return found.answer(ctx) if isinstance(found, Unresolved) else None
