"""Resolves a typed subject to code: some lines, a symbol or a change."""

import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

from engram.app.graphs import NOT_STORED
from engram.app.session import Session
from engram.code.commits import numbered_commit
from engram.code.selection import (
    Definition,
    Selection,
    find_definitions,
    find_removed,
    is_uncommitted_symbol,
    select_lines,
    select_symbol,
    similar_names,
)
from engram.code.view import CodeView
from engram.core.errors import BadInput
from engram.core.text import count, shorten, some_of
from engram.history.changes.kinds import CODE, kind_of
from engram.history.paths import Scope, find_scope, show
from engram.history.subjects import (
    BareName,
    ChangeReference,
    FilePath,
    LineRange,
    SymbolInFile,
    Unresolved,
    classify,
    split_name,
)
from engram.store.graph.context import QueryContext
from engram.store.projects import repositories, repositories_like

NEEDS_THE_STORE = Unresolved(
    "Lines and symbols need the project's store, and this copy has only its graph: ask where it was built."
)
_NAME = re.compile(r"[\w$@]+(?:(?:\.|::|#|->)[\w$~]+)*[?!]?(?:\(\))?")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+")
_COMMIT = """
SELECT sha FROM commits WHERE repository_id = ? AND sha >= ? AND sha < ? || 'g' LIMIT 2"""


class UnreadLines(NamedTuple):
    """Lines of a repository whose code no build has read yet."""

    view: CodeView
    file: Scope
    lines: LineRange


class FoundCommit(NamedTuple):
    view: CodeView
    sha: str


class CodeSubjects:
    def __init__(self, session: Session, ctx: QueryContext) -> None:
        self._session, self._ctx = session, ctx
        project, store = session.asked_project(), session.store
        stored = [] if project.id == NOT_STORED else repositories(store, project.id)
        here = session.checkout_here if session.local_files and stored else None
        standing_in = repositories_like(store, here, project.id)[:1] if here else []
        as_of = None if ctx.is_now else ctx.as_of
        self._here = standing_in[0].name if standing_in else ""
        # By the repository's name.
        self.views = {each.name: CodeView(store, each, as_of, here if each in standing_in else None) for each in stored}

    def find(self, text: str) -> Selection | UnreadLines | FoundCommit | Unresolved | None:
        """None for a subject of another kind, such as a path or words."""
        found = self._find(text)
        if isinstance(found, Selection | UnreadLines | FoundCommit):
            self._ctx.graph.require(found.view.repository.name)
        return found

    def _find(self, text: str) -> Selection | UnreadLines | FoundCommit | Unresolved | None:
        match subject := classify(text):
            case LineRange() | SymbolInFile():
                found = self._in_file(subject)
            case BareName(name) if re.fullmatch("[0-9]{1,6}", name):
                return self._commit(ChangeReference("", int(name)))
            case BareName() | FilePath() if (named := split_name(subject)) and self._may_be_a_symbol(*named):
                found = self._named(text.strip(), *named)
            case ChangeReference():
                return self._commit(subject)
            case FilePath() | BareName():
                self._refuse_bad_lines(text.strip())
                return None
            case _:
                return None
        for note in found.notes if isinstance(found, Selection) else ():
            self._ctx.note(note)
        return found

    def unknown_name(self, name: str) -> Unresolved:
        if not self.views:
            return NEEDS_THE_STORE
        if not all(view.commit for view in self.views.values()) and self._ctx.is_now:
            return Unresolved("The code has not been read yet: run `engram build`.")
        near = similar_names(list(self.views.values()), name)
        return Unresolved(f"No file, function or class is or was called '{shorten(name, 80)}'.", near)

    def _refuse_bad_lines(self, text: str) -> None:
        """For a real file that is followed by something other than its lines."""
        quiet = self._ctx.switch_to(quiet=True)
        for mark in list(re.finditer(":|#L", text))[:3]:
            path = text[: mark.start()]
            file = find_scope(quiet, self._session.project_path(path)) if path else None
            is_file = isinstance(file, Scope) and file.label == "File" and path.endswith(file.path.rpartition("/")[2])
            if is_file and not isinstance(find_scope(quiet, self._session.project_path(text)), Scope):
                raise BadInput(
                    f"'{shorten(text[mark.start() :], 40)}' names no lines of {path}:"
                    f" write {path}:12, {path}:12-20 or {path}::NAME"
                )

    def _in_file(self, subject: LineRange | SymbolInFile) -> Selection | UnreadLines | Unresolved | None:
        file = find_scope(self._ctx, self._session.project_path(subject.path))
        if isinstance(file, Unresolved):
            looks_like_a_path = " " not in subject.path and set(subject.path) & set("./")
            return (
                (self._removed_with_file(subject) or self._new_file(subject.path) or file)
                if looks_like_a_path
                else None
            )
        if file.label != "File":
            return None
        if not (view := self.views.get(file.repository)):
            return NEEDS_THE_STORE
        if isinstance(subject, SymbolInFile):
            return self._symbol_in(view, file, subject.name)
        if not 1 <= subject.first <= subject.last:
            raise BadInput(f"'{subject.suffix[1:]}' names no lines: count from 1, and give the lower number first")
        if not view.commit:
            return UnreadLines(view, file, subject)
        in_editor = self._session.local_files
        return select_lines(view, file.path, file.name, subject.first, subject.last, working_tree=in_editor)

    def _removed_with_file(self, subject: LineRange | SymbolInFile) -> Selection | None:
        if not isinstance(subject, SymbolInFile):
            return None
        path = self._session.project_path(subject.path).rpartition(":")[2]
        return next(filter(None, (find_removed(view, subject.name, path) for view in self.views.values())), None)

    def _new_file(self, text: str) -> Unresolved | None:
        path = self._session.project_path(text).rpartition(":")[2]
        for view in self.views.values() if self._session.local_files and self._ctx.is_now else ():
            if view.checkout and ".." not in path.split("/") and (view.checkout.folder / path.lstrip("/")).is_file():
                if view.checkout.read_blobs([f"{view.commit or view.repository.head}:{path}"])[0] is not None:
                    return None
                is_committed = view.checkout.read_blobs([f"{view.checkout.head}:{path}"])[0] is not None
                state = "newer than the last build: run `engram build`" if is_committed else "not committed yet"
                return Unresolved(f"{text} is {state}.")
        return None

    def _symbol_in(self, view: CodeView, file: Scope, name: str) -> Selection | Unresolved:
        if found := find_definitions([view], name, file.path):
            return self._likeliest(name, found)
        if self._session.local_files and is_uncommitted_symbol(view, file.path, name):
            return Unresolved(f"{file.name}::{name} is not committed, or not built, yet.")
        if not view.commit:
            return self.unknown_name(name)
        elsewhere = [self._shown(each) for each in find_definitions([view], name)[:3]]
        missing = Unresolved(f"{file.name} defines no '{shorten(name, 80)}'.", elsewhere or similar_names([view], name))
        return (not elsewhere and find_removed(view, name, file.path)) or missing

    def _views_of(self, repository: str) -> list[CodeView]:
        return [view for name, view in self.views.items() if repository.lower() in ("", name.lower())]

    def _may_be_a_symbol(self, repository: str, name: str) -> bool:
        return bool(_NAME.fullmatch(name) and (not repository or self._views_of(repository)))

    def _named(self, text: str, repository: str, name: str) -> Selection | Unresolved | None:
        """A path of that very name comes first. A plain word is a symbol only if a function or class is called so."""
        views, is_plain = self._views_of(repository), bool(_PLAIN_WORD.fullmatch(name))
        views.sort(key=lambda view: view.repository.name != self._here)
        found = sorted(find_definitions(views, name), key=lambda each: each.view.repository.name != self._here)
        if is_plain:
            found = [
                each
                for each in found
                if each.symbol.kind != "variable" and kind_of(each.path) == CODE and each.symbol.name.endswith(name)
            ]
        if not found and is_plain:
            return None
        scope = find_scope(self._ctx.switch_to(quiet=True), self._session.project_path(text))
        if isinstance(scope, Scope) and (scope.path == name or (scope.path.endswith(f"/{name}") and "." in name)):
            return None
        if found:
            return self._likeliest(name, found)
        return next(filter(None, (find_removed(view, name) for view in views)), None)

    def _likeliest(self, name: str, found: Sequence[Definition]) -> Selection | Unresolved:
        first = found[0]
        selection = select_symbol(first, show(self._ctx, first.view.repository.name, first.path))
        if len(names := list(dict.fromkeys(map(self._shown, found)))) > 1 and isinstance(selection, Selection):
            selection.matches = names
            selection.notes.append(
                f"'{name}' fits {count(len(names), 'symbol')}, likeliest first: {some_of(names, 6)}."
                " This is about the first."
            )
        return selection

    def _shown(self, definition: Definition) -> str:
        return f"{show(self._ctx, definition.view.repository.name, definition.path)}::{definition.symbol.name}"

    def _commit(self, wanted: ChangeReference) -> FoundCommit | Unresolved | None:
        """Each repository has its own numbers. A bare one means that of the repository that you stand in."""
        fitting = {}
        for view in self._views_of(wanted.repository):
            name = view.repository.name
            if wanted.sha:
                found = view.store.rows(_COMMIT, (view.repository.id, wanted.sha, wanted.sha))
            else:
                found = [(sha,) for sha in [numbered_commit(view, wanted.number or 0, self._ctx.as_of)] if sha]
            if len(found) == 1 and ((change := view.change_of(found[0][0])) is None or change.at <= self._ctx.as_of):
                fitting[name] = FoundCommit(view, found[0][0])
                if wanted.number and change and change.number != wanted.number:
                    self._ctx.note(f"{name}#{wanted.number} was merged in one batch with {name}#{change.number}.")
        names = [f"{name}#{wanted.number}" for name in fitting]
        if self._here and fitting and not (wanted.sha or wanted.repository or self._here in fitting):
            return Unresolved(f"{self._here} has no change with the number {wanted.number}.", names[:10])
        if wanted.sha or len(fitting) == 1 or (not fitting and not wanted.repository):
            return next(iter(fitting.values()), None)
        if not fitting:
            if wanted.repository.lower() in map(str.lower, self.views):
                return Unresolved(f"{wanted.repository} has no change with the number {wanted.number}.")
            if not self.views:
                return Unresolved("A repository's numbers need the project's store: ask where it was built.")
            near = [f"{name}#{wanted.number}" for name in get_close_matches(wanted.repository, self.views)]
            return Unresolved(f"No repository here is called {wanted.repository}.", near)
        if self._here in fitting:
            self._ctx.note(f"This is {self._here}#{wanted.number}, of the {len(names):,} with that number.")
            return fitting[self._here]
        return Unresolved(f"{len(names):,} repositories have a change with the number {wanted.number}.", names[:10])
