"""The server of the official SDK, with Engram's tools in it."""

import functools
import logging
from typing import Any

import anyio.to_thread
from mcp import types
from mcp.server.lowlevel import Server

from engram.api import Engram
from engram.core.errors import EngramError
from engram.core.text import printable, shorten
from engram.core.version import __version__
from engram.interfaces.mcp.calls import call
from engram.interfaces.mcp.greeting import INSTRUCTIONS, NAME
from engram.interfaces.mcp.offers import Offer

_LONGEST_ERROR = 600


def make_server(engram: Engram, offered: dict[str, Offer]) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool.model_validate(each.declaration()) for each in offered.values()])

    async def call_tool(_: object, request: types.CallToolRequestParams) -> types.CallToolResult:
        work = functools.partial(call, engram, offered, request.name, request.arguments or {})
        try:
            return _result(await anyio.to_thread.run_sync(work, abandon_on_cancel=True), failed=False)
        except EngramError as error:
            problem = str(error)
        except Exception as error:
            logging.getLogger(__name__).exception("%s failed", request.name)
            problem = f"unexpected {type(error).__name__}: {error}; go on without this tool"
        return _result(shorten(printable(problem), _LONGEST_ERROR), failed=True)

    return Server(
        NAME, version=__version__, instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )


def _result(text: str, *, failed: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=failed)
