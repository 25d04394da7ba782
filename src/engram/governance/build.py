"""The build step of this subject. With nothing new it makes one query, and without governance files little more."""

from engram.core.clock import FOREVER
from engram.core.text import count, listing
from engram.governance import topics
from engram.history.build import Build
from engram.history.naming import Names
from engram.history.topics import HISTORY
from engram.threads.topics import THREADS

# Raise it when the same files or posts would be read differently, so that the next build does so.
_METHOD = "2"
_MOST_NOTES = 5

_LIKELY_PATH = """(path LIKE '%OWNERS' OR path IN ('OWNERS_ALIASES', 'sigs.yaml') OR path LIKE '%/kep.yaml'
  OR (path LIKE '%.m%d%' AND (path LIKE '%adr%' OR path LIKE '%decision%' OR path LIKE '%architecture/0%')))"""
_CANDIDATES = f"""
SELECT path FROM files WHERE repository_id = :id AND {_LIKELY_PATH}
UNION SELECT path FROM places WHERE repository_id = :id AND {_LIKELY_PATH}
UNION SELECT file FROM governance_facts WHERE repository_id = :id"""

_CURRENT = f"""
FROM governance_facts WHERE valid_to = {FOREVER}
AND repository_id IN (SELECT id FROM repositories WHERE project_id = ?)"""
_TOTALS = f"SELECT kind || 's', count(*) {_CURRENT} AND kind IN ('rule', 'team', 'proposal') GROUP BY kind"
_PROBLEMS = f"SELECT repository_id, fact ->> 0, line, fact ->> 2 {_CURRENT} AND kind = 'problem' ORDER BY 1, 2, 3"


def update(build: Build) -> None:
    """Store what is new in rules, teams, proposals and approvals."""
    store, project_id = build.store, build.project.id
    if store.value("SELECT stamp FROM governance_stamps WHERE project_id = ?", (project_id,)) != _stamp(build):
        with store.writing():
            _read_files(build)
            if store.value("SELECT 1 FROM threads LIMIT 1"):
                from engram.governance.thread_approvals import update_approvals

                update_approvals(store, project_id, _METHOD)
            store.execute("REPLACE INTO governance_stamps VALUES (?, ?)", (project_id, _stamp(build)))
    build.totals.update(store.rows(_TOTALS, (project_id,)))
    _note_problems(build)


def _stamp(build: Build) -> str:
    revisions = build.store.revisions(build.project.id)
    # Only the repositories of this run are read, so another run may have more to do.
    read = [str(repository.id) for repository, _ in build.checkouts]
    return " ".join([_METHOD, revisions.get(HISTORY, ""), revisions.get(THREADS, ""), *read])


def _read_files(build: Build) -> None:
    store, project_id = build.store, build.project.id
    candidates = {each: [path for (path,) in store.rows(_CANDIDATES, {"id": each[0].id})] for each in build.checkouts}
    if not any(candidates.values()) and not store.rows(_TOTALS, (project_id,)):
        return
    from engram.governance.accounts import register_named_people
    from engram.governance.proposal_updates import update_proposals
    from engram.governance.reading import Reader
    from engram.governance.stored_proposals import stored_proposals

    before = stored_proposals(store, project_id)
    changed = [Reader(build, *each).read(paths, _METHOD) for each, paths in candidates.items() if paths]
    if any(changed):
        register_named_people(store, project_id)
        store.mark_changed(project_id, topics.FACTS)
    update_proposals(build, before)


def _note_problems(build: Build) -> None:
    problems = build.store.rows(_PROBLEMS, (build.project.id,))
    if not problems:
        return
    names = Names(build.store, build.project.id)
    places: dict[str, list[str]] = {}
    for repository_id, file, line, message in problems:
        places.setdefault(message, []).append(f"{names.path(repository_id, file)}:{line}")
    for message, found in list(places.items())[:_MOST_NOTES]:
        more = [f"{len(found) - _MOST_NOTES:,} more"] * (len(found) > _MOST_NOTES)
        build.notes.append(f"{listing(found[:_MOST_NOTES] + more)}: {message}.")
    if len(places) > _MOST_NOTES:
        build.notes.append(f"`engram drift` lists all {count(len(problems), 'problem')}.")
