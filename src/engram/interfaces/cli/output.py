"""Prints an answer, as JSON or drawn."""

import json

from engram.core.answer import Answer


def prepare(*, as_json: bool) -> None:
    """Load what `show` needs, at a moment when the process would only wait."""
    if not as_json:
        import engram.interfaces.cli.render  # noqa: F401


def show(answer: Answer, columns: tuple[str, ...], *, as_json: bool, explain: bool) -> None:
    if as_json:
        # ASCII only, so that no control character of a repository's reaches a terminal.
        print(json.dumps(answer.to_dict(), indent=2))
    else:
        from engram.interfaces.cli.render import render

        render(answer, columns, explain=explain)
