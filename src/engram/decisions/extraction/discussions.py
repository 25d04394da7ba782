"""The input of an extractor (everything that people wrote about one change), and its output."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from engram.core.clock import DAY
from engram.core.text import shorten
from engram.history.changes.stored import StoredChange, landed_changes
from engram.history.people.resolving import counted_people
from engram.store.database import Store
from engram.store.projects import Repository

_THREADS = """
SELECT change_id, threads.id, number, title, author_id, merger_id, closed_at, digest
FROM thread_changes JOIN threads ON threads.id = thread_id WHERE threads.repository_id = ? ORDER BY number"""
_CLOSED = """
SELECT id, number, title, author_id, merger_id, closed_at, digest, kind FROM threads
WHERE repository_id = ? AND closed_at NOT NULL AND (kind = 'issue' OR NOT merged)"""
_POSTS = """
SELECT key, kind, author_id, at, body, url, state, path, discussion FROM posts WHERE thread_id = ? ORDER BY position"""
_COMMIT = "SELECT author_id, message FROM commits WHERE repository_id = ? AND sha = ?"
_APPROVES = re.compile(r"/approve|/lgtm|LGTM|ACK(?<!NACK) [0-9a-f]{6}")
# Comments made this long after a pull request's merge are ignored.
_TIME_TO_FOLLOW_UP = 2 * DAY
# How a thread ended is said in its last few posts.
_CLOSING_POSTS = 3
_AREA = re.compile(r"^(?:\[[^\]]{1,40}\]:? *|[A-Z]\w+(?: \w+)?: +|[\w./*,{}()!-]{1,60}(?:, [\w./-]+)*: +){1,3}")
_PULL_NUMBER = re.compile(r"\s*\((?:#|GH-)\d+\)\.?$")
# The confidence of a revert that gives no reason. It is kept only if it ends or restores a decision.
UNEXPLAINED = 0.5


class Passage(NamedTuple):
    """A commit message, a post in a thread, or a comment in code."""

    # Identifies the text, and is the same in every build.
    source: str
    kind: Literal["commit", "body", "comment", "review", "inline", "code"]
    # A pull request's description begins with its title, as a commit message does.
    text: str
    url: str
    # The id of the author's signature, and of the person that it belongs to; None for a deleted account.
    author_id: int | None
    person: int | None
    # Whether its writer made the change; and whether they approved or merged it.
    by_author: bool = True
    by_approver: bool = False
    # For an inline comment: its file, and the id of its review thread.
    path: str = ""
    exchange: str = ""


class Finding(NamedTuple):
    """A decision as an extractor returns it, before it is given paths, dates and links to other decisions."""

    source: str
    statement: str
    quote: str
    confidence: float
    url: str
    author_id: int | None
    path: str
    # The changes that it says it alters or undoes: "#12", "@commit id" or "=title".
    refers: tuple[str, ...] = ()
    reverts: bool = False
    # For a comment in code: the commit that wrote it.
    commit: str = ""

    @classmethod
    def of(cls, passage: Passage, statement: str, quote: str, confidence: float) -> "Finding":
        return cls(passage.source, statement, quote, round(confidence, 2), passage.url, passage.author_id, passage.path)


@dataclass(frozen=True)
class Discussion:
    """The texts of one change or closed thread, without those of bots."""

    sha: str
    number: int | None
    title: str
    # Descriptions and posts in order of time, then commit messages.
    passages: list[Passage]


class Thread(NamedTuple):
    id: int
    number: int
    title: str
    author_id: int | None
    merger_id: int | None
    closed_at: int
    digest: str
    kind: str = "pull"


class Discussions:
    """A repository's changes, or those after the one with some id. Their texts are loaded on demand."""

    def __init__(self, store: Store, repository: Repository, after: int = 0) -> None:
        self._after = after
        self._store = store
        self._repository = repository
        remote = repository.remote
        self._commit_url = remote.commit_url("") if remote else ""
        # On an unknown kind of host a commit's link is a guess, but a review's was written in its message.
        self._review_url = remote.review_url if remote and not remote.known_kind else ""
        self._people = counted_people(store, repository.project_id)
        self.changes = landed_changes(store, repository.id, after)
        self._commits: dict[str, tuple[int, str]] = {}
        self._threads: dict[int, list[Thread]] = defaultdict(list)
        for change_id, *thread in store.rows(_THREADS, (repository.id,)):
            self._threads[change_id].append(Thread(*thread))

    def stamps(self) -> dict[str, str]:
        """By the commit that landed each change, newest first: a value that differs when its commits or threads do."""
        return {
            change.sha: f"{change.at} {len(change.commits)} "
            + " ".join(each.digest for each in self._threads.get(change.id, ()))
            for change in reversed(self.changes)
        }

    def of_changes(self, shas: Sequence[str]) -> Iterator[Discussion]:
        if 4 * len(shas) > len(self.changes) and not self._after:
            # One query is faster when most messages are needed.
            sql = "SELECT sha, author_id, message FROM commits WHERE repository_id = ?"
            self._commits = {row[0]: row[1:] for row in self._store.rows(sql, (self._repository.id,))}
        changes = {each.sha: each for each in self.changes}
        return (self._of(changes[sha]) for sha in shas)

    def _of(self, change: StoredChange) -> Discussion:
        threads = self._threads.get(change.id, ())
        passages = [passage for thread in threads for passage in self._posts(thread)]
        return Discussion(change.sha, change.number, change.title, [*passages, *self._messages(change, threads)])

    def closed_threads(self) -> dict[str, Thread]:
        """The closed issues, and the pull requests that were not merged, by a key that is the same in every build."""
        threads = map(Thread._make, self._store.rows(_CLOSED, (self._repository.id,)))
        return {f"{each.kind} {each.number}": each for each in threads}

    def closing_of(self, thread: Thread) -> Discussion:
        """Its last posts, under a title that says what they were about."""
        posts = [each for each in self._posts(thread) if each.kind in ("comment", "review")]
        noun = "issue" if thread.kind == "issue" else "unmerged pull request"
        return Discussion("", thread.number, f'on the {noun} "{shorten(thread.title, 120)}"', posts[-_CLOSING_POSTS:])

    def _posts(self, thread: Thread) -> Iterator[Passage]:
        posts = self._store.rows(_POSTS, (thread.id,))
        approving = [post[2] for post in posts if post[6] == "APPROVED" or _APPROVES.search(post[4])]
        approvers = {self._people.get(each) for each in (*approving, thread.merger_id) if each} - {None}
        author = self._people.get(thread.author_id or 0)
        for key, kind, author_id, at, body, url, _, path, exchange in posts:
            person = self._people.get(author_id)
            text = f"{thread.title}\n\n{body}" if kind == "body" else body
            if text and (person or author_id is None) and at <= thread.closed_at + _TIME_TO_FOLLOW_UP:
                source = f"thread:{self._repository.name}#{thread.number}/{key}"
                by_author = kind == "body" or (person is not None and person == author)
                yield Passage(
                    source, kind, text, url, author_id, person, by_author, person in approvers, path,
                    exchange or (key if kind == "inline" else ""),
                )  # fmt: skip

    def _messages(self, change: StoredChange, threads: Sequence[Thread]) -> Iterator[Passage]:
        # A merge commit's message repeats the pull request's description.
        landing = [] if threads and change.kind == "merge" else [change.sha]
        for sha in (*landing, *change.commits.split()):
            for author_id, message in self._commit(sha):
                # A merge commit's message was written by the pull request's author, not by whoever merged it.
                writer = self._writer(change) if sha == change.sha and change.kind == "merge" else author_id
                if person := self._people.get(writer):
                    url = self._commit_url and self._commit_url + sha
                    if self._review_url and change.number:
                        url = f"{self._review_url}{change.number}"
                    yield Passage(f"commit:{sha}", "commit", message, url, writer, person)

    def _writer(self, merge: StoredChange) -> int:
        return self._commit(merge.commits.partition(" ")[0] or merge.sha)[0][0]

    def _commit(self, sha: str) -> list[tuple[int, str]]:
        known = self._commits.get(sha)
        return [known] if known else self._store.rows(_COMMIT, (self._repository.id, sha))


def bare_title(title: str) -> str:
    """The title without a prefix ("net/http:", "[docs]") or a trailing pull request number."""
    title = without_number(title)
    return _AREA.sub("", title) if ":" in title or "[" in title else title


def without_number(title: str) -> str:
    title = title.strip()
    return _PULL_NUMBER.sub("", title) if ")" in title[-2:] else title
