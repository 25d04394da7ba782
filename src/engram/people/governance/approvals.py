"""Who approved each change, from pull request posts and from commit trailers."""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from engram.history.changes.stored import ChangeRange, in_span
from engram.history.naming import Names
from engram.history.people.resolving import counted_among, resolve_people
from engram.history.people.signatures import Signatures
from engram.people.governance import APPROVALS
from engram.people.governance.rulebook import Rulebook
from engram.people.governance.stored_rules import stored_rulebook
from engram.sources.ownership.approvals import NOTIFIER_MARK, Notice, ack_verdict, command_verdict, read_notice
from engram.sources.ownership.records import PROW
from engram.store.database import Store

_REVIEW_VERDICTS = {"APPROVED": True, "CHANGES_REQUESTED": False}

_UNREAD = """
FROM threads LEFT JOIN approval_readings AS reading ON reading.thread_id = threads.id
WHERE threads.kind = 'pull' AND merged AND repository_id IN (SELECT id FROM repositories WHERE project_id = :project)
  AND reading.digest IS NOT :method || threads.digest"""

# Posts after the pull request closed are ignored, with a minute's grace because Prow's last notice can come late.
_POSTS = f"""
SELECT posts.thread_id, signatures.id, login, people.bot, at, state, body
FROM posts JOIN threads ON threads.id = posts.thread_id
JOIN signatures ON signatures.id = posts.author_id JOIN people ON people.id = person_id
WHERE posts.thread_id IN (SELECT id {_UNREAD}) AND position > 0 AND at <= coalesce(closed_at + 60, at)
  AND (state != '' OR body LIKE '%approve%' OR instr(body, 'ACK'))
ORDER BY posts.thread_id, position"""

_FROM_THREADS = f"""
SELECT signature_id, changes.id, min(approvals.at, changes.at), how, author_id
FROM approvals JOIN threads ON threads.id = approvals.thread_id
JOIN thread_changes ON thread_changes.thread_id = threads.id JOIN changes ON changes.id = change_id
WHERE {in_span("changes", "id")} ORDER BY changes.id, approvals.at, signature_id"""

_FROM_TRAILERS = f"""
SELECT signature_id, change_id, at FROM participation JOIN changes ON changes.id = change_id
WHERE role = 'REVIEWED' AND {in_span("participation")}"""
_AUTHORS = f"SELECT signature_id, change_id FROM participation WHERE role = 'AUTHORED' AND {in_span('participation')}"

# CROSS JOIN forces the join order; otherwise SQLite tries every place for every change.
_PATHS_OF_COMMANDED = f"""
SELECT changes.id, changes.repository_id, changes.at, places.path
FROM changes CROSS JOIN touches ON touches.repository_id = changes.repository_id AND touches.change_id = changes.id
CROSS JOIN places ON places.repository_id = changes.repository_id AND places.file_id = touches.file_id
WHERE {in_span("changes", "id")} AND places.valid_from <= changes.at AND changes.at < places.valid_to
  AND changes.id IN (SELECT value FROM json_each(:commanded))"""

_last_rulebook: dict[str, Rulebook] = {}


class ReviewPost(NamedTuple):
    author: int
    login: str
    by_a_bot: bool
    at: int
    state: str
    body: str


def update_approvals(store: Store, project_id: int, method: str) -> None:
    """Read the pull requests that are new or have changed."""
    scope = {"project": project_id, "method": method}
    unread = store.rows(f"SELECT id, :method || threads.digest {_UNREAD}", scope)
    if not unread:
        return
    signatures = Signatures(store, project_id)
    rows = [
        (thread_id, author, at, how)
        for thread_id, posts in itertools.groupby(store.connection.execute(_POSTS, scope), lambda row: row[0])
        for author, (at, how) in approvals_in((ReviewPost(*row[1:]) for row in posts), signatures.of_login).items()
    ]
    store.execute_many("DELETE FROM approval_readings WHERE thread_id = ?", [row[:1] for row in unread])
    store.execute_many("INSERT INTO approval_readings VALUES (?, ?)", unread)
    store.execute_many("INSERT INTO approvals VALUES (?, ?, ?, ?)", rows)
    if store.value("SELECT 1 FROM signatures WHERE project_id = ? AND person_id = 0", (project_id,)):
        resolve_people(store, project_id)
    store.mark_changed(project_id, APPROVALS)


def approvals_in(posts: Iterable[ReviewPost], signature_of: Callable[[str], int]) -> dict[int, tuple[int, str]]:
    """When and how each signature approved. A person's last verdict counts, but Prow's summary overrides all."""
    approved: dict[int, tuple[int, str]] = {}
    authors: dict[str, int] = {}
    notice: Notice | None = None
    noticed_at = 0
    for post in posts:
        if post.by_a_bot or "prow" in post.login:
            if found := read_notice(post.body):
                notice, noticed_at = found, post.at
        elif not post.body.startswith(NOTIFIER_MARK):
            authors[post.login] = post.author
            verdict, how = _verdict(post)
            if verdict:
                approved[post.author] = (post.at, how)
            elif verdict is False:
                approved.pop(post.author, None)
    if notice is None:
        return approved
    effective = set[str]().union(*notice.by_file.values())
    approvals = {}
    for login in sorted(notice.named | effective):
        author = authors.get(login) or signature_of(login)
        approvals[author] = (approved.get(author, (noticed_at,))[0], "prow" if login in effective else "command")
    return approvals


def _verdict(post: ReviewPost) -> tuple[bool | None, str]:
    command, review = command_verdict(post.body), _REVIEW_VERDICTS.get(post.state)
    if command is False or (command and not review):
        return command, "command"
    return (ack_verdict(post.body), "ack") if review is None else (review, "review")


class Approval(NamedTuple):
    person: int
    change: int
    at: int
    how: str
    # A self-approval. It shows activity, but not who decides.
    own: bool


def approvals(store: Store, span: ChangeRange) -> list[Approval]:
    """At most one per person and change."""
    posted, trailers = store.rows(_FROM_THREADS, span), store.rows(_FROM_TRAILERS, span)
    if not posted and not trailers:
        return []
    authors = store.rows(_AUTHORS, span)
    person_of = counted_among(store, {row[0] for row in (*posted, *trailers, *authors)} | {row[4] for row in posted})
    found: dict[tuple[int, int], Approval] = {}
    commanded = {row[1] for row in posted if row[3] == "command"}
    entitled = _entitled(store, span, commanded) if commanded else {}
    for signature, change, at, how, author in posted:
        person = person_of.get(signature)
        # Anyone can type /approve; under Prow it counts only from an approver of a changed file.
        if person and (how != "command" or change not in entitled or person in entitled[change]):
            found.setdefault((person, change), Approval(person, change, at, how, person == person_of.get(author)))
    authored = {(person_of.get(signature), change) for signature, change in authors}
    for signature, change, at in trailers:
        if person := person_of.get(signature):
            found.setdefault((person, change), Approval(person, change, at, "trailer", (person, change) in authored))
    return list(found.values())


def _owners_rules(store: Store, project_id: int) -> Rulebook:
    """Kept for the next slice of changes, for as long as the store stays the same."""
    if (book := _last_rulebook.get(state := str(store.revisions(project_id)))) is None:
        _last_rulebook.clear()
        rules = stored_rulebook(store, project_id).rules
        book = _last_rulebook[state] = Rulebook(rule for rule in rules if rule.terms.dialect == PROW)
    return book


def _entitled(store: Store, span: ChangeRange, commanded: set[int]) -> dict[int, set[int]]:
    """For each of these changes that is under OWNERS files: who could approve some file of it."""
    book = _owners_rules(store, span["project"])
    names, asked = Names(store, span["project"]), {**span, "commanded": json.dumps(list(commanded))}
    entitled: dict[int, set[int]] = defaultdict(set)
    for change, repository_id, at, path in store.rows(_PATHS_OF_COMMANDED, asked) if book else ():
        # Use the rules from just before it landed, so that a change cannot grant the right to approve itself.
        if people := book.eligible(names.repository(repository_id), path, at - 1):
            entitled[change] |= people
    return entitled
