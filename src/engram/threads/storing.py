"""Writes threads to the store, each whole or not at all."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable

from engram.core.clock import DAY
from engram.core.redaction import redact
from engram.history.signatures import Signatures
from engram.sources.github.records import Account, Post, Thread
from engram.store.database import Store
from engram.store.projects import Repository
from engram.threads.topics import THREADS
from engram.threads.wording import REVIEWED, calls_itself_a_copy, closed_issues, role_of

# Raise it when the same thread would be stored differently, so that it is when next read.
FORMAT = 2
# How long after the merge a post with words, and a bare verdict, still count.
_TIME_TO_FOLLOW_UP, _TIME_TO_APPROVE = 30 * DAY, DAY

_COLUMNS = (
    "title", "url", "author_id", "opened_at", "closed_at", "labels", "digest", "updated_at", "merger_id", "merge_sha",
    "head_sha", "base_branch", "commit_count", "copied",
)  # fmt: skip
_INSERT = (
    f"INSERT INTO threads (repository_id, kind, number, {', '.join(_COLUMNS)}) VALUES (?, ?, ?{', ?' * len(_COLUMNS)})"
)
_UPDATE = f"UPDATE threads SET {', '.join(f'{column} = ?' for column in _COLUMNS)} WHERE id = ?"
_STORED = "SELECT id, digest, updated_at FROM threads WHERE repository_id = ? AND kind = ? AND number = ?"


def store_threads(store: Store, repository: Repository, threads: Iterable[Thread]) -> Counter[str]:
    """Store the merged pull requests and the issues, and count by kind those that were new or had changed."""
    stored: Counter[str] = Counter()
    with store.writing():
        writer = _Writer(store, repository)
        for thread in threads:
            if (thread.merged or thread.kind == "issue") and writer.write(thread):
                stored[thread.kind] += 1
        if stored:
            writer.finish()
    return stored


def _takes_part(post: Post, thread: Thread) -> bool:
    """Passers-by approve old pull requests, and ask questions under them, without having had a part in them."""
    grace = _TIME_TO_FOLLOW_UP if post.body else _TIME_TO_APPROVE
    in_time = thread.merged and post.at <= (thread.closed_at or 0) + grace
    return bool(in_time and post.author and not post.author.bot and post.author != thread.author)


class _Writer:
    def __init__(self, store: Store, repository: Repository) -> None:
        self._store = store
        self._repository = repository
        self._signatures = Signatures(store, repository.project_id)
        self._accounts: set[int] = set()

    def write(self, thread: Thread) -> bool:
        store = self._store
        identity = (self._repository.id, thread.kind, thread.number)
        digest = hashlib.blake2b(repr((FORMAT, thread)).encode(), digest_size=12).hexdigest()
        thread_id, stored_digest, updated_at = next(iter(store.rows(_STORED, identity)), (0, "", 0))
        # An old backup does not undo what was fetched since.
        if digest == stored_digest or thread.updated_at < updated_at:
            return False
        values = (
            redact(thread.title), thread.url, self._signature(thread.author, thread), thread.opened_at,
            thread.closed_at, json.dumps([redact(label) for label in thread.labels]), digest, thread.updated_at,
            self._signature(thread.merged_by, thread), thread.merge_sha, thread.head_sha, thread.base_branch,
            thread.commit_count, thread.kind == "pull" and calls_itself_a_copy(thread),
        )  # fmt: skip
        if thread_id:
            store.execute(_UPDATE, (*values, thread_id))
            for table in ("posts", "thread_roles", "thread_links"):
                store.execute(f"DELETE FROM {table} WHERE thread_id = ?", (thread_id,))
        else:
            thread_id = store.execute(_INSERT, (*identity, *values))
        self._write_posts(thread_id, thread)
        if thread.kind == "pull":
            closes = {*thread.closes, *closed_issues(thread.title), *closed_issues(thread.body)}
            store.execute_many("INSERT INTO thread_links VALUES (?, ?, ?)", [(thread_id, *each) for each in closes])
        return True

    def finish(self) -> None:
        self._signatures.save()
        self._store.execute_many("INSERT OR IGNORE INTO accounts VALUES (?)", [(each,) for each in self._accounts])
        self._store.execute("INSERT OR IGNORE INTO unjoined VALUES (?)", (self._repository.id,))
        self._store.mark_changed(self._repository.project_id, THREADS)

    def _write_posts(self, thread_id: int, thread: Thread) -> None:
        description = Post("body", "body", thread.author, thread.opened_at, thread.body, thread.url)
        # GitHub wraps each inline comment in a review, which says nothing unless it has words or a verdict.
        said = [post for post in dict.fromkeys(thread.posts) if post.body or post.state not in ("", "COMMENTED")]
        roles = {("ASSIGNED", self._signature(who, thread)): thread.opened_at for who in thread.assignees}
        rows = []
        for position, post in enumerate([description, *sorted(said, key=lambda post: post.at)]):
            author_id = self._signature(post.author, thread)
            rows.append(
                (thread_id, position, post.key or str(position), post.kind, author_id, post.at, redact(post.body),
                 post.url, post.state, post.path, post.discussion)
            )  # fmt: skip
            if (REVIEWED, author_id) not in roles and _takes_part(post, thread) and (role := role_of(post)):
                roles.setdefault((role, author_id), post.at)
        self._store.execute_many("INSERT INTO posts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._store.execute_many(
            "INSERT INTO thread_roles VALUES (?, ?, ?, ?)", [(thread_id, *key, at) for key, at in roles.items()]
        )

    def _signature(self, who: Account | None, thread: Thread) -> int | None:
        if who is None:
            return None
        # The login is the one in use when the thread was copied, which was after its last update.
        signature_id = self._signatures.of_login(who.login, thread.updated_at, account_id=who.id, bot=who.bot)
        self._accounts.add(signature_id)
        return signature_id
