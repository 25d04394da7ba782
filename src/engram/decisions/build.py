"""The build steps that extract decisions from new texts, store them, find those that lapsed, and read docs."""

import json
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from engram.code.build import CODE_TOPIC
from engram.core.text import count
from engram.decisions import record
from engram.decisions.extraction.discussions import Discussion, Discussions, Finding
from engram.decisions.linking import CHANGES, CLOSED_THREADS, COMMENTS, LLM, store_decisions
from engram.history.build import Background, Build, RepositoryBuild, RepositoryStep, Step
from engram.history.changes.stored import last_change
from engram.history.topics import HISTORY, PAST, THREADS
from engram.store.database import Changed, Inputs, Store
from engram.store.projects import has_several, repositories

# Bump when extraction changes; the next build then re-extracts every decision, or re-reads every doc.
_CLASSIFIER_VERSION, _LLM_VERSION, _DOCS_VERSION = 11, 1, 9
_LAPSES_VERSION = 2
# The topic of writes to `readings` that may change a decision.
_FINDINGS = "findings"

_FOUND = "SELECT findings FROM readings WHERE repository_id = ? AND reader = ? AND sha = ?"
_ANY_STAMP = "SELECT stamp FROM readings WHERE repository_id = ? AND reader = ? LIMIT 1"
_MESSAGES = "SELECT sum(length(message)) FROM commits WHERE repository_id = ?"
# Past this much text in its commit messages, a history would give more decisions than the graph can load quickly.
_MOST_CHARACTERS = 15_000_000
_PER_BATCH = 250


def _finding_inputs(build: RepositoryBuild) -> Inputs:
    last = last_change(build.store, build.repository.id)
    return {
        "version": _CLASSIFIER_VERSION,
        "past": build.revision(PAST),
        "threads": build.revision(THREADS),
        "code": build.revision(HISTORY, CODE_TOPIC),
        "last change": last,
        # Every thousand changes, it is checked again whether the messages exceed `_MOST_CHARACTERS`.
        "thousands": last // 1000,
    }


def _find(build: RepositoryBuild, changed: Changed) -> None:
    from engram.code.view import CodeView
    from engram.decisions.extraction import finder
    from engram.decisions.extraction.comments import CommentedFiles, read_comments

    store, repository = build.store, build.repository
    if "past" in changed:
        # Who wrote a comment can differ after a force-push, though its file is the same.
        store.execute("DELETE FROM readings WHERE repository_id = ? AND reader = ?", (repository.id, COMMENTS))
    last_read = int(changed.get("last change") or 0) if changed.keys() <= {"code", "last change"} else 0
    if last_read:
        is_huge = str(store.value(_ANY_STAMP, (repository.id, CHANGES))).endswith(" 1")
    else:
        is_huge = (store.value(_MESSAGES, (repository.id,)) or 0) > _MOST_CHARACTERS
    discussions, files = Discussions(store, repository, after=last_read), CommentedFiles(CodeView(store, repository))
    threads = discussions.closed_threads()

    def in_changes(shas: list[str]) -> Iterator[list[Finding]]:
        read = partial(finder.read, only_promising=True) if is_huge else finder.read
        return build.workers.map(partial(_verbatim, read), discussions.of_changes(shas), _PER_BATCH)

    def in_threads(keys: list[str]) -> Iterator[list[Finding]]:
        closings = (discussions.closing_of(threads[key]) for key in keys)
        return build.workers.map(finder.read_closing, closings, _PER_BATCH)

    def in_comments(paths: list[str]) -> Iterator[list[Finding]]:
        return map(files.placed, paths, build.workers.map(read_comments, map(files.comments, paths), _PER_BATCH // 10))

    update = partial(_update_readings, build, _CLASSIFIER_VERSION)
    stamps = {sha: f"{stamp} {is_huge:d}" for sha, stamp in discussions.stamps().items()}
    differing = [
        update(CHANGES, stamps, in_changes, are_new=bool(last_read)),
        update(CLOSED_THREADS, {key: each.digest for key, each in threads.items()}, in_threads),
        update(COMMENTS, files.stamps, in_comments),
    ]
    # Most new changes hold no decision, and then the stored decisions need no update.
    if any(differing):
        build.mark_changed(_FINDINGS)


def _decision_inputs(build: RepositoryBuild) -> Inputs:
    return {
        "version": _CLASSIFIER_VERSION,
        "read": build.revision(PAST, THREADS),
        "found": build.revision(_FINDINGS),
        # With a second repository, titles name theirs.
        "several": has_several(build.store, build.project.id),
    }


def _store_decisions(build: RepositoryBuild, changed: Changed) -> None:
    discussions = Discussions(build.store, build.repository)
    store_decisions(build.store, build.repository, discussions, only_grew=changed.keys() == {"found"})


def _doc_inputs(build: RepositoryBuild) -> Inputs:
    return {"version": _DOCS_VERSION, "read": build.revision(HISTORY, CODE_TOPIC)}


def _read_docs(build: RepositoryBuild, _: Changed) -> None:
    from engram.decisions.docs.indexing import read_docs

    read_docs(build, _DOCS_VERSION)


def _extract_with_model(build: Build, _: Changed) -> None:
    """A model that fails or runs out of tokens leaves a note, and does not fail the build."""
    if not build.options.llm:
        return
    from engram.decisions.extraction.llm import ThreadReader
    from engram.models.language import LanguageModel
    from engram.models.tiers import ModelFailure

    model = LanguageModel(private=False)
    reader = ThreadReader(model)
    stopped = ""
    try:
        for repository, checkout in build.checkouts if model else ():
            _read_with_model(build.of(repository, checkout), reader.read)
    except ModelFailure as failure:
        stopped = f" It stopped early, and the next `build --llm` goes on: {failure}."
    build.totals.update(llm_threads=reader.threads, llm_tokens=model.meter.tokens)
    build.notes += model.skipped if stopped else model.notes
    if model or model.failures:
        spent = f"{model.meter.tokens:,} of {model.meter.cap:,} tokens"
        build.notes.append(f"The language model read {count(reader.threads, 'new thread')} for {spent}.{stopped}")
    else:
        build.notes.append("--llm found no language model to use: name one in the setting llm (ENGRAM_LLM).")


def _lapse_inputs(build: Build) -> Inputs:
    revision = partial(build.store.repository_revision, build.project.id)
    return {
        str(each.id): (_LAPSES_VERSION, revision(each.id, PAST, CODE_TOPIC, record.DECISIONS))
        for each in repositories(build.store, build.project.id)
    }


def _start_lapses(build: Build, changed: Changed) -> Background:
    store, project_id = build.store, build.project.id

    def save(rows: list[tuple[int, str, str, int]]) -> None:
        if store.replace_rows("lapses", "project_id", project_id, rows, ["project_id", "decision_id"]):
            store.mark_changed(project_id, record.DECISIONS)

    job = build.workers.submit(_lapses, store, project_id, list(map(int, changed)))
    return Background(f"Checking which decisions of {build.project.name} still hold", job, save)


def _lapses(store: Store, project_id: int, changed: list[int]) -> list[tuple[int, str, str, int]]:
    from engram.decisions.lapsing import find_lapses

    with store.reading():
        return [(project_id, *lapse) for lapse in find_lapses(store, project_id, changed)]


def _report(build: Build) -> None:
    sql = "SELECT count(*) FROM decisions WHERE project_id = ?"
    build.totals["decisions"] = build.store.value(sql, (build.project.id,))


FINDINGS = RepositoryStep("findings", _find, _finding_inputs, fills=("readings",))
DECISIONS = RepositoryStep("decisions", _store_decisions, _decision_inputs, report=_report)
DOCS = RepositoryStep("docs", _read_docs, _doc_inputs, fills=("docs", "absent_names"))
# It has no inputs, so that each reply is committed as soon as it is paid for.
LLM_DECISIONS = Step("llm decisions", _extract_with_model)
LAPSES = Step("lapses", _start_lapses, _lapse_inputs)


def _read_with_model(build: RepositoryBuild, read: Callable[[Discussion], list[Finding]]) -> None:
    """If the model fails, what it found so far is kept."""
    discussions = Discussions(build.store, build.repository)

    def in_changes(shas: list[str]) -> Iterator[list[Finding]]:
        return map(partial(_verbatim, read), discussions.of_changes(shas))

    try:
        _update_readings(build, _LLM_VERSION, LLM, discussions.stamps(), in_changes)
    finally:
        store_decisions(build.store, build.repository, discussions)


def _update_readings(
    build: RepositoryBuild,
    version: int,
    reader: str,
    stamps: Mapping[str, str],
    read: Callable[[list[str]], Iterator[list[Finding]]],
    *,
    are_new: bool = False,
) -> bool:
    """Read the texts whose stamp is new, and store each result as it comes. Returns whether a decision may differ.

    `stamps` has all texts, unless they `are_new`: then it has only those that follow what is stored.
    """
    store, repository, owner = build.store, build.repository, (build.repository.id, reader)
    sql = "SELECT sha, stamp FROM readings WHERE repository_id = ? AND reader = ?"
    known = {} if are_new else dict(store.rows(sql, owner))
    gone = [(*owner, key) for key in known.keys() - stamps.keys()]
    store.execute_many("DELETE FROM readings WHERE repository_id = ? AND reader = ? AND sha = ?", gone)
    unread = [key for key, stamp in stamps.items() if known.get(key) != f"{version} {stamp}"]
    differs = bool(gone)
    for done, (key, findings) in enumerate(zip(unread, read(unread), strict=True)):
        if done % _PER_BATCH == 0 or reader == LLM:
            build.progress(f"Finding the decisions of {repository.name}", done, len(unread))
        found = json.dumps(findings)
        differs = differs or found != (store.value(_FOUND, (*owner, key)) or "[]")
        store.execute("REPLACE INTO readings VALUES (?, ?, ?, ?, ?)", (*owner, key, f"{version} {stamps[key]}", found))
    return differs


def _verbatim(read: Callable[[Discussion], list[Finding]], discussion: Discussion) -> list[Finding]:
    texts = {each.source: each.text for each in discussion.passages}
    return [each for each in read(discussion) if each.quote.strip() and each.quote in texts[each.source]]
