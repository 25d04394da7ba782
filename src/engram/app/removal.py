"""Deleting a project, a repository or a person's data, so that no trace stays in the store or the cache."""

import json
import shutil
from hashlib import sha256
from pathlib import Path
from typing import Any

from engram.app.organisation import forget_groups
from engram.app.session import Session
from engram.code.build import CODE_TOPIC
from engram.core import settings
from engram.core.answer import Answer
from engram.core.errors import BadInput
from engram.core.text import count, listing
from engram.core.workers import Workers
from engram.decisions.record import DECISIONS, DOCS
from engram.history import topics
from engram.history.build import Build, Step
from engram.history.people.removed import RemovedPeople
from engram.history.people.resolving import resolve_people
from engram.history.people.roster import require_person
from engram.history.people.withdrawing import withdraw_signatures
from engram.people.governance import FACTS
from engram.people.governance.facts import ADDRESS_MARK
from engram.people.leaving.stored_answers import ANSWERS
from engram.store.columns import Column, rewrite, text_columns
from engram.store.database import Inputs, Store, forget_inputs, record_inputs
from engram.store.projects import Project, repositories

_HOLDINGS = {
    "change": "changes JOIN repositories ON repositories.id = repository_id",
    "decision": "decisions",
    "conversation": "conversations",
    "memory": "memories",
}

# Every removed person's signatures are renamed to this, and excluded.
NAME = "Removed person"

_REPOSITORIES = "repository_id IN (SELECT id FROM repositories WHERE project_id = :project)"
_THREADS = f"thread_id IN (SELECT id FROM threads WHERE {_REPOSITORIES})"
_THEIRS = "author_id IN (SELECT id FROM signatures WHERE project_id = :project AND name = :name)"
_READ_TOPICS = (topics.HISTORY, topics.THREADS, topics.PEOPLE, FACTS)
_OTHER_STEPS = """
SELECT key, value FROM meta
WHERE key GLOB :steps || '*:*' AND key NOT GLOB :steps || 'last erasure:*' ORDER BY key"""

_DELETIONS = (
    f"UPDATE posts SET body = '' WHERE {_THEIRS} AND body != ''",
    f"DELETE FROM answers WHERE {_THEIRS}",
    f"DELETE FROM answer_drafts WHERE {_THEIRS}",
    f"DELETE FROM decisions WHERE {_THEIRS} AND origin NOT IN ('commit', 'proposal')",
)
# Later steps copy from these tables, so they are erased before those steps run, and all others after.
_SOURCES = frozenset({"commits", "changes", "threads", "posts", "comments", "governance_facts", "proposal_quotes"})
# The owner's conversations and what was drawn from them, the project's own names, and people, who are anonymised.
_PRIVATE = frozenset({"conversations", "exchanges", "memories", "entities", "chunks", "workplaces"})
_NOT_REWRITTEN = ("projects", "repositories", "signatures", "people")


def remove_project(session: Session, project: Project, *, confirmed: bool) -> Answer:
    from engram.memory.conversations.bookmarks import forget_bookmarks

    store = session.store
    held = {
        noun: store.value(f"SELECT count(*) FROM {source} WHERE project_id = ?", (project.id,))
        for noun, source in _HOLDINGS.items()
    }
    what = f"{project.name}{_with(held)}"
    if not confirmed:
        raise BadInput(f"this would delete {what} for good: add --yes")
    clones = {Path(each.folder) for each in repositories(store, project.id)}
    session.graphs.of(project).discard()
    with store.writing():
        store.execute("DELETE FROM projects WHERE id = ?", (project.id,))
        forget_inputs(store, project.id)
        forget_groups(store, project.id)
        forget_bookmarks(store, project.name)
    store.scrub()
    _delete_cached(store, clones)
    return Answer(summary=f"Removed {what}.", rows=[{"project": project.name}])


def remove_repository(session: Session, name: str, *, confirmed: bool) -> Answer:
    store, project = session.store, session.current_project()
    members = {each.name.lower(): each for each in repositories(store, project.id)}
    if not (repository := members.get(name.lower())):
        raise BadInput(f"{project.name} has no repository called '{name}': `engram projects` lists its repositories")
    if len(members) == 1:
        raise BadInput(f"that is all of {project.name}: run `engram remove project {project.name}`")
    held = {
        noun: store.value(f"SELECT count(*) FROM {noun}s WHERE repository_id = ?", (repository.id,))
        for noun in ("change", "thread", "decision")
    }
    what = f"{repository.name}{_with(held)} from {project.name}"
    if not confirmed:
        raise BadInput(f"this would delete {what}: add --yes")
    session.graphs.check_writable(project)
    with store.writing():
        store.execute("DELETE FROM repositories WHERE id = ?", (repository.id,))
        signatures = store.rows("SELECT id FROM signatures WHERE project_id = ? AND last_seen", (project.id,))
        withdraw_signatures(store, project.id, [each for (each,) in signatures])
        resolve_people(store, project.id)
        forget_inputs(store, project.id)
        store.mark_changed(project.id, *_READ_TOPICS, *topics.REWRITTEN, topics.IDENTITY, DECISIONS, DOCS)
    store.scrub()
    session.graphs.of(project).discard()
    session.query_context()
    _delete_cached(store, {Path(repository.folder)})
    note = "If its folder or organisation still lists it, build with --exclude to keep it out."
    return Answer(summary=f"Removed {what}.", rows=[{"repository": repository.name}], notes=[note])


def _delete_cached(store: Store, clones: set[Path]) -> None:
    """Those that Engram cloned itself, and that no project needs any more."""
    for clone in clones - {Path(each.folder) for each in repositories(store)}:
        if clone.parent.parent == (settings.cache_folder() / "clones").resolve():
            shutil.rmtree(clone.parent, ignore_errors=True)


def remove_person(session: Session, spelling: str, *, confirmed: bool) -> Answer:
    store, project = session.store, session.current_project()
    session.graphs.check_writable(project)
    person = require_person(session.query_context(), spelling)
    own = "author_id IN (SELECT id FROM signatures WHERE person_id = ?)"
    held = {
        noun: store.value(f"SELECT count(*) FROM {noun}s WHERE {own}", (person["id"],)) for noun in ("post", "answer")
    }
    if not confirmed:
        names = listing(list(dict.fromkeys([person["person"], *person["names"]])))
        raise BadInput(f"this would erase {names}{_with(held)} from {project.name} for good: add --yes")
    with store.writing():
        marks = RemovedPeople(store, project.id)
        signatures = "SELECT id, name, address_hash, login, account_id FROM signatures WHERE person_id = ?"
        for signature_id, *identity in store.rows(signatures, (person["id"],)):
            marks.add(*identity)
            _anonymise(store, signature_id)
        # A handle may have been learned from the forks that their pull requests came from.
        marks.add("", "", store.value("SELECT handle FROM people WHERE id = ? AND has_login", (person["id"],)) or "", 0)
        _erase(store, project.id, marks)
        record_inputs(store, project.id, ERASURE.name, _inputs(store, project.id))
        _index_again(session, project)
        _erase_copies(store, project.id, marks)
    store.scrub()
    session.graphs.of(project).discard()
    session.query_context()
    return Answer(
        summary=f"Removed {person['person']}{_with(held)} from {project.name}.",
        rows=[{"person": person["person"]}],
        notes=[
            "The repository with its paths and address, its clones, earlier exports and your own conversations are "
            "left as they are."
        ],
    )


def _index_again(session: Session, project: Project) -> None:
    """The search index has the words of their posts, which no name gives away."""
    from engram.code.passages import update_passages
    from engram.code.view import CodeView

    for repository in repositories(session.store, project.id):
        checkout = CodeView(session.store, repository).checkout
        update_passages(session.store, repository, checkout, session.progress, Workers())


def _with(held: dict[str, int]) -> str:
    parts = [count(number, noun, "memories" if noun == "memory" else "") for noun, number in held.items() if number]
    return f" with {listing(parts)}" if parts else ""


def _inputs(store: Store, project_id: int) -> Inputs:
    """Empty while nobody has been removed, so that the step does not run."""
    if not store.value("SELECT 1 FROM removal_marks WHERE project_id = ? LIMIT 1", (project_id,)):
        return {}
    revisions = store.revisions(project_id)
    last_signature = store.value("SELECT max(id) FROM signatures WHERE project_id = ?", (project_id,))
    return {"signatures": last_signature} | {topic: revisions.get(topic) for topic in (*_READ_TOPICS, CODE_TOPIC)}


def _last_inputs(build: Build) -> Inputs:
    """They change whenever another step has run, whatever it read."""
    store, project_id = build.store, build.project.id
    if not (inputs := _inputs(store, project_id)):
        return {}
    steps = store.rows(_OTHER_STEPS, {"steps": f"step:{project_id}:"})
    return {**inputs, DECISIONS: build.revisions(DECISIONS), "steps": sha256(repr(steps).encode()).hexdigest()}


ERASURE = Step(
    "erasure",
    run=lambda build, _: _erase(build.store, build.project.id, RemovedPeople(build.store, build.project.id)),
    inputs=lambda build: _inputs(build.store, build.project.id),
)
# The last step, since any other may have read their name in the clone.
LAST_ERASURE = Step(
    "last erasure",
    run=lambda build, _: _erase_copies(build.store, build.project.id, RemovedPeople(build.store, build.project.id)),
    inputs=_last_inputs,
)


def _erase(store: Store, project_id: int, marks: RemovedPeople) -> None:
    given = {"project": project_id, "name": NAME}
    signatures = "SELECT id, name, address_hash, login, account_id FROM signatures WHERE project_id = :project"
    for signature_id, *identity in store.rows(f"{signatures} AND name != :name", given):
        if marks.covers(*identity):
            _anonymise(store, signature_id)
    for statement in _DELETIONS:
        store.execute(statement, given)
    theirs = {
        row[0] for row in store.rows("SELECT id FROM signatures WHERE project_id = :project AND name = :name", given)
    }
    _erase_findings(store, given, marks, theirs)
    _erase_listings(store, given, marks)
    rewrite(
        store,
        Column("changes", "fork_owner", in_project=_REPOSITORIES),
        lambda it: "" if marks.covers(login=it) else it,
        project_id,
    )
    for column in text_columns(store):
        if column.table in _SOURCES:
            _erase_column(store, project_id, marks, column)
    resolve_people(store, project_id)
    store.mark_changed(project_id, *_READ_TOPICS, *topics.REWRITTEN, topics.IDENTITY, DECISIONS, ANSWERS)


def _anonymise(store: Store, signature_id: int) -> None:
    store.execute(
        "UPDATE signatures SET name = ?, address_hash = 'removed-' || id, login = '', account_id = 0 WHERE id = ?",
        (NAME, signature_id),
    )
    store.execute("DELETE FROM corrections WHERE signature_id = ?", (signature_id,))
    store.execute("INSERT INTO corrections VALUES (?, 'exclude', 0)", (signature_id,))


def _erase_copies(store: Store, project_id: int, marks: RemovedPeople) -> None:
    columns = [each for each in text_columns(store) if not _PRIVATE.intersection(each.owners)]
    changed = [
        _erase_column(store, project_id, marks, each)
        for each in columns
        if each.table not in {*_SOURCES, *_NOT_REWRITTEN}
    ]
    if any(changed):
        store.mark_changed(project_id, DECISIONS, ANSWERS, DOCS)
    # The index of conversations has the decisions too, and takes them in again when it is next used.
    sql = """SELECT id, text, item IN (SELECT id FROM decisions WHERE project_id = :project)
        FROM chunks WHERE project_id = :project AND kind = 'decision'"""
    chunks = store.rows(sql, {"project": project_id})
    stale = [(key,) for key, text, stands in chunks if not stands or marks.erased_from(text) != text]
    store.execute_many("DELETE FROM chunks WHERE id = ?", stale)


def _erase_column(store: Store, project_id: int, marks: RemovedPeople, column: Column) -> bool:
    def erased(text: str) -> str:
        # An ownership rule needs its path to match.
        is_path = column.table == "governance_facts" and "/" in text and " " not in text
        text = text if is_path else marks.erased_from(text)
        # What is kept of a doc has the terms of its headings too.
        return marks.erased_from_terms(text) if column.table == "docs" else text

    return rewrite(store, column, marks.erased_from_terms if column.search_index else erased, project_id)


def _erase_findings(store: Store, given: dict[str, Any], marks: RemovedPeople, theirs: set[int]) -> None:
    """Drop cached extraction results that involve removed people, so that those changes are extracted again."""
    from engram.decisions.extraction.discussions import Finding

    def involves_them(finding: Finding) -> bool:
        said = f"{finding.statement}\n{finding.quote}"
        return finding.author_id in theirs or marks.erased_from(said) != said

    sql = f"SELECT repository_id, reader, sha, findings FROM readings WHERE {_REPOSITORIES} AND findings != '[]'"
    store.execute_many(
        "DELETE FROM readings WHERE repository_id = ? AND reader = ? AND sha = ?",
        [
            row[:3]
            for row in store.rows(sql, given)
            if any(involves_them(Finding(*each)) for each in json.loads(row[3]))
        ],
    )


def _erase_listings(store: Store, given: dict[str, Any], marks: RemovedPeople) -> None:
    """Delete removed people's entries in ownership files, team lists and proposals."""

    def names_them(value: Any) -> bool:
        is_address = str(value).startswith(ADDRESS_MARK)
        return marks.covers(address_hash=value.removeprefix(ADDRESS_MARK)) if is_address else marks.covers(login=value)

    sql = f"SELECT DISTINCT repository_id, fact FROM governance_facts WHERE {_REPOSITORIES}"
    store.execute_many(
        "DELETE FROM governance_facts WHERE repository_id = ? AND fact = ?",
        [row for row in store.rows(sql, given) if any(map(names_them, json.loads(row[1])[-1:]))],
    )
