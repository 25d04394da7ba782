"""Remembers the answers to questions about a project, until its graph or the store changes."""

import sqlite3
import threading
from functools import partial
from typing import Any

from engram.app.catalogue import Tool
from engram.app.session import Session
from engram.core.answer import Answer
from engram.core.caching import ResultCache
from engram.store.database import Store, connect


class AnswerCache:
    """A running build's writes count once it has ended, as they do for the graph."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._answers = ResultCache()
        self._lock = threading.Lock()
        # SQLite tells a connection whether others have written, so this one does nothing else.
        self._watcher: sqlite3.Connection | None = None
        # By project id: how the store stood when no build of it was last running.
        self._settled: dict[int, int] = {}

    def call(self, tool: Tool, session: Session, arguments: dict[str, Any]) -> Answer:
        call = partial(tool.call, session, arguments)
        if tool.effect != "read":
            try:
                return call()
            finally:
                self._settled.clear()
        if not tool.graph or tool.private or tool.joins_private:
            return call()
        tool.check(arguments)
        project = session.asked_project()
        graph = session.graphs.consistently(partial(session.graphs.current, project), read_only=True)
        state = (graph.key, hash(graph.version), self._store_version(project.id))
        return self._answers.result(f"{state} {tool.name} {sorted(arguments.items())}", call)

    def close(self) -> None:
        with self._lock:
            if self._watcher:
                self._watcher.close()
            self._watcher = None

    def _store_version(self, project_id: int) -> int:
        if not self._store.exists() or self._store.is_read_only():
            return 0
        with self._lock:
            self._watcher = self._watcher or connect(self._store.path.as_uri())
            version: int = self._watcher.execute("PRAGMA data_version").fetchone()[0]
        settled = self._settled.get(project_id)
        if settled is None or (settled != version and not self._store.build_is_running(project_id)):
            settled = self._settled[project_id] = version
        return settled
