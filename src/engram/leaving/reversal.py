"""What if a decision were reversed: the same queries on the graph and on a fork in which it has just ended."""

import math
import re
from collections import Counter

from engram.core.answer import Answer, Node, Row
from engram.core.errors import BadInput
from engram.core.text import count, listing, shorten
from engram.decisions import lookup
from engram.decisions.lookup import IN_FORCE
from engram.decisions.relevance import decisions_about
from engram.graph.fork import fork
from engram.graph.inquiry import Inquiry
from engram.leaving.difference import difference, first_of_each_kind, some
from engram.leaving.docs_affected import REVERSAL, docs_affected

# The share of a decision's weighted terms that a later one on the same files must have, to be about the same thing.
_SAME_MATTER = 0.3
_NEAR_MATCHES = 3

_END = """
MATCH (decision:Decision {id: $id})
SET decision.valid_to = $as_of
CREATE (reversal:Decision {id: $reversal, origin: 'user', title: 'Reverse: ' + decision.title, terms: decision.terms,
        at: $as_of, valid_from: $as_of, valid_to: $as_of + 1, pauses: []})-[:SUPERSEDES]->(decision)
WITH decision, reversal
OPTIONAL MATCH (decision)-[:AFFECTS]->(module:Module) WITH decision, reversal, collect(module) AS modules
OPTIONAL MATCH (decision)-[:ABOUT]->(topic:Topic) WITH reversal, modules, collect(topic) AS topics
FOREACH (module IN modules | CREATE (reversal)-[:AFFECTS]->(module))
FOREACH (topic IN topics | CREATE (reversal)-[:ABOUT]->(topic))"""

# What it replaced holds again, unless something else replaced that too.
_RESTORE = f"""
MATCH (reversed:Decision {{id: $id}})-[:SUPERSEDES]->(older:Decision) WHERE older.valid_to > 0
OPTIONAL MATCH (older)<-[:SUPERSEDES]-(decision:Decision) WHERE {IN_FORCE}
WITH older, count(decision) AS rivals WHERE rivals = 0
SET older.valid_to = $as_of + 1, older.pauses = []"""

_ALL_IN_FORCE = f"MATCH (decision:Decision) WHERE {IN_FORCE} RETURN decision.id AS id, decision.terms AS terms"

_LATER = f"""
MATCH (reversed:Decision {{id: $id}})
OPTIONAL MATCH (reversed)-[:AFFECTS]->(place) WHERE place:File OR place:Directory
OPTIONAL MATCH (reversed)-[:DECIDED_IN]->(source)
WITH reversed, collect(DISTINCT id(place)) AS places, collect(source.name)[0] AS source
MATCH (decision:Decision) WHERE {IN_FORCE} AND decision.at > reversed.at AND decision.origin <> 'interview'
OPTIONAL MATCH (decision)-[:AFFECTS]->(shared) WHERE id(shared) IN places
WITH decision, source, collect(shared.name) AS shared WHERE size(shared) > 0 OR decision.quote CONTAINS source
RETURN decision.id AS id, decision.quote AS quote, source, shared ORDER BY decision.at, id"""


def what_if_reverse(inquiry: Inquiry, text: str, limit: int) -> Answer:
    decision = _find(inquiry, text)
    if isinstance(decision, Answer):
        return decision
    statement = shorten(decision["statement"], 100)
    if decision["status"] != "in_force":
        if decision["superseded_by"]:
            inquiry.note(f"It gave way to {listing(decision['superseded_by'])}.")
        return inquiry.no_evidence(f"“{statement}” is not in force on that day, so there is nothing to reverse.")
    before = {row["id"]: row["terms"].split() for row in inquiry.rows(_ALL_IN_FORCE)}
    with fork(inquiry.graph) as copy:
        supposed = inquiry.elsewhere(copy)
        supposed.suppose(_END, id=decision["id"], reversal=REVERSAL)
        supposed.suppose(_RESTORE, id=decision["id"])
        returning = sorted({row["id"] for row in supposed.rows(_ALL_IN_FORCE)} - {REVERSAL, *before})
        built_on = _built_on(supposed, decision["id"], before)
        docs = docs_affected(inquiry, supposed, decision["id"])
    back, later = lookup.describe(inquiry, returning), lookup.describe(inquiry, list(built_on))
    inquiry.link(Node("Scenario", "reversal"), "REVERSES", lookup.decision_node(decision))
    lookup.trace(inquiry, [decision, *back[:limit], *later[:3]])
    rows = first_of_each_kind(
        inquiry,
        limit,
        [_row(decision, "reversed", "reversed")],
        [_row(each, "comes back into force", "in_force") for each in back],
        [_row(each, f"built on it: {built_on[each['id']]}", "in_doubt") for each in later],
        docs,
    )
    summary = (
        f"If “{statement}” were reversed, {count(len(later), 'later decision')} built on it would be in doubt, "
        f"{len(back):,} would come back into force, and {count(len(docs), 'doc')} would need rewriting."
    )
    totals = {"decision": decision["id"], "built_on": len(later), "restored": len(back), "docs": len(docs)}
    return inquiry.answer(summary, rows, totals)


def _find(inquiry: Inquiry, text: str) -> Row | Answer:
    """By id, or by words that fit one decision."""
    try:
        return lookup.require_decision(inquiry, text)
    except BadInput:
        found = [each for each in decisions_about(inquiry, text, 2 * _NEAR_MATCHES) if each["origin"] != "interview"]
    wanted = " ".join(text.casefold().split())
    found = [each for each in found if wanted in each["statement"].casefold()] or found
    if len(found) == 1:
        return found[0]
    for each in found[:_NEAR_MATCHES]:
        inquiry.note(f"Did you mean {each['id']}, “{shorten(each['statement'], 100)}”?")
    reason = "Several decisions fit" if found else "No one decision has the id or words"
    return inquiry.no_evidence(
        f"{reason} '{shorten(text, 60)}': give an id that `engram why` shows.",
        {"near_matches": [each["id"] for each in found[:_NEAR_MATCHES]]},
    )


def _built_on(inquiry: Inquiry, reversed_id: str, terms: dict[str, list[str]]) -> dict[str, str]:
    """By id, with the reason: those that cite its change, or speak of the same thing on the same files."""
    spread = Counter(term for each in terms.values() for term in set(each))
    weights = {term: math.log(1 + len(terms) / spread[term]) for term in terms[reversed_id]}
    found = []
    for row in inquiry.rows(_LATER, id=reversed_id):
        common = weights.keys() & terms.get(row["id"], ())
        likeness = sum(weights[term] for term in common) / (sum(weights.values()) or 1)
        if row["source"] and re.search(rf"(?<!\w){re.escape(row['source'])}(?!\w)", row["quote"]):
            found.append((2.0, row["id"], f"it cites {row['source']}"))
        elif row["shared"] and likeness >= _SAME_MATTER:
            found.append((likeness, row["id"], f"the same subject in {some(sorted(row['shared']), 2)}"))
    return {key: reason for _, key, reason in sorted(found, key=lambda each: -each[0])}


def _row(decision: Row, effect: str, after: str) -> Row:
    more = {key: decision[key] for key in ("id", "quote", "url", "person", "paths")}
    return difference("decision", decision["statement"], effect, decision["status"], after, **more)
