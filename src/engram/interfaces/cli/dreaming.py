"""`dream --every`, and dream's report as a table of phases."""

import argparse
import json
import signal
import sys
import time
from dataclasses import replace

from engram.api import Engram
from engram.core.answer import Answer, Row
from engram.core.errors import BadInput, EngramError
from engram.core.text import printable
from engram.interfaces.cli.commands import Command, Parser
from engram.interfaces.cli.output import show
from engram.interfaces.cli.watching import run_once

_REPORT_COLUMNS = ("id", "at", "status", "project", "seconds", "memories", "tokens", "errors")


def extend(commands: dict[str, Command]) -> None:
    dream, dreams = commands["dream"], commands["dreams"]

    def add_arguments(parser: Parser) -> None:
        dream.add_arguments(parser)
        parser.add_argument("--every", metavar="TIME", help="Dream again after each pause of 30m, 6h or 1d, say.")

    def run(engram: Engram, given: argparse.Namespace) -> int:
        if given.every is not None:
            return _keep_dreaming(dream, engram, given)
        answer = run_once(dream, engram, given)
        _report(answer, given)
        if failed := answer.totals["status"] == "failed":
            _complain([error for row in answer.rows for error in row["errors"]][-1])
        return int(failed)

    def run_reports(engram: Engram, given: argparse.Namespace) -> int:
        _report(run_once(dreams, engram, given), given)
        return 0

    commands["dream"] = replace(dream, add_arguments=add_arguments, run=run)
    commands["dreams"] = replace(dreams, run=run_reports)


def _keep_dreaming(dream: Command, engram: Engram, given: argparse.Namespace) -> int:
    """Only bad input to the first run ends it."""
    from engram.memory.dream.schedule import parse_interval

    pause, is_first = parse_interval(given.every), True
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        while True:
            try:
                answer = run_once(dream, engram, given)
            except EngramError as error:
                if is_first and isinstance(error, BadInput):
                    raise
                _complain(f"{error} (trying again in {given.every})")
            else:
                if given.json:
                    print(json.dumps(answer.to_dict()))
                else:
                    _report(answer, given)
                    print(f"\n{time.strftime('%H:%M:%S')} Dreaming again in {given.every}; Ctrl-C stops it.\n")
                sys.stdout.flush()
            is_first = False
            engram.close()
            time.sleep(pause)
    except KeyboardInterrupt:
        return 0


def _report(answer: Answer, given: argparse.Namespace) -> None:
    of_phases = any("phase" in row for row in answer.rows)
    drawn = replace(answer, rows=list(map(_in_words, answer.rows))) if of_phases and not given.json else answer
    show(drawn, () if of_phases else _REPORT_COLUMNS, as_json=given.json, explain=given.explain)


def _in_words(row: Row) -> Row:
    """Each phase counts other things, which as columns would be mostly empty."""
    counts = {key: value for key, value in row.items() if key not in ("phase", "seconds", "errors") and value}
    counted = ", ".join(f"{key.replace('_', ' ')} {value:,}" for key, value in counts.items())
    return {"phase": row["phase"], "seconds": row["seconds"], "counts": counted or "nothing", "errors": row["errors"]}


def _complain(message: str) -> None:
    print("engram:", printable(message), file=sys.stderr, flush=True)
