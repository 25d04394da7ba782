"""`recall` and `show` print plain text, because their budget covers every character of it."""

import argparse
import sys
from dataclasses import replace

from engram.api import Engram
from engram.core.answer import Answer
from engram.interfaces.cli.commands import Command


def extend(commands: dict[str, Command]) -> None:
    for name in ("recall", "show"):
        commands[name] = _printed_plainly(commands[name])


def _printed_plainly(command: Command) -> Command:
    def run(engram: Engram, given: argparse.Namespace) -> Answer | int:
        from engram.memory.budget import as_text

        answer = command.run(engram, given)
        if given.json or not isinstance(answer, Answer):
            return answer
        sys.stdout.write(as_text(answer))
        return 0

    return replace(command, run=run)
