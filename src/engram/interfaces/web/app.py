"""Creates the ASGI application: routes, error handlers and security middleware."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from engram.api import Engram
from engram.interfaces.web.api import add_api
from engram.interfaces.web.pages import add_pages
from engram.interfaces.web.rendering import render
from engram.interfaces.web.security import Policy, SecurityMiddleware, error_reply, json_reply
from engram.interfaces.web.service import Service


def create_app(engram: Engram, policy: Policy) -> ASGIApp:
    service = Service(engram, policy)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        warming = asyncio.create_task(run_in_threadpool(service.warm_up))
        yield
        await warming
        service.close()

    # FastAPI's own documentation pages load from another host.
    app = FastAPI(docs_url=None, redoc_url=None, lifespan=lifespan, redirect_slashes=False)
    app.add_exception_handler(HTTPException, _handle_error)
    app.add_exception_handler(Exception, _handle_error)
    add_api(app, service)
    add_pages(app, service)
    app.add_route("/healthz", _health)
    return SecurityMiddleware(app, policy)


async def _health(_: Request) -> Response:
    return json_reply({"status": "ok"})


async def _handle_error(request: Request, error: Exception) -> Response:
    """JSON, except for a browser that wants a page."""
    if not isinstance(error, HTTPException):
        message = f"unexpected {type(error).__name__}: the server's log has the traceback; please report it"
        error = HTTPException(500, message)
    if "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/api/"):
        reply = render("error", None, {"code": error.status_code, "message": error.detail}, error.status_code)
    else:
        reply = error_reply(error.status_code, error.detail)
    reply.headers.update(error.headers or {})
    return reply
