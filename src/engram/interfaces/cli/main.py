"""The `engram` command: parse, run, print, and exit with 0, 1 (a failure) or 2 (bad input)."""

import argparse
import atexit
import gc
import io
import os
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from engram.api import Engram
from engram.app.catalogue import columns_of
from engram.app.narrowing import is_large
from engram.core.answer import Answer
from engram.core.errors import EngramError
from engram.core.version import __version__
from engram.interfaces.cli import documents, interview, repeating, servers
from engram.interfaces.cli.commands import Command, choose, general_help, tool_commands
from engram.interfaces.cli.output import ProgressLine, exit_status, print_error, show
from engram.sources.git.checkout import find_checkout

_INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
# The tools whose commands do more than print a table, with the `Command` fields that they set.
_OVERRIDES: dict[str, dict[str, Any]] = {
    "build": {"run": repeating.build, "add_arguments": repeating.build_arguments},
    "dream": {"run": repeating.dream, "add_arguments": repeating.dream_arguments},
    "dreams": {"run": repeating.dreams},
    "check": {"run": documents.check},
    "drift": {"run": documents.drift},
    "interview": {"run": interview.interview, "add_arguments": interview.interview_arguments},
    "setup": {"run": servers.setup},
    **{words: {"run": documents.budgeted_text} for words in ("recall", "show", "brief")},
    "interview export": {"run": documents.markdown, "add_arguments": documents.markdown_arguments},
    **{
        words: {"run": documents.markdown, "add_arguments": documents.report_arguments}
        for words in ("handover", "risk report")
    },
}


def main(arguments: Sequence[str] | None = None) -> int:
    # Skip the garbage collection at exit, which would add 10% to a short command.
    atexit.register(gc.freeze)
    # Rows are many small objects without cycles, which Python would by default scan again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        status = _dispatch(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
        return status
    except EngramError as error:
        print_error(str(error))
        return error.exit_status
    except KeyboardInterrupt:
        print_error("interrupted; nothing half-done was stored")
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader (`head`, say) closed the pipe. Redirect, or Python's final flush would raise again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except Exception as error:
        if os.environ.get("ENGRAM_DEBUG"):
            raise
        print_error(f"unexpected {type(error).__name__}: {error}; set ENGRAM_DEBUG=1 for the traceback, and report it")
        return 1


def all_commands() -> dict[str, Command]:
    commands = {words: replace(command, **_OVERRIDES.get(words, {})) for words, command in tool_commands().items()}
    return commands | {command.words: command for command in servers.COMMANDS}


def _dispatch(words: list[str]) -> int:
    commands = all_commands()
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    if not words or words[0] in ("-h", "--help"):
        print(general_help(commands))
        return 0
    if words[0] == "--version":
        print(f"engram {__version__}")
        return 0
    if words[1:] in (["-h"], ["--help"]) and any(name.startswith(f"{words[0]} ") for name in commands):
        own_help = commands[words[0]].parser().format_help() + "\n" if words[0] in commands else ""
        print(own_help + general_help(commands, f"{words[0]} "))
        return 0
    command, rest = choose(commands, words)
    parser = command.parser()
    given = parser.parse_args(rest) if "--" in rest else parser.parse_intermixed_args(rest)
    with Engram(given.db, given.project, progress=ProgressLine(sys.stderr)) as engram:
        try:
            if command.tool and (command.tool.graph or command.words == "ask"):
                _start_engine_early(engram, given, narrows=bool(command.tool.narrowing))
            elif command.words == "build" and engram.store.exists():
                _start_engine_early(engram, given, given.sources[0] if given.sources else ".")
            result = (command.run or Command.call)(command, engram, given)
        except sqlite3.Error as error:
            raise engram.store.explain(error) from error
    if not isinstance(result, Answer):
        return result
    show(result, given, columns_of(Engram, command.tool, result) if command.tool else ())
    return exit_status(command.words, result)


def _start_engine_early(engram: Engram, given: argparse.Namespace, folder: str = "", *, narrows: bool = False) -> None:
    """Let the engine load its snapshot while Python imports the rest. Errors surface again when the tool runs."""
    with suppress(EngramError, sqlite3.Error, OSError):
        if folder and not engram.project_name:
            checkout = find_checkout(Path(folder)) if Path(folder).is_dir() else None
            project = engram.project_of(checkout) if checkout else None
        else:
            project = engram.current_project()
        if project and not engram.team_server and not (narrows and is_large(engram.store, project.id)):
            engram.graphs.of(project).start()
    if not given.json:
        from engram.interfaces.cli import render  # noqa: F401
