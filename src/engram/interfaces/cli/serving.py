"""`serve`."""

import argparse
import json
import signal
from contextlib import suppress

from engram.api import Engram
from engram.core import settings
from engram.core.progress import silent
from engram.interfaces.cli.commands import Command, Parser

_DEFAULT_PORT = 8765
_DESCRIPTION = """Open the web app and the JSON API.

It listens on this machine alone. Any other address needs a token (ENGRAM_TOKEN) or --read-only."""


def extend(commands: dict[str, Command]) -> None:
    commands["serve"] = Command("serve", "Look around", _DESCRIPTION, _add_arguments, _serve)


def _add_arguments(parser: Parser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="The address to listen on (default: 127.0.0.1).")
    parser.add_argument(
        "--port",
        type=int,
        default=_DEFAULT_PORT,
        metavar="N",
        help=f"0 takes any that is free (default: {_DEFAULT_PORT}).",
    )
    parser.add_argument("--read-only", action="store_true", help="Offer no write, no build and nothing private.")
    parser.add_argument("--anonymous", action="store_true", help="Show and accept only aliases, and no source links.")


def _serve(engram: Engram, given: argparse.Namespace) -> int:
    from engram.interfaces.web.app import create_app
    from engram.interfaces.web.policy import Policy, is_loopback
    from engram.interfaces.web.server import address_of, listen, server_for

    read_only = given.read_only or settings.flag("read_only")
    policy = Policy.configured(loopback=is_loopback(given.host), read_only=read_only, anonymous=given.anonymous)
    engram.progress = silent
    server = server_for(create_app(engram, policy))
    # The server shuts down on either signal, and then raises it again.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with listen(given.host, given.port) as listener, suppress(KeyboardInterrupt):
        url = address_of(listener)
        print(json.dumps({"url": url}) if given.json else f"Engram is at {url}/app (Ctrl-C stops it).", flush=True)
        server.run([listener])
    return 0
