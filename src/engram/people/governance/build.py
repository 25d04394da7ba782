"""The build step that stores ownership rules, teams, proposals and approvals."""

from dataclasses import replace

from engram.core.clock import FOREVER
from engram.core.text import count, listing
from engram.history.build import Build, Step
from engram.history.naming import Names
from engram.history.topics import HISTORY, THREADS
from engram.people.governance import FACTS
from engram.sources.git.checkout import Checkout
from engram.store.database import Changed, Inputs
from engram.store.projects import Repository

# Bump when parsing changes; the next build then re-reads every file and post.
_VERSION = "3"
_MOST_NOTES = 5

_LIKELY_PATH = """(path LIKE '%OWNERS' OR path IN ('OWNERS_ALIASES', 'sigs.yaml') OR path LIKE '%/kep.yaml'
  OR path LIKE '%.adr-dir' OR path LIKE '%adr.yml' OR path LIKE '%.adr.json' OR path LIKE '%.log4brains.yml'
  OR (path GLOB '*[0-9]*'
      AND (path LIKE '%.m%d%' OR path LIKE '%.rst' OR path LIKE '%.txt' OR path LIKE '%.a%doc')))"""
_CANDIDATES = f"""
SELECT path FROM files WHERE repository_id = :id AND {_LIKELY_PATH}
UNION SELECT path FROM places WHERE repository_id = :id AND {_LIKELY_PATH}
UNION SELECT file FROM governance_facts WHERE repository_id = :id"""

_CURRENT = f"""
FROM governance_facts WHERE valid_to = {FOREVER}
AND repository_id IN (SELECT id FROM repositories WHERE project_id = ?)"""
_TOTALS = f"SELECT kind || 's', count(*) {_CURRENT} AND kind IN ('rule', 'team', 'proposal') GROUP BY kind"
_PROBLEMS = f"SELECT repository_id, fact ->> 0, line, fact ->> 2 {_CURRENT} AND kind = 'problem' ORDER BY 1, 2, 3"


def _inputs(build: Build) -> Inputs:
    # Keyed by repository, because a build reads only the repositories that it was given.
    return {str(pair[0].id): (_VERSION, build.of(*pair).revision(HISTORY, THREADS)) for pair in build.checkouts}


def _update(build: Build, changed: Changed) -> None:
    _read_files(replace(build, checkouts=[pair for pair in build.checkouts if str(pair[0].id) in changed]))
    if build.store.value("SELECT 1 FROM threads LIMIT 1"):
        from engram.people.governance.approvals import update_approvals

        update_approvals(build.store, build.project.id, _VERSION)


def _read_files(build: Build) -> None:
    store, project_id = build.store, build.project.id
    candidates = {each: [path for (path,) in store.rows(_CANDIDATES, {"id": each[0].id})] for each in build.checkouts}
    if not any(candidates.values()) and not store.rows(_TOTALS, (project_id,)):
        return
    from engram.people.governance.fact_reader import FactReader
    from engram.people.governance.facts import register_named_people
    from engram.people.governance.proposal_updates import update_proposals
    from engram.people.governance.stored_proposals import stored_proposals

    before = stored_proposals(store, project_id)
    changed = []

    def read(repository: Repository, checkout: Checkout) -> None:
        if paths := candidates[repository, checkout]:
            changed.append(FactReader(build, repository, checkout).read(paths, _VERSION))

    build.for_each(read)
    if any(changed):
        register_named_people(store, project_id)
        store.mark_changed(project_id, FACTS)
    update_proposals(build, before)


def _report(build: Build) -> None:
    build.totals.update(build.store.rows(_TOTALS, (build.project.id,)))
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


GOVERNANCE = Step("governance", _update, _inputs, _report)
