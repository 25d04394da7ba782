"""`drift` as a step in a script: its patch goes to standard output alone, and a failed check exits with 1."""

import argparse
import sys
from dataclasses import replace

from engram.api import Engram
from engram.core.answer import Answer
from engram.core.text import printable
from engram.interfaces.cli.commands import Command
from engram.interfaces.cli.output import show


def extend(commands: dict[str, Command]) -> None:
    command = commands["drift"]

    def run(engram: Engram, given: argparse.Namespace) -> Answer | int:
        answer = command.run(engram, given)
        if not isinstance(answer, Answer):
            return answer
        if given.suggest and not given.json:
            _print_patch(answer)
        else:
            show(answer, command.tool.columns if command.tool else (), as_json=given.json, explain=given.explain)
        return int(answer.totals.get("passed") is False)

    commands["drift"] = replace(command, run=run)


def _print_patch(answer: Answer) -> None:
    patch = answer.totals.get("patch", "")
    # Exact bytes for `git apply`, but nothing that could steer a terminal.
    sys.stdout.buffer.write((printable(patch) if sys.stdout.isatty() else patch).encode())
    sys.stdout.flush()
    edits = ["{file}: {action} {role} {person} ({reason})".format_map(row) for row in answer.rows]
    print(printable("\n  ".join([answer.summary, *edits, *answer.notes])), file=sys.stderr)
