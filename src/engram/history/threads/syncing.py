"""Keeps a repository's stored threads level with its host.

The first pass walks each whole list, and later ones what was updated since. Each page is stored in one transaction with
the place reached, and no transaction is open while the host is asked.
"""

import json
from collections import Counter
from dataclasses import dataclass, field

from engram.core.text import count, listing
from engram.history.build import Build
from engram.history.threads.storing import FORMAT, prepare, store_threads
from engram.history.topics import THREADS
from engram.sources.forges import connect
from engram.sources.hosting import LARGEST_PAGE, Access, Fetcher, FetchFailed, NoSuchThread, Page, StaleCursor
from engram.sources.threads import NOUNS, Kind, Thread
from engram.store.projects import Repository

# A host's lists can lag a little behind its writes.
_OVERLAP_SECONDS = 300
# Most later builds find little or nothing, so they begin with a small page.
_FIRST_PAGE_OF_A_REFRESH = 5
_PAGES_BEFORE_GROWING = 10
# This many failures in a row are an outage, not threads that are too large.
_MOST_GAPS_IN_A_ROW = 5

_STATE = """
SELECT synced_at, started_at, cursor, page_size, gaps FROM fetches
WHERE repository_id = ? AND kind = ? AND source = ?"""
_LATEST_UPDATE = "SELECT max(updated_at) FROM threads WHERE repository_id = ? AND kind = ?"


@dataclass
class _State:
    synced_at: int = 0
    started_at: int = 0
    cursor: str | None = None
    page_size: int = LARGEST_PAGE
    gaps: set[int] = field(default_factory=set)


def sync_threads(build: Build, repository: Repository, access: Access, fresh: Counter[str]) -> None:
    """Adds to `fresh`, by kind, the threads that were new or had changed, even if it then fails."""
    with connect(access, build.progress) as fetcher:
        for kind in NOUNS:
            _List(build, repository, access, fetcher, kind, fresh).sync()


class _List:
    """The merged and refused pull requests, or the issues, of one repository."""

    def __init__(
        self, build: Build, repository: Repository, access: Access, fetcher: Fetcher, kind: Kind, fresh: Counter[str]
    ) -> None:
        self._build, self._repository, self._fetcher, self._fresh = build, repository, fetcher, fresh
        self._kind: Kind = kind
        self._forge = access.forge
        self._key = (repository.id, kind, f"{FORMAT} {access.host}/{access.owner}/{access.name}".lower())
        self._state = _State()
        self._saved_standing: tuple[bool, int] | None = None
        for synced_at, started_at, cursor, page_size, gaps in build.store.rows(_STATE, self._key):
            self._saved_standing = (bool(synced_at), len(json.loads(gaps)))
            if not build.options.resync:
                self._state = _State(synced_at, started_at, cursor, page_size, set(json.loads(gaps)))

    def sync(self) -> None:
        state = self._state
        for number in sorted(state.gaps):
            self._retry(number)
        if state.cursor:
            try:
                self._walk()
            except StaleCursor:
                state.cursor = None
        # After a resumed pass, this one fetches what changed during the interruption.
        self._walk()
        if state.gaps:
            numbers = [f"#{number}" for number in sorted(state.gaps)]
            self._build.notes.append(
                f"{self._forge} did not give all of {count(len(numbers), NOUNS[self._kind])} "
                f"of {self._repository.name} "
                f"({listing(numbers[:10] + ['more'] * (len(numbers) > 10))}); the next build tries again."
            )

    def _save(self, threads: list[Thread]) -> None:
        store, state = self._build.store, self._state
        place = (state.synced_at, state.started_at, state.cursor, state.page_size, json.dumps(sorted(state.gaps)))
        # What the graph says about how complete the threads are.
        standing = (bool(state.synced_at), len(state.gaps))
        with store.writing():
            self._fresh.update(store_threads(store, self._repository, map(prepare, threads)) if threads else {})
            store.execute("INSERT OR REPLACE INTO fetches VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (*self._key, *place))
            if standing != self._saved_standing:
                store.mark_changed(self._repository.project_id, THREADS, repository_id=self._repository.id)
        self._saved_standing = standing

    def _walk(self) -> None:
        state = self._state
        since = max(1, state.synced_at - _OVERLAP_SECONDS) if state.synced_at else 0
        size = min(state.page_size, _FIRST_PAGE_OF_A_REFRESH) if since else state.page_size
        stage = f"Fetching the {NOUNS[self._kind]}s of {self._repository.name}"
        done = self._stored_count() if state.cursor and not since else 0
        easy_pages = gaps_in_a_row = 0
        self._build.progress(stage, done, 0)
        while True:
            page = self._fetcher.page(self._kind, state.cursor, size, since)
            gaps_in_a_row = gaps_in_a_row + 1 if page.gaps and not page.threads else 0
            if gaps_in_a_row > _MOST_GAPS_IN_A_ROW or (page.cursor and page.cursor == state.cursor):
                raise FetchFailed(f"{self._forge} fails on one {NOUNS[self._kind]} after another: try again later")
            easy_pages = easy_pages + 1 if page.size == size else 0
            if not easy_pages:
                state.page_size = page.size
            elif easy_pages % _PAGES_BEFORE_GROWING == 0:
                state.page_size = min(2 * state.page_size, LARGEST_PAGE)
            size = state.page_size
            self._advance(page)
            done += len(page.threads)
            self._build.progress(stage, done, 0 if since else max(done, page.total))
            if not page.cursor:
                return

    def _advance(self, page: Page) -> None:
        state = self._state
        state.started_at = state.started_at if state.cursor else page.at
        state.cursor = page.cursor
        state.gaps = state.gaps - {thread.number for thread in page.threads} | set(page.gaps)
        if not page.cursor:
            # Never past the latest update seen, so that a wrong clock cannot make a later pass stop early.
            stored = self._build.store.value(_LATEST_UPDATE, self._key[:2]) or 1
            latest = max([stored, *(thread.updated_at for thread in page.threads)])
            state.synced_at, state.started_at = min(state.started_at, latest), 0
        self._save(page.threads)

    def _retry(self, number: int) -> None:
        try:
            thread, whole = self._fetcher.thread(self._kind, number)
        except NoSuchThread:
            thread, whole = None, True
        if whole:
            self._state.gaps.discard(number)
        self._save([thread] if thread else [])

    def _stored_count(self) -> int:
        sql = "SELECT count(*) FROM threads WHERE repository_id = ? AND kind = ?"
        return int(self._build.store.value(sql, self._key[:2]))
