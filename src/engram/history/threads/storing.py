"""Writes threads to the store, each whole or not at all."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from engram.core.clock import DAY
from engram.core.redaction import redact
from engram.core.text import count, listing
from engram.history.build import Build
from engram.history.people.signatures import Signatures, account_on
from engram.history.threads.wording import REVIEWED, calls_itself_a_copy, closed_issues, role_of
from engram.history.topics import THREADS
from engram.sources.github.backup import Backup, BrokenFile, read_file, stamp_of
from engram.sources.threads import Account, Post, Reference, Thread
from engram.store.database import Store
from engram.store.projects import Repository

# Raise it when the same thread would be stored differently, so that it is when next read.
FORMAT = 3
# How long after the merge a post with words, and a bare verdict, still count.
_TIME_TO_FOLLOW_UP, _TIME_TO_APPROVE = 30 * DAY, DAY

_COLUMNS = (
    "title", "url", "author_id", "opened_at", "closed_at", "labels", "digest", "updated_at", "merger_id", "merge_sha",
    "head_sha", "base_branch", "commit_count", "copied", "merged",
)  # fmt: skip
_INSERT = (
    f"INSERT INTO threads (repository_id, kind, number, {', '.join(_COLUMNS)}) VALUES (?, ?, ?{', ?' * len(_COLUMNS)})"
)
_UPDATE = f"UPDATE threads SET {', '.join(f'{column} = ?' for column in _COLUMNS)} WHERE id = ?"
_STORED = "SELECT id, digest, updated_at FROM threads WHERE repository_id = ? AND kind = ? AND number = ?"

_FILES_PER_TRANSACTION = 500
_FILES_PER_JOB = 125
_MOST_FILES_NAMED = 20


class Prepared(NamedTuple):
    # Its posts are in order of time, and begin with the description.
    thread: Thread
    digest: str
    copied: bool
    closes: set[Reference]
    # When each account first had each role.
    roles: dict[tuple[str, Account], int]


def prepare(thread: Thread) -> Prepared | None:
    """None for a pull request that is still open, which is not stored."""
    is_pull = thread.kind == "pull"
    if is_pull and not thread.closed_at:
        return None
    description = Post("body", "body", thread.author, thread.opened_at, thread.body, thread.url)
    # GitHub wraps each inline comment in a review, which says nothing unless it has words or a verdict.
    said = [post for post in dict.fromkeys(thread.posts) if post.body or post.state not in ("", "COMMENTED")]
    posts = [description, *sorted(said, key=lambda post: post.at)]
    labels = [redact(label) for label in thread.labels]
    return Prepared(
        replace(thread, title=redact(thread.title), body="", labels=labels, posts=list(map(_redacted, posts))),
        digest=hashlib.blake2b(repr((FORMAT, thread)).encode(), digest_size=12).hexdigest(),
        copied=is_pull and calls_itself_a_copy(thread),
        closes={*thread.closes, *closed_issues(thread.title), *closed_issues(thread.body)} if thread.merged else set(),
        roles=_roles(thread, posts),
    )


def _redacted(post: Post) -> Post:
    body = redact(post.body)
    return post if body == post.body else post._replace(body=body)


def _roles(thread: Thread, posts: list[Post]) -> dict[tuple[str, Account], int]:
    roles = {("ASSIGNED", who): thread.opened_at for who in thread.assignees}
    for post in posts:
        who = post.author
        if who and (REVIEWED, who) not in roles and _takes_part(post, thread) and (role := role_of(post)):
            roles.setdefault((role, who), post.at)
    return roles


def _takes_part(post: Post, thread: Thread) -> bool:
    """Passers-by approve old pull requests, and ask questions under them, without having had a part in them."""
    grace = _TIME_TO_FOLLOW_UP if post.body else _TIME_TO_APPROVE
    in_time = thread.merged and post.at <= (thread.closed_at or 0) + grace
    return bool(in_time and post.author and not post.author.bot and post.author != thread.author)


def store_threads(store: Store, repository: Repository, threads: Iterable[Prepared | None]) -> Counter[str]:
    """Count by kind those that were new or had changed. Pull requests closed unmerged count as "refused"."""
    stored: Counter[str] = Counter()
    with store.writing():
        writer = _Writer(store, repository)
        for each in threads:
            if each and writer.write(each):
                stored["refused" if each.thread.kind == "pull" and not each.thread.merged else each.thread.kind] += 1
        if stored:
            writer.finish()
    return stored


class _Writer:
    def __init__(self, store: Store, repository: Repository) -> None:
        self._store = store
        self._repository = repository
        self._signatures = Signatures(store, repository.project_id)
        self._accounts: set[int] = set()

    def write(self, prepared: Prepared) -> bool:
        store, thread, digest = self._store, prepared.thread, prepared.digest
        identity = (self._repository.id, thread.kind, thread.number)
        thread_id, stored_digest, updated_at = next(iter(store.rows(_STORED, identity)), (0, "", 0))
        # An old backup does not undo what was fetched since.
        if digest == stored_digest or thread.updated_at < updated_at:
            return False
        values = (
            thread.title, thread.url, self._signature(thread.author, thread), thread.opened_at,
            thread.closed_at, json.dumps(thread.labels), digest, thread.updated_at,
            self._signature(thread.merged_by, thread), thread.merge_sha, thread.head_sha, thread.base_branch,
            thread.commit_count, prepared.copied, thread.merged or thread.kind == "issue",
        )  # fmt: skip
        if thread_id:
            store.execute(_UPDATE, (*values, thread_id))
            for table in ("posts", "thread_roles", "thread_links"):
                store.execute(f"DELETE FROM {table} WHERE thread_id = ?", (thread_id,))
        else:
            thread_id = store.execute(_INSERT, (*identity, *values))
        self._write_posts(thread_id, prepared)
        store.execute_many(
            "INSERT INTO thread_links VALUES (?, ?, ?)", [(thread_id, *each) for each in prepared.closes]
        )
        return True

    def finish(self) -> None:
        self._signatures.save()
        self._store.execute_many("INSERT OR IGNORE INTO accounts VALUES (?)", [(each,) for each in self._accounts])
        self._store.execute("INSERT OR IGNORE INTO unjoined VALUES (?)", (self._repository.id,))
        self._store.mark_changed(self._repository.project_id, THREADS, repository_id=self._repository.id)

    def _write_posts(self, thread_id: int, prepared: Prepared) -> None:
        thread = prepared.thread
        accounts = dict.fromkeys([*thread.assignees, *(post.author for post in thread.posts)])
        signatures = {who: self._signature(who, thread) for who in accounts}
        rows = [
            (thread_id, position, post.key or str(position), post.kind, signatures[post.author], post.at, post.body,
             post.url, post.state, post.path, post.discussion, post.line)
            for position, post in enumerate(thread.posts)
        ]  # fmt: skip
        self._store.execute_many("INSERT INTO posts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        roles = [(thread_id, role, signatures[who], at) for (role, who), at in prepared.roles.items()]
        self._store.execute_many("INSERT OR IGNORE INTO thread_roles VALUES (?, ?, ?, ?)", roles)

    def _signature(self, who: Account | None, thread: Thread) -> int | None:
        if who is None:
            return None
        account_id = account_on(thread.url.lower().partition("//")[2].partition("/")[0].partition(":")[0], who.id)
        # The login is the one in use when the thread was copied, which was after its last update.
        signature_id = self._signatures.of_login(who.login, thread.updated_at, account_id=account_id, bot=who.bot)
        self._accounts.add(signature_id)
        return signature_id


def import_backup(build: Build, repository: Repository, backup: Backup) -> Counter[str]:
    """Read the files that changed since the last build, and count by kind the threads that did."""
    store = build.store
    known = dict(store.rows("SELECT name, stamp FROM backup_files WHERE repository_id = ?", (repository.id,)))
    stamped = [
        (f"{file.parts[-2]}/{file.name}".encode(errors="replace").decode(), f"{FORMAT}-{stamp_of(file)}", file)
        for file in reversed(backup.files)
    ]
    changed = [each for each in stamped if build.options.resync or known.get(each[0]) != each[1]]
    stored: Counter[str] = Counter()
    broken = []
    if len(changed) > _FILES_PER_TRANSACTION:
        build.workers.start()
    contents = build.workers.map(_read, (file for _, _, file in changed), _FILES_PER_JOB)
    for index, batch in enumerate(batched(changed, _FILES_PER_TRANSACTION)):
        build.progress(f"Reading the threads of {repository.name}", index * _FILES_PER_TRANSACTION, len(changed))
        threads, stamps = [], []
        for (name, stamp, _), content in zip(batch, contents, strict=False):
            if isinstance(content, BrokenFile):
                broken.append(f"{name} ({content})")
            else:
                threads.append(content)
                stamps.append((repository.id, name, stamp))
        with store.writing():
            stored += store_threads(store, repository, threads)
            store.execute_many("INSERT OR REPLACE INTO backup_files VALUES (?, ?, ?)", stamps)
    if broken:
        rest = [f"{len(broken) - _MOST_FILES_NAMED:,} more"] if len(broken) > _MOST_FILES_NAMED else []
        named = listing(broken[:_MOST_FILES_NAMED] + rest)
        build.notes.append(f"Skipped {count(len(broken), 'broken file')} in {backup.folder}: {named}.")
    return stored


def _read(file: Path) -> Prepared | BrokenFile | None:
    try:
        thread = read_file(file)
    except BrokenFile as problem:
        # A new one, since the traceback would keep the file's content in memory.
        return BrokenFile(*problem.args)
    return prepare(thread) if thread else None
