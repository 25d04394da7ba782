"""`build --watch`."""

from engram.interfaces.cli.commands import Command


def extend(commands: dict[str, Command]) -> None:
    """Add to the generated commands."""
