"""The graph layers for interview answers, the measurements of modules, and triage."""

from collections import Counter
from collections.abc import Iterator

from engram.decisions.record import ids_by_source
from engram.history import topics as history
from engram.history.changes.stored import NOW
from engram.history.people.resolving import counted_people
from engram.people.expertise.importance import SURVEYS
from engram.people.leaving.presence import PRESENCE
from engram.people.leaving.stored_answers import ANSWERS, stored_answers
from engram.people.leaving.tags import TAG_LAYER
from engram.store.database import Store
from engram.store.graph.layer import Edges, Layer, Nodes, Table
from engram.store.projects import IN_PROJECT, Project

_LATER_MODULES = """
SELECT name || ':' || later.module
FROM repositories
CROSS JOIN places AS asked ON asked.repository_id = repositories.id
CROSS JOIN places AS later ON later.repository_id = repositories.id AND later.file_id = asked.file_id
WHERE project_id = :project AND name = :repository AND asked.module = :path
  AND asked.valid_from <= :at AND :at < asked.gone_at AND later.gone_at > :now
ORDER BY later.module"""
_SURVEYS = """
SELECT name || ':' || module, lines, users, explained FROM module_surveys JOIN repositories ON id = repository_id
WHERE project_id = ?"""
# The first reply to each issue from a person other than its author.
_FIRST_REPLIES = f"""
SELECT replier.person_id, threads.id, min(at) FROM threads JOIN posts ON thread_id = threads.id
JOIN signatures AS replier ON replier.id = posts.author_id JOIN people ON people.id = replier.person_id
LEFT JOIN signatures AS author ON author.id = threads.author_id
WHERE threads.kind = 'issue' AND {IN_PROJECT} AND NOT people.bot AND NOT excluded
  AND replier.person_id IS NOT author.person_id
GROUP BY threads.id"""


def _captures(store: Store, project: Project) -> Iterator[Table]:
    answers = stored_answers(store, project.id)
    person_of = counted_people(store, project.id) if answers else {}
    answers = [each for each in answers if each.author_id in person_of]
    now = store.value(NOW, (project.id,)) or 0
    decisions = ids_by_source(store, project.id, "interview")
    assets = {
        each.id: tuple(
            sorted({*each.modules, *(_moved_to(store, project.id, m, each.tree_at, now) for m in each.modules)})
        )
        for each in answers
    }
    # Queries never look past the latest change, so `valid_from` is capped at that time.
    rows = [
        (each.id, each.subject, each.question, each.text, each.denial, each.outcome, each.holds, bool(each.explains),
         each.place and "::".join(each.place[1:]), assets[each.id], decisions.get(each.source), each.answered_at,
         min(each.answered_at, now))
        for each in answers
    ]  # fmt: skip
    said = ("subject", "question", "text", "denial", "outcome", "holds", "explains", "place", "assets", "decision")
    yield Nodes("Capture", (*said, "at", "valid_from"), rows)
    people = sorted({person_of[each.author_id] for each in answers})
    yield Nodes("Scenario", (), [(person,) for person in people])
    yield Edges("Scenario", "REMOVES", "Person", (), [(person, person) for person in people])
    yield Edges("Scenario", "HAS", "Capture", (), [(person_of[each.author_id], each.id) for each in answers])
    yield Edges("Capture", "DOCUMENTS", "Module", (), [(key, each) for key in assets for each in assets[key]])
    yield Edges("Capture", "EXPLAINS", "Decision", (), [(each.id, each.decision_id) for each in answers])
    unsettled = [(each.id, each.decision_id) for each in answers if each.denial and not each.outcome]
    yield Edges("Capture", "CONTRADICTS", "Decision", (), unsettled)


def _moved_to(store: Store, project_id: int, module: str, at: int, now: int) -> str:
    """The module that now contains most of the files that `module` had at time `at`."""
    repository, _, path = module.partition(":")
    asked = {"project": project_id, "repository": repository, "path": path, "at": at, "now": now}
    later = Counter(each for (each,) in store.rows(_LATER_MODULES, asked)) if at < now else None
    return str(later.most_common(1)[0][0]) if later else module


def _surveys(store: Store, project: Project) -> Iterator[Table]:
    yield Nodes("Survey", ("lines", "users", "explained"), store.rows(_SURVEYS, (project.id,)))


def _triage(store: Store, project: Project) -> Iterator[Table]:
    yield Edges("Person", "TRIAGED", "Issue", ("at",), store.rows(_FIRST_REPLIES, (project.id,)))


LAYERS = (
    Layer("captures", (ANSWERS, history.HISTORY, history.IDENTITY), _captures, version=4),
    Layer("surveys", (SURVEYS,), _surveys),
    Layer("triage", (history.THREADS, history.IDENTITY), _triage, version=2),
    TAG_LAYER,
)
DERIVATIONS = (PRESENCE,)
