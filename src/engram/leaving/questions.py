"""The questions of an exit interview, in the order that saves most."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from engram.core import clock
from engram.core.answer import Node, Row
from engram.core.text import listing, shorten
from engram.decisions import lookup
from engram.graph.inquiry import Inquiry
from engram.history.roster import person_node
from engram.leaving.coverage import greedy_cover
from engram.leaving.meter import Exposure, Loss, rounded

# One answer cannot stand for more code than this, so a decision that reaches further is not asked about.
MOST_MODULES = 4
_ROLES = ("made", "authored", "reviewed")
_VERBS = {"AUTHORED": "wrote", "REVIEWED": "reviewed", "COMMENTED": "discussed"}

_THEIR_DECISIONS = f"""
MATCH (person:Person {{id: $person}}) WITH person
CALL {{
  WITH person MATCH (person)<-[:BY]-(decision:Decision) RETURN decision, 0 AS role
  UNION
  WITH person MATCH (person)-[act:AUTHORED|REVIEWED|APPROVED]->()<-[:DECIDED_IN]-(decision:Decision)
  WHERE act.at <= $as_of
  RETURN decision, CASE type(act) WHEN 'AUTHORED' THEN 1 ELSE 2 END AS role
}}
WITH decision, min(role) AS role WHERE {lookup.IN_FORCE} AND decision.origin <> 'interview'
MATCH (decision)-[:AFFECTS]->(module:Module) WHERE module.valid_from <= $as_of AND $as_of < module.valid_to
WITH decision, role, collect(module.id) AS modules, collect(module.kind) AS kinds
RETURN decision.id AS id, role, modules, size([kind IN kinds WHERE kind = 'code']) AS reach
ORDER BY role = 2, decision.confidence DESC, decision.valid_from DESC, id"""

# What they wrote comes first; then what is recent and mostly about this module.
_THEIR_CHANGES = """
MATCH (person:Person {id: $person}) WITH person
MATCH (person)-[act:AUTHORED|REVIEWED|COMMENTED]->(change:Change) WHERE act.at <= $as_of
WITH act, change
MATCH (change)-[touch:TOUCHES]->(file:File) WHERE touch.weight > 0
WITH act, change, file
MATCH (file)-[place:IN]->(module:Module)
WHERE module.id IN $modules AND place.valid_from <= $as_of AND $as_of < place.valid_to
WITH module, act, change, count(file) AS files
WITH module, act, change, exp((act.at - $as_of) / 31536000.0) * files / (change.size + 2.0) AS worth
ORDER BY type(act) = 'AUTHORED' DESC, worth DESC, change.id
RETURN module.id AS module, collect(
  {role: type(act), name: change.name, title: change.title, url: change.url, at: change.at})[..3] AS changes"""


@dataclass(frozen=True)
class Topic:
    """Something to ask about: a decision, or else the one module."""

    exposures: tuple[Exposure, ...]
    decision: str = ""
    role: str = ""

    @property
    def subject(self) -> str:
        return subject_of(self.decision or self.exposures[0].module.id)

    @property
    def points(self) -> float:
        return rounded(sum(each.recoverable for each in self.exposures))


class Question(NamedTuple):
    topic: Topic
    text: str
    # The decision's row, or the person's changes to the module.
    decision: Row | None
    changes: list[Row]


def subject_of(decision_or_module: str) -> str:
    return hashlib.sha256(decision_or_module.encode(errors="replace")).hexdigest()[:8]


def question_id(handle: str, subject: str) -> str:
    """It names the person, so that nothing has to be stored when a question is asked."""
    return f"{handle}-{subject}"


def all_topics(inquiry: Inquiry, person_id: int, lost: Loss) -> list[Topic]:
    """All that the person could be asked, the better first."""
    known = {each.module.id: each for each in lost.exposures}
    decisions = [
        Topic(tuple(known[each] for each in sorted(row["modules"]) if each in known), row["id"], _ROLES[row["role"]])
        for row in inquiry.rows(_THEIR_DECISIONS, person=person_id)
        if row["reach"] <= MOST_MODULES
    ]
    return decisions + [Topic((each,)) for each in lost.exposures]


def plan(topics: Sequence[Topic], answered: Collection[str]) -> list[Topic]:
    """Each topic keeps only the modules that it is first to cover, so its points hold in any order of answering."""
    open_topics = [topic for topic in topics if topic.subject not in answered]
    exposures = {each.module.id: each for topic in open_topics for each in topic.exposures if each.at_risk or each.held}
    weights = {module: each.recoverable for module, each in exposures.items()}
    picks = greedy_cover([[each.module.id for each in topic.exposures] for topic in open_topics], weights)
    return [
        replace(open_topics[pick.position], exposures=tuple(map(exposures.__getitem__, pick.covers))) for pick in picks
    ]


def phrase(inquiry: Inquiry, person_id: int, topics: Sequence[Topic]) -> list[Question]:
    decisions = {
        row["id"]: row for row in lookup.describe(inquiry, [each.decision for each in topics if each.decision])
    }
    modules = [each.exposures[0].module.id for each in topics if not each.decision]
    found = inquiry.rows(_THEIR_CHANGES, person=person_id, modules=modules) if modules else []
    changes = {row["module"]: row["changes"] for row in found}
    questions = []
    for topic in topics:
        if decision := decisions.get(topic.decision):
            questions.append(Question(topic, _about_decision(topic, decision), decision, []))
        else:
            own = changes.get(topic.exposures[0].module.id, [])
            own = [each for each in own if each["role"] == own[0]["role"]]
            questions.append(Question(topic, _about_module(topic.exposures[0], own), None, own))
    return questions


def trace_question(inquiry: Inquiry, handle: str, question: Question) -> None:
    if question.decision:
        lookup.trace(inquiry, [question.decision])
        for each in question.topic.exposures:
            inquiry.link(lookup.decision_node(question.decision), "AFFECTS", each.module.node)
    for change in question.changes:
        title = f"{change['name']} {change['title']}"
        inquiry.link(person_node(handle), change["role"], Node("Change", title, change["name"]))
        inquiry.cite(f"{title} ({clock.day(change['at'])})", change["url"])
    for each in question.topic.exposures:
        inquiry.link(person_node(handle), "KNOWS", each.module.node)


def _about_decision(topic: Topic, decision: Row) -> str:
    did = {"made": "decided", "authored": "wrote the change that decided", "reviewed": "reviewed the decision"}
    places = listing([each.module.name for each in topic.exposures]) or "this code"
    return (
        f"On {decision['valid_from'][:10]} you {did[topic.role]}: “{shorten(decision['statement'], 240)}” "
        f"Does it still hold, what else was considered, and what would break in {places} if someone undid it?"
    )


def _about_module(exposure: Exposure, changes: list[Row]) -> str:
    name, stale = exposure.module.name, exposure.written.stale_docs
    titles = listing([f"“{shorten(each['title'], 90)}” ({each['name']})" for each in changes])
    work = f" You {_VERBS[changes[0]['role']]} {titles}." if changes else ""
    if stale:
        return f"{stale[0]} has fallen behind {name}.{work} What does it get wrong or leave out today?"
    return (
        f"No doc describes {name}.{work} What must the next person know before changing it, "
        "and what goes wrong there that the code does not show?"
    )
