"""MCP over standard input and output, for as long as the client keeps them open."""

import io
import json
import os
from typing import IO, Any, cast

from engram.api import Engram
from engram.interfaces.mcp.greeting import early_reply
from engram.interfaces.mcp.offers import offers


class _Wire(io.TextIOBase):
    """The client's pipes as the SDK sees them. It reads the greeting again, and its own reply to that is dropped."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), encoding="utf-8", errors="replace", closefd=False)
        self._outgoing = os.fdopen(os.dup(1), "w", encoding="utf-8", newline="\n", closefd=False)
        # Whatever else reads or prints, in this process or a child, must miss the protocol.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._first = self._incoming.readline()
        self._answered: dict[str, Any] | None = None
        if reply := early_reply(self._first):
            self.write(json.dumps(reply) + "\n")
            self._answered = reply

    def readline(self, _: int = -1, /) -> str:  # type: ignore[override]
        line, self._first = self._first or self._incoming.readline(), ""
        return line

    def write(self, text: str, /) -> int:
        if self._answered and json.loads(text).get("id") == self._answered["id"]:
            self._answered = None
        else:
            self._outgoing.write(text)
            self._outgoing.flush()
        return len(text)


def serve_stdio(engram: Engram) -> None:
    offered = offers(local_files=True)
    wire = cast(IO[str], _Wire())

    import anyio
    from mcp.server.stdio import stdio_server

    from engram.interfaces.mcp.server import make_server

    async def serve() -> None:
        server = make_server(engram, offered)
        async with stdio_server(anyio.wrap_file(wire), anyio.wrap_file(wire)) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    anyio.run(serve)
