"""`POST /api/<tool>`: a route for each tool of the catalogue."""

import json
from typing import Any

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from engram.interfaces.web.guards import json_reply, read_body
from engram.interfaces.web.openapi import describe, route_name
from engram.interfaces.web.service import TOOLS, Service

_BY_ROUTE = {route_name(tool): tool for tool in TOOLS.values()}


def add_api(app: FastAPI, service: Service) -> None:
    async def call(request: Request) -> Response:
        name = request.path_params["tool"]
        tool = _BY_ROUTE.get(name.replace("-", "_"))
        if tool is None:
            raise HTTPException(404, f"there is no tool '{name}': see /openapi.json")
        arguments = _arguments(await read_body(request))
        project = arguments.pop("project", None)
        if not isinstance(project, str | None):
            raise HTTPException(400, "project must be text")
        return json_reply(vars(await run_in_threadpool(service.call, tool, project, arguments)))

    # One route dispatches, because matching sixty in turn would cost more than some answers do.
    app.add_route("/api/{tool}", call, methods=["POST"])
    app.openapi = lambda: describe(service)  # type: ignore[method-assign]


def _arguments(body: bytes) -> dict[str, Any]:
    try:
        arguments = json.loads(body) if body.strip() else {}
        # Python's parser lets through what is not JSON or not Unicode: NaN, and half of a surrogate pair.
        json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError):
        raise HTTPException(400, "the body is not valid JSON: send the arguments as an object") from None
    if not isinstance(arguments, dict):
        raise HTTPException(400, 'the body must be a JSON object, such as {"path": "src"}')
    return arguments
