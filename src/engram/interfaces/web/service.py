"""Calls tools for the server's callers, within its policy."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from starlette.exceptions import HTTPException

from engram.api import Engram
from engram.app.catalogue import Tool, tools_of
from engram.app.graphs import NOT_STORED
from engram.core.answer import Answer
from engram.core.caching import ResultCache
from engram.core.errors import BadInput, EngramError
from engram.interfaces.web.aliases import AliasCache, Aliases
from engram.interfaces.web.answers import AnswerCache
from engram.interfaces.web.masking import mask, unmask, without_lookups
from engram.interfaces.web.security import Policy
from engram.store.projects import repositories

TOOLS = tools_of(Engram)


class Service:
    """Each method raises `HTTPException` with the line that the caller should see."""

    def __init__(self, engram: Engram, policy: Policy) -> None:
        if policy.read_only and engram.graphs.server:
            # Use a store path that cannot exist, so that only the FalkorDB server's graphs are served.
            engram = Engram(f"{os.devnull}/engram.db", engram.project_name)
        self.policy = policy
        self.engram = engram.for_project(None)
        self.engram.include_private = policy.serves_owner
        self.engram.hides_names = policy.anonymous
        self.engram.quotes_files = policy.serves_code
        self.engram.local_files = False
        self.engram.asks_team_server = False
        self.engram.graphs.query_cache = ResultCache()
        self._answers = AnswerCache(self.engram.store)
        self._alias_cache = AliasCache()

    def warm_up(self) -> None:
        """Start the default project's engine before the first request. Errors surface again on that request."""
        with suppress(HTTPException):
            self.aliases(None)

    def close(self) -> None:
        self._answers.close()
        self.engram.close()

    def offers(self, name: str) -> bool:
        return name in TOOLS and not self.policy.refusal(TOOLS[name])

    def call(self, tool: Tool, project: str | None, arguments: dict[str, Any]) -> Answer:
        """The answer that the API gives."""
        if not self.policy.anonymous or tool.name == "projects":
            return self.run(tool, project, arguments)
        before = self.aliases(project)
        answer = self.run(tool, project, arguments, before)
        # Reload the aliases, because a build or this call may have changed the set of people.
        aliases = self.aliases(project)
        answer = mask(answer, aliases, anonymous=True)
        return answer if aliases is before else mask(answer, before, anonymous=True)

    def run(self, tool: Tool, project: str | None, arguments: dict[str, Any], aliases: Aliases | None = None) -> Answer:
        """The answer with its real names. With `aliases`, the arguments may hold those, and an error holds no name."""
        if refusal := self.policy.refusal(tool):
            raise HTTPException(403, refusal)
        anonymous, plain = self.policy.anonymous, arguments
        if aliases:
            with self.http_errors():
                plain = unmask(arguments, aliases, anonymous=anonymous, writes=tool.effect != "read")
        with self.http_errors(aliases):
            answer = self._answers.call(tool, self.engram.for_project(project), plain)
        return without_lookups(answer, tool.name, str(arguments), aliases) if aliases and anonymous else answer

    def aliases(self, project: str | None) -> Aliases:
        session = self.engram.for_project(project)
        with self.http_errors():
            asked = session.asked_project()
            if asked.id != NOT_STORED and not repositories(session.store, asked.id):
                return Aliases([])
            return session.graphs.consistently(
                lambda: self._alias_cache.aliases(session.query_context()), read_only=True
            )

    @contextmanager
    def http_errors(self, aliases: Aliases | None = None) -> Iterator[None]:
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
                with suppress(EngramError, sqlite3.Error):
                    for each in repositories(self.engram.store):
                        message = message.replace(each.folder, each.name)
            message = aliases.hide(message, quoted=False) if aliases else message
            raise HTTPException(400 if isinstance(error, BadInput) else 503, message) from error
