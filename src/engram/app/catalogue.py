"""A tool is one typed method with a docstring. Every interface is generated from what is declared here."""

import functools
import inspect
import os
import re
import sqlite3
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any, Concatenate, Literal

from engram.app.narrowing import Narrowing, answer_from_part
from engram.app.session import Session
from engram.app.team_server import TeamServer
from engram.core.answer import Answer
from engram.core.errors import BadInput, EngramError
from engram.core.text import listing, shorten

# What a call can do to the store: nothing, add or amend, or remove for good.
type Effect = Literal["read", "write", "destroy"]

REQUIRED = inspect.Parameter.empty

# The arguments that may be a path relative to the working folder, which only this machine can resolve.
_PATH_ARGUMENTS = ("path", "paths", "subject")
_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}
_SHARED_HELP = {
    "as_of": "Answer as things stood on this date, such as 2024-09-01.",
    "limit": "The most rows to return.",
}


@dataclass(frozen=True)
class Parameter:
    name: str
    # str, int, float or bool: of the value, or of each item of a list.
    type: type
    is_list: bool
    choices: tuple[Any, ...]
    default: Any
    # Positional parameters are a command's arguments; keyword-only ones are its options.
    positional: bool
    help: str

    @property
    def schema(self) -> dict[str, Any]:
        """The shortest JSON Schema of its type, for a model that pays for every token."""
        item: dict[str, Any] = {"type": _JSON_TYPES[self.type]} | ({"enum": list(self.choices)} if self.choices else {})
        return {"type": "array", "items": item} if self.is_list else item

    def check(self, value: Any) -> Any:
        """Validate a value and convert it to the declared type. A single item is accepted for a list."""
        if value is None and self.default is None:
            return None
        if not self.is_list:
            return self._check_item(value)
        items = [self._check_item(item) for item in (value if isinstance(value, list | tuple) else [value])]
        if not items and self.default is REQUIRED:
            raise BadInput(f"{self.name} needs at least one value")
        return items

    def _check_item(self, value: Any) -> Any:
        if self.type is str and isinstance(value, os.PathLike | date):
            value = value.isoformat() if isinstance(value, date) else os.fspath(value)
        if self.type is float and type(value) is int:
            value = float(value)
        if not isinstance(value, self.type) or isinstance(value, bool) != (self.type is bool):
            expected = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}[self.type]
            raise BadInput(f"{self.name} must be {expected}, not {value!r}")
        if self.choices and value not in self.choices:
            raise BadInput(f"{self.name} must be one of {', '.join(map(str, self.choices))}, not {value!r}")
        if isinstance(value, str):
            if self.positional and not value.strip():
                raise BadInput(f"{self.name} is empty: give a value")
            if "\0" in value:
                raise BadInput(f"{self.name} holds a NUL character: remove it")
        elif type(value) is int and not (1 if self.name == "limit" else -(2**53)) <= value <= 2**53:
            raise BadInput(f"{self.name} must be {'1 or more' if self.name == 'limit' and value < 1 else 'smaller'}")
        return value


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Answer]
    command: str
    effect: Effect
    # The row keys that a table shows; all of them when empty.
    columns: tuple[str, ...]
    # Whether it reads or reveals what is private to the store's owner, such as conversations.
    private: bool
    # Whether its arguments name files or addresses to open, which only the local user may do.
    local: bool
    # Whether it queries the project's graph, so that an interface can start the engine early.
    graph: bool
    # Whether it is a command and an MCP tool. Unlisted tools are called by other tools, also on a team server.
    listed: bool
    narrowing: Narrowing | None
    # Whether the owner's private rows are added to its answer.
    joins_private: bool

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def is_shared(self) -> bool:
        """Whether it runs on the team's server, if one is configured."""
        return (self.graph or self.name == "projects") and not self.private and not self.local

    @property
    def description(self) -> str:
        return (inspect.getdoc(self.function) or "").partition("\nArgs:\n")[0].strip()

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function, eval_str=True)

    @functools.cached_property
    def parameters(self) -> dict[str, Parameter]:
        section = (inspect.getdoc(self.function) or "").partition("\nArgs:\n")[2]
        described = re.findall(r"(?m)^ {4}(\w+): (.*(?:\n {8}.*)*)", section)
        helps = _SHARED_HELP | {name: " ".join(text.split()) for name, text in described}
        declared = list(self.signature.parameters.values())[1:]
        return {each.name: _parameter(each, helps.get(each.name, "")) for each in declared}

    def call(self, session: Session, arguments: dict[str, Any]) -> Answer:
        """Call it with keyword arguments from outside."""
        self.check(arguments)
        answer: Answer = getattr(session, self.name)(**arguments)
        return answer

    def check(self, arguments: dict[str, Any]) -> None:
        """Rejects unknown and missing ones."""
        if unknown := [name for name in arguments if name not in self.parameters]:
            known = listing(list(self.parameters)) or "none"
            raise BadInput(f"{self.command} has no argument '{shorten(unknown[0], 40)}': it takes {known}")
        for name, parameter in self.parameters.items():
            if parameter.default is REQUIRED and name not in arguments:
                raise BadInput(f"{self.command} needs the argument {name}")


def tool[S: Session, **P](
    *,
    command: str = "",
    effect: Effect = "read",
    columns: tuple[str, ...] = (),
    private: bool = False,
    local: bool = False,
    graph: bool = True,
    listed: bool = True,
    narrowing: Narrowing | None = None,
    private_join: Callable[[Session, Answer, dict[str, Any]], None] | None = None,
) -> Callable[[Callable[Concatenate[S, P], Answer]], Callable[Concatenate[S, P], Answer]]:
    """Declare a method as a tool. Its command is its name with hyphens, unless given ("people merge").

    `private_join` adds the owner's private rows to the answer, given the arguments. It always runs on their machine.
    With `narrowing`, a part of a large project's graph may do. Such a tool reads no derivation that is not shared.
    """

    def declare(function: Callable[Concatenate[S, P], Answer]) -> Callable[Concatenate[S, P], Answer]:
        words = command or function.__name__.replace("_", "-")
        declared = Tool(function, words, effect, columns, private, local, graph, listed, narrowing, bool(private_join))

        @functools.wraps(function)
        def checked(session: S, /, *args: P.args, **kwargs: P.kwargs) -> Answer:
            if (private and not session.include_private) or (local and not session.local_files):
                raise BadInput(f"{declared.command} is for the store's owner: run it on your own machine")
            given = list(declared.signature.bind(session, *args, **kwargs).arguments.items())[1:]
            arguments = {name: declared.parameters[name].check(value) for name, value in given}
            try:
                if declared.is_shared and session.team_server:
                    answer = _forward(session.team_server, session, declared, arguments)
                else:
                    answer = _run(session, declared, arguments)
                if private_join:
                    private_join(session, answer, arguments)
                return answer
            except sqlite3.Error as error:
                raise session.store.explain(error) from error
            except OSError as error:
                raise EngramError(f"cannot use {error.filename or 'a file'}: {error.strerror or error}") from error

        checked.tool = declared  # type: ignore[attr-defined]
        return checked

    return declare


def tools_of(session_type: type[Session]) -> dict[str, Tool]:
    """Every tool of a class by name, in the order of its bases and of their methods."""
    members = (member for base in session_type.__mro__ for member in vars(base).values())
    return {found.name: found for member in members if isinstance(found := getattr(member, "tool", None), Tool)}


def call_tool(session: Session, name: str, /, **arguments: Any) -> Answer:
    """Call a tool by name, from code that cannot import the tool classes."""
    return tools_of(type(session))[name].call(session, arguments)


def columns_of(session_type: type[Session], tool: Tool, answer: Answer) -> tuple[str, ...]:
    """The columns to show. For `ask`, they are those of the tool that it called."""
    return (tools_of(session_type).get(answer.totals.get("tool") or "", tool) if tool.name == "ask" else tool).columns


def _parameter(declared: inspect.Parameter, help_text: str) -> Parameter:
    annotation = declared.annotation
    if typing.get_origin(annotation) in (types.UnionType, typing.Union):
        annotation = typing.get_args(annotation)[0]
    is_list = typing.get_origin(annotation) is list
    if is_list:
        annotation = typing.get_args(annotation)[0]
    choices = typing.get_args(annotation) if typing.get_origin(annotation) is Literal else ()
    positional = declared.kind is not inspect.Parameter.KEYWORD_ONLY
    kind = type(choices[0]) if choices else annotation
    return Parameter(declared.name, kind, is_list, choices, declared.default, positional, help_text)


def _run(session: Session, tool: Tool, arguments: dict[str, Any]) -> Answer:
    call = functools.partial(tool.function, session, **arguments)
    if tool.narrowing and arguments.get("as_of") is None:
        subject = arguments[tool.narrowing.subject]
        if answer := answer_from_part(session, call, subject, tool.narrowing):
            return answer
    return session.graphs.consistently(call, read_only=tool.effect == "read")


def _forward(server: TeamServer, session: Session, tool: Tool, arguments: dict[str, Any]) -> Answer:
    """Run a tool on the team's server."""
    project = _project_on(server, session) if tool.graph else None
    if session.local_files and tool.listed:
        arguments = _resolve_locally(session, tool, dict(arguments))
    given = {key: value for key, value in (arguments | {"project": project}).items() if value is not None}
    return server.post(tool.name, given)


def _project_on(server: TeamServer, session: Session) -> str | None:
    """The server's name for the project, which may differ from its name in a teammate's own store."""
    own = session.project_here() if session.project_name else None
    if session.project_name and not (own and own.name == session.project_name):
        return session.project_name
    project = server.project_of(session.checkout_here)
    return project["project"] if project else session.project_name


def _resolve_locally(session: Session, tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """Resolve relative paths, issue files and `--diff` here, since the server lacks this folder and its commits."""
    for name in _PATH_ARGUMENTS:
        if isinstance(given := arguments.get(name), list):
            arguments[name] = [session.project_path(each) for each in given]
        elif given:
            arguments[name] = session.project_path(given)
    if tool.name == "route":
        from engram.app.arguments import text_of_issue

        arguments["text"] = text_of_issue(arguments["text"])
    if commits := arguments.pop("diff", None):
        from engram.app.arguments import read_change

        diff = read_change(session, None, commits, may_be_empty=bool(arguments.get("paths")))
        arguments["paths"] = [*(arguments.get("paths") or ()), *diff.paths]
        if not arguments.get("author") and diff.authors:
            arguments["author"] = diff.authors[0].name
    return arguments
