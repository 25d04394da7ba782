"""Puts the application together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp

from engram.api import Engram
from engram.interfaces.web.guards import Guards, error_reply, json_reply
from engram.interfaces.web.json_api import add_api
from engram.interfaces.web.policy import Policy
from engram.interfaces.web.service import Service


def create_app(engram: Engram, policy: Policy) -> ASGIApp:
    service = Service(engram, policy)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        service.engram.close()

    # FastAPI's own documentation pages load from another host.
    app = FastAPI(docs_url=None, redoc_url=None, lifespan=lifespan, redirect_slashes=False)
    app.add_exception_handler(HTTPException, _refused)
    app.add_exception_handler(Exception, _failed)
    add_api(app, service)
    app.add_route("/healthz", _alive)
    return Guards(app, policy)


async def _alive(_: Request) -> Response:
    return json_reply({"status": "ok"})


async def _refused(_: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    reply = error_reply(error.status_code, error.detail)
    reply.headers.update(error.headers or {})
    return reply


async def _failed(_: Request, error: Exception) -> Response:
    return error_reply(500, f"unexpected {type(error).__name__}: the server's log has the traceback; please report it")
