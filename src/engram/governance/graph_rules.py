"""Reads rules, and whom they name, from the graph."""

from engram.core.answer import Node, Row
from engram.core.text import shorten
from engram.governance.facts import overlap
from engram.governance.rulebook import Listing, Rule, Rulebook, folders_above
from engram.governance.targets import Target
from engram.graph.client import Graph
from engram.graph.inquiry import Inquiry
from engram.history.naming import path_id
from engram.sources.ownership.records import APPROVER, EMERITUS, REQUIRED_REVIEWER, REVIEWER, Terms

RELATIONS = {
    APPROVER: "APPROVER_IN",
    REVIEWER: "REVIEWER_IN",
    REQUIRED_REVIEWER: "REQUIRED_REVIEWER_IN",
    EMERITUS: "EMERITUS_IN",
}
RULE_PROPERTIES = ("id", "name", "repository", "line", "rank", "valid_from", "valid_to")
_MOST_PROBLEMS = 3
_ROLES = {relation: role for role, relation in RELATIONS.items()}

# What held at some time between $since and $as_of.
_WITH_HOLDERS = f"""
WHERE rule.valid_from <= $as_of AND $since < rule.valid_to
WITH DISTINCT rule
OPTIONAL MATCH (rule)<-[listed:{"|".join(_ROLES)}]-(holder)
WHERE listed.valid_from <= $as_of AND $since < listed.valid_to
OPTIONAL MATCH (holder)<-[belongs:MEMBER_OF]-(member)
WHERE belongs.valid_from <= $as_of AND $since < belongs.valid_to
WITH rule, listed, holder, belongs, coalesce(member, holder) AS named
RETURN properties(rule) AS rule, collect(CASE WHEN named.handle IS NOT NULL OR named.opaque THEN {{
  person: CASE WHEN named.opaque THEN NULL ELSE named.id END, name: coalesce(named.handle, named.name),
  alias: CASE WHEN belongs IS NULL THEN '' ELSE holder.name END, relation: type(listed),
  written: coalesce(belongs.written, listed.written), listed: [listed.valid_from, listed.valid_to],
  departed: coalesce(named.departed_at <= $as_of, false),
  belongs: [coalesce(belongs.valid_from, 0), coalesce(belongs.valid_to, listed.valid_to)]}} END) AS holders"""

_ALL = "MATCH (rule:Rule)" + _WITH_HOLDERS

# A path that does not exist yet starts from the folders above it that do.
_UP_THE_TREE = f"""
UNWIND $places AS id
MATCH (start:Directory {{id: id}}) WITH start
MATCH (start)-[:CHILD_OF*0..]->(folder:Directory) WITH DISTINCT folder
MATCH (folder)<-[:GOVERNS]-(rule:Rule){_WITH_HOLDERS}"""

_PROBLEMS = """
MATCH (problem:Problem) WHERE problem.valid_from <= $as_of AND $as_of < problem.valid_to
RETURN problem.repository AS repository, problem.file AS file, problem.place AS place, problem.message AS message
ORDER BY repository, file, problem.line"""


def load_rulebook(inquiry: Inquiry, *, on: Graph | None = None, ever: bool = False) -> Rulebook:
    """All rules of the day asked about; or with `ever`, of all time until then."""
    return _rulebook(inquiry.rows(_ALL, on=on, since=-1 if ever else inquiry.as_of))


def rules_above(inquiry: Inquiry, targets: list[Target]) -> Rulebook:
    """Only the rules met on the way from these paths to the root."""
    places = {path_id(each.repository, path) for each in targets for path in (each.path, *folders_above(each.path))}
    return _rulebook(inquiry.rows(_UP_THE_TREE, places=sorted(places), since=inquiry.as_of))


def problems(inquiry: Inquiry) -> list[Row]:
    """The lines and files that could not be used: `repository`, `file`, `place` and `message`."""
    return inquiry.rows(_PROBLEMS)


def note_problems(inquiry: Inquiry, targets: list[Target]) -> None:
    """Those in the files that could have had a say over these paths."""
    folders = {(each.repository, path) for each in targets for path in (each.path, *folders_above(each.path))}
    relevant = [
        row
        for row in problems(inquiry)
        for folder, _, name in [row["file"].rpartition("/")]
        if "OWNERS" in name and (row["repository"], "" if name == "CODEOWNERS" else folder) in folders
    ]
    for row in relevant[:_MOST_PROBLEMS]:
        inquiry.note(f"{row['place']}: {row['message']}.")
    if len(relevant) > _MOST_PROBLEMS:
        inquiry.note(f"`engram drift` lists all {len(relevant):,} problems.")


def holder_node(holder: Listing) -> Node:
    return Node("Alias" if holder.person is None else "Person", holder.name)


def rule_node(rule: Rule) -> Node:
    return Node("Rule", shorten(rule.name, 200))


def _rulebook(rows: list[Row]) -> Rulebook:
    rules = []
    for row in rows:
        found = row["rule"]
        terms = Terms(*(found[name] for name in Terms._fields))
        rule = Rule(url=found.get("url"), terms=terms, **{name: found[name] for name in RULE_PROPERTIES})
        rule.listings = [
            Listing(
                each["person"], each["name"], each["alias"], _ROLES[each["relation"]], *span, each["written"],
                each["departed"],
            )
            for each in sorted(row["holders"], key=lambda each: (each["name"], each["alias"], each["listed"]))
            if (span := overlap(each["listed"], each["belongs"]))
        ]  # fmt: skip
        rules.append(rule)
    return Rulebook(sorted(rules, key=lambda rule: (rule.repository, rule.terms.file, rule.rank, rule.line)))
