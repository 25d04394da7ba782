"""Checks each thing that Engram relies on, and says how to fix what is wrong."""

import os
import sqlite3
import stat
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from engram.app.freshness import hook_log
from engram.app.session import Session
from engram.core import settings
from engram.core.answer import Answer, Row
from engram.core.errors import EngramError
from engram.core.text import count, decode, listing, shorten
from engram.memory import vectors
from engram.memory.dream.reports import dream_health
from engram.memory.embedding import mismatch
from engram.models.embedder import chosen_name, load_embedder
from engram.models.files import ModelUnavailable
from engram.models.tiers import configured_tiers
from engram.sources.forges import connect, find_access, forge_of
from engram.sources.git.program import git_text
from engram.sources.git.remote import GITHUB, GITLAB
from engram.sources.hosting import NoAccess
from engram.store.graph.client import Graph
from engram.store.graph.engine import Engine
from engram.store.projects import Repository, all_projects, repositories

# A status and its detail. With a warning, Engram still works.
type CheckResult = tuple[Literal["ok", "warning", "failed"], str]
type Check = Callable[[Session, bool], Iterator[CheckResult]]


def run_checks(session: Session, *, offline: bool, download: bool) -> Answer:
    if download:
        session.progress("Downloading the embedder", 0, 0)
        load_embedder(chosen_name())
    rows = [row for name, check in _CHECKS.items() for row in _run(name, check, session, offline)]
    failed, warned = (
        list(dict.fromkeys(row["check"] for row in rows if row["status"] == each)) for each in ("failed", "warning")
    )
    summary = (
        f"Engram works, with {count(len(warned), 'warning')}: {listing(warned)}." if warned else "Everything works."
    )
    summary = f"Needs fixing: {listing(failed)}." if failed else summary
    return Answer(summary=summary, rows=rows, totals={"failed": len(failed), "warnings": len(warned)})


def _run(name: str, check: Check, session: Session, offline: bool) -> Iterator[Row]:
    session.progress(f"Checking: {name}", 0, 0)
    results: list[CheckResult] = []
    try:
        results += check(session, offline)
    except sqlite3.Error as error:
        results.append(("failed", str(session.store.explain(error))))
    except EngramError as error:
        results.append(("failed", str(error)))
    except OSError as error:
        results.append(("failed", f"cannot use {error.filename}: {error.strerror}; check its permissions"))
    return ({"check": name, "status": status, "detail": detail} for status, detail in results)


def _settings(_: Session, __: bool) -> Iterator[CheckResult]:
    file = settings.config_file()
    if unknown := settings.unknown_names():
        advice = "check the spelling, and put settings under no [section]"
        yield "warning", f"{file} sets {listing(unknown)}, which Engram does not read: {advice}"
    else:
        yield "ok", str(file) if file.exists() else f"the defaults, as there is no {file}"


def _git(_: Session, __: bool) -> Iterator[CheckResult]:
    yield "ok", git_text(Path(tempfile.gettempdir()), "version")


def _store(session: Session, _: bool) -> Iterator[CheckResult]:
    store = session.store
    if not store.exists():
        yield "warning", f"there is no {store.path} yet: run `engram build` in a repository"
        return
    if (verdict := store.value("PRAGMA integrity_check(1)")) != "ok" or store.rows("PRAGMA foreign_key_check"):
        fault = shorten(verdict if verdict != "ok" else "a row points at nothing", 120)
        yield "failed", f"{store.path} is damaged ({fault}): restore a backup, or `engram import` an export"
        return
    if not os.access(store.path, os.W_OK):
        yield "failed", f"{store.path} is not writable: check its owner and permissions"
    size, projects = store.path.stat().st_size / 2**20, count(len(all_projects(store)), "project")
    yield "ok", f"{store.path}: {projects}, {size:,.1f} MB, format {store.value('PRAGMA user_version')}"
    yield from _private(store.path, "600")
    for project in all_projects(store):
        if store.is_unfinished(project.id) and not store.build_is_running(project.id):
            yield "warning", f"the last build of {project.name} did not finish: run `engram build` again"
    for each in repositories(store):
        if not Path(each.git_folder).exists():
            yield "warning", f"{each.name} is no longer at {each.folder}: run `engram build` where it is now"


def _cache(_: Session, __: bool) -> Iterator[CheckResult]:
    folder = settings.private_folder(settings.cache_folder())
    with tempfile.TemporaryFile(dir=folder):
        yield "ok", str(folder)
    yield from _private(folder, "700")


def _private(path: Path, mode: str) -> Iterator[CheckResult]:
    if os.name == "posix" and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        yield "warning", f"others can read {path}: run `chmod {mode}` on it"


def _engine(session: Session, offline: bool) -> Iterator[CheckResult]:
    if session.team_server:
        names = [] if offline else [row["project"] for row in session.team_server.post("projects", {}).rows]
        holding = "was not asked" if offline else f"has {listing(names) or 'no project yet'}"
        yield "ok", f"the team's server at {session.team_server.address} {holding}"
    elif server := session.graphs.server:
        graphs = "was not asked" if offline else f"has {count(len(session.graphs.projects_on_server()), 'project')}"
        yield "ok", f"the FalkorDB server at {server.address} {graphs}"
        if server.row_cap > 0:
            yield "warning", f"it cuts results off at {server.row_cap:,} rows: set RESULTSET_SIZE -1"
    else:
        engine = Engine()
        try:
            Graph(engine.connect(), "trial").write("CREATE (:Trial)")
        finally:
            engine.close()
        yield "ok", "embedded FalkorDB starts and answers"


def _embedder(session: Session, offline: bool) -> Iterator[CheckResult]:
    store, name = session.store, chosen_name()
    if name == "none" or (offline and ":" in name):
        yield "ok", "turned off, so recall searches by keyword only" if name == "none" else f"{name} was not asked"
        return
    try:
        used = vectors.embedder_for(store, download=False) if store.exists() else load_embedder(name, download=False)
        used.query("a trial")
    except ModelUnavailable as reason:
        yield "warning", f"{reason}; search uses keywords only until `engram doctor --download` or an ingest gets it"
        return
    yield "ok", used.name
    yield from (("warning", note) for note in mismatch(used.name))
    if store.exists() and (waiting := vectors.waiting(store)):
        yield "warning", f"{count(waiting, 'passage')} without a vector: run `engram ingest`"


def _language_models(_: Session, offline: bool) -> Iterator[CheckResult]:
    if not (tiers := configured_tiers()):
        yield "ok", "none is configured, so only rules are used; the setting llm adds one"
    for tier in tiers:
        usable = not tier.obstacle(private=False)
        fault = tier.fault_of_own_server() if usable and not offline else ""
        yield "ok" if usable and not fault else "failed", f"{tier.name}: {fault or tier.state}"


def _token(forge: str, session: Session, offline: bool) -> Iterator[CheckResult]:
    here = session.checkout_here
    remotes = [here.remote if here else None, *(each.remote for each in _stored_repositories(session))]
    remote = next((each for each in remotes if forge_of(each) == forge), None)
    if remote is None:
        if forge == GITHUB:
            yield "ok", "no repository here is on GitHub, so no token is needed"
        return
    try:
        access = find_access(remote)
    except NoAccess as reason:
        yield "warning", f"pull requests and issues are not read, as {reason}"
        return
    if not offline:
        with connect(access, patient=False) as fetcher:
            fetcher.try_token()
    yield "ok", "there is a token, which was not tried" if offline else f"the token can read {remote.path}"


def _stored_repositories(session: Session) -> list[Repository]:
    try:
        return repositories(session.store)
    except (EngramError, sqlite3.Error):  # The store's own check reports it.
        return []


def _dream(session: Session, _: bool) -> Iterator[CheckResult]:
    if session.store.exists():
        health = dream_health(session.store)
        yield "ok" if health.ok else "warning", health.text


def _hooks(_: Session, __: bool) -> Iterator[CheckResult]:
    log = hook_log()
    if log.is_file() and (lines := decode(log.read_bytes()).strip().splitlines()):
        yield "warning", f"{shorten(lines[-1], 200)} (see {log}, and delete it once this is fixed)"


_CHECKS: dict[str, Check] = {
    "settings": _settings,
    "git": _git,
    "store": _store,
    "cache": _cache,
    "engine": _engine,
    "embedder": _embedder,
    "language model": _language_models,
    "GitHub": partial(_token, GITHUB),
    "GitLab": partial(_token, GITLAB),
    "dream": _dream,
    "hooks": _hooks,
}
