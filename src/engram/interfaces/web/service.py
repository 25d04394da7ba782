"""Calls tools for the server's callers, within its policy."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from starlette.exceptions import HTTPException

from engram.api import Engram
from engram.core.answer import Answer
from engram.core.errors import BadInput, EngramError
from engram.interfaces.web.policy import Policy
from engram.tools.catalogue import Tool, tools_of

TOOLS = tools_of(Engram)

# Each what-if holds a copy of the graph in the engine's memory while it runs.
MOST_FORKS = 2
_FORK_WAIT_SECONDS = 10


class Service:
    def __init__(self, engram: Engram, policy: Policy) -> None:
        if policy.read_only and engram.graphs.server:
            # No file can exist at this path, so the server's graphs are all there is.
            engram = Engram(f"{os.devnull}/engram.db", engram.project_name)
        self.policy = policy
        self.engram = engram.for_project(None)
        self.engram.include_private = policy.serves_owner
        self.engram.local_files = False
        self.engram.asks_team_server = False
        self._forks = threading.BoundedSemaphore(MOST_FORKS)

    def offers(self, name: str) -> bool:
        return name in TOOLS and not self.policy.refusal(TOOLS[name])

    def call(self, tool: Tool, project: str | None, arguments: dict[str, Any]) -> Answer:
        """Raises `HTTPException` with the line that the caller should see."""
        if refusal := self.policy.refusal(tool):
            raise HTTPException(403, refusal)
        with self.explaining(), self._fork_slot(tool):
            return tool.call(self.engram.for_project(project), arguments)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            try:
                yield
            except sqlite3.Error as error:
                raise self.engram.store.explain(error) from error
        except EngramError as error:
            message = str(error)
            if not self.policy.serves_owner:
                message = message.replace(f"the store {self.engram.store.path}", "the store")
                message = message.replace(str(self.engram.store.path), "the store")
            raise HTTPException(400 if isinstance(error, BadInput) else 503, message) from error

    @contextmanager
    def _fork_slot(self, tool: Tool) -> Iterator[None]:
        if not tool.command.startswith("what-if"):
            yield
            return
        if not self._forks.acquire(timeout=_FORK_WAIT_SECONDS):
            raise HTTPException(429, "too many what-if questions are running: ask again in a moment")
        try:
            yield
        finally:
            self._forks.release()
