"""What decisions put in the graph. Every command imports this, so slower imports are inside the functions."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from engram.core.clock import FOREVER
from engram.decisions.locations import Locations
from engram.decisions.record import (
    DECISIONS,
    DOCS,
    EXTRACTED,
    Decision,
    Validity,
    stored_decisions,
    validities,
    verdicts,
)
from engram.history.changes.stored import NOW
from engram.history.people.resolving import counted_people
from engram.history.topics import HISTORY, IDENTITY, PAST, TREE
from engram.store.database import Store
from engram.store.graph.layer import Derivation, Edges, Layer, Nodes, Table
from engram.store.projects import IN_PROJECT, Project

_PROPERTIES = (
    "name", "origin", "title", "quote", "source", "url", "confidence", "verdict", "ending", "at",
    "valid_from", "valid_to", "pauses", "terms", "context", "significance", "commits",
)  # fmt: skip

_CHANGES = f"SELECT repository_id, sha, id FROM changes WHERE {IN_PROJECT} AND sha IN (SELECT value FROM json_each(?))"
_LATEST_TIME = f"SELECT max(max(valid_from), max(valid_to % {FOREVER})) FROM decisions WHERE project_id = ?"

_TIDYING, _ORDINARY, _DELIBERATE = 0.25, 1.0, 2.0
_TIDIES = re.compile(
    r"^\W*(?:chore|clean ?up|refactor|style|tests?|docs?)\b"
    r"|^(?:\[[^\]]*\] *|[^:]{1,40}: +)*(?:lets? |let's )?(?:move|rename|inline|extract|split|simplify|reorder|reuse"
    r"|(?:remove|drop|delete) (?:unused|unnecessary|redundant|dead|duplicate))"
    r"|\b(?:refactor\w*|readab\w+|logg(?:ed|ings?)|helpers?|parameters|naming|linter|typos?|for consistency)\b"
)

_TOPICS_PER_DECISION = 3
# A word in more than this share of the decisions is too common to be a topic.
_WIDEST_SHARE = 0.2
# With fewer decisions than this, a word that only one of them uses can be a topic.
_FEW_DECISIONS = 30


def _decision_tables(store: Store, project: Project) -> Iterator[Table]:
    everything = stored_decisions(store, project.id)
    said = verdicts(store, project.id)
    named = json.dumps(list({sha for each in everything for sha in (each.landed_as, each.gone_in) if sha}))
    changes, now = store.rows(_CHANGES, (project.id, named)), store.value(NOW, (project.id,)) or 0
    kept = [_by_now(each, now) for each in everything if said.get(each.id) != "rejected"]
    validity = validities(kept)
    # A rejected decision is never in force, so queries about what is in force need not check verdicts.
    never = Validity(0, 0)
    yield Nodes(
        "Decision", _PROPERTIES, [_node(each, said.get(each.id), validity.get(each.id, never)) for each in everything]
    )
    yield Edges("Decision", "SUPERSEDES", "Decision", (), [(each.id, old) for each in kept for old in each.supersedes])
    person_of = counted_people(store, project.id)
    by = [(each.id, person_of[each.author_id]) for each in everything if each.author_id in person_of]
    yield Edges("Decision", "BY", "Person", (), by)
    change_ids = {(repository_id, sha): change_id for repository_id, sha, change_id in changes}
    made_in = [(each.id, change_ids.get((each.repository_id, each.landed_as))) for each in kept]
    yield Edges("Decision", "DECIDED_IN", "Change", (), made_in)
    # A decision that a person vouched for has this edge too, though it stays in force.
    gone = [each for each in kept if validity[each.id].lapsed or (each.is_vouched and each.gone_in)]
    by_commit = {sha: change_id for (_, sha), change_id in change_ids.items()}
    lapses = [(each.id, by_commit.get(each.gone_in), each.gone_at) for each in gone]
    yield Edges("Decision", "LAPSED_IN", "Change", ("at",), lapses)
    yield from _affected(Locations(store, project.id), everything, {each.id for each in kept})


def _decision_stamp(store: Store, project: Project) -> str:
    """A change that only edits files alters no decision, unless one is dated after the change before it."""
    revisions = store.revisions(project.id)
    now, latest = (store.value(sql, (project.id,)) or 0 for sql in (NOW, _LATEST_TIME))
    return str([min(now, latest), *map(revisions.get, (DECISIONS, PAST, TREE, IDENTITY))])


def _by_now(decision: Decision, now: int) -> Decision:
    """Clamp its times to the latest change, which is what queries take as now; otherwise they would not see it yet."""
    if decision.valid_from <= now and (decision.valid_to <= now or decision.valid_to == FOREVER):
        return decision
    valid_to = FOREVER if decision.valid_to == FOREVER else now
    return replace(decision, valid_from=min(decision.valid_from, now), valid_to=valid_to)


def _node(decision: Decision, verdict: str | None, validity: Validity) -> tuple[Any, ...]:
    from engram.text.words import terms, version_terms

    own = terms(decision.statement) + version_terms(decision.statement, with_majors=True)
    if decision.origin == "proposal" and decision.statement.startswith("ADR"):
        # Its title may name only the question ("Database"); the sentence quoted first names the choice.
        own += [term for term in terms(decision.quote.partition(". ")[0]) if term not in own]
    known = set(own)
    context = dict.fromkeys(term for term in terms(f"{decision.title} {decision.quote}") if term not in known)
    return (
        decision.id, decision.id, decision.origin, decision.statement, decision.quote, decision.title,
        decision.url or None, 1.0 if verdict == "confirmed" else decision.confidence, verdict,
        "lapsed" if validity.lapsed else decision.ending, decision.valid_from, validity.valid_from, validity.valid_to,
        validity.pauses, f" {' '.join(own)} ", f" {' '.join(context)} ",
        _significance(decision, confirmed=verdict == "confirmed"), " ".join(decision.commits),
    )  # fmt: skip


def _topic_tables(store: Store, project: Project) -> Iterator[Table]:
    said = verdicts(store, project.id)
    decisions = [each for each in stored_decisions(store, project.id) if said.get(each.id) != "rejected"]
    named = _name_topics({each.id: f"{each.title} {each.statement}" for each in decisions})
    first_seen: dict[str, int] = {}
    for decision in decisions:
        for topic in named[decision.id]:
            first_seen.setdefault(topic, decision.valid_from)
    yield Nodes("Topic", ("name", "valid_from"), [(topic, topic, at) for topic, at in first_seen.items()])
    yield Edges("Decision", "ABOUT", "Topic", (), [(key, topic) for key, topics in named.items() for topic in topics])


def _affected(locations: Locations, decisions: list[Decision], kept: set[str]) -> Iterator[Table]:
    files, folders, modules = [], [], []
    for decision in decisions:
        reached = []
        share = round(1 / max(1, len(decision.paths)), 4)
        for written in decision.paths:
            for repository_id, path in locations.candidates(decision.repository_id, written):
                if (file_id := locations.file_at(repository_id, path, decision.valid_from)) is not None:
                    files.append((decision.id, file_id, share))
                    reached += locations.of_file[file_id]
                elif inside := locations.under(repository_id, path):
                    folders.append((decision.id, locations.names.path_id(repository_id, path), share))
                    # A decision on the whole repository is not linked to any module.
                    reached += inside if path else []
        modules += sorted(
            {
                (decision.id, locations.names.path_id(place.repository_id, place.module))
                for place in reached
                if place.valid_to > decision.valid_from and decision.id in kept
            }
        )
    yield Edges("Decision", "AFFECTS", "File", ("share",), files)
    yield Edges("Decision", "AFFECTS", "Directory", ("share",), folders)
    yield Edges("Decision", "AFFECTS", "Module", (), modules)


def _significance(decision: Decision, *, confirmed: bool) -> float:
    """A ranking weight: highest for what was proposed, recorded or confirmed, and lowest for refactoring."""
    if confirmed or decision.origin not in EXTRACTED:
        return _DELIBERATE
    return _TIDYING if _TIDIES.search(decision.statement.partition(". ")[0].lower()) else _ORDINARY


def _name_topics(texts: Mapping[str, str]) -> dict[str, list[str]]:
    """For each decision's text, its most distinctive words among those that another decision uses too."""
    from engram.text.words import topic_words

    found = {key: topic_words(text) for key, text in texts.items()}
    spellings: dict[str, str] = {}
    for (root, word), _ in Counter(pair for pairs in found.values() for pair in pairs).most_common():
        spellings.setdefault(root, word)
    counts = {key: Counter(root for root, _ in pairs) for key, pairs in found.items()}
    spread = Counter(root for each in counts.values() for root in each)
    widest = max(10, _WIDEST_SHARE * len(texts))
    # A word scores higher if decisions that use it tend to repeat it: real subjects are repeated, filler is not.
    repeated = Counter(root for each in counts.values() for root, times in each.items() if times > 1)
    worth = {
        root: math.log(1 + len(texts) / number) * (repeated[root] + 0.3) / (number + 3)
        for root, number in spread.items()
        if number <= widest and (number > 1 or len(texts) < _FEW_DECISIONS)
    }
    return {
        key: [
            spellings[root]
            for root in sorted(each.keys() & worth.keys(), key=lambda root: (-each[root] * worth[root], root))[
                :_TOPICS_PER_DECISION
            ]
        ]
        for key, each in counts.items()
    }


def _doc_tables(store: Store, project: Project) -> Iterable[Table]:
    from engram.decisions.docs.indexing import doc_tables

    return doc_tables(store, project)


LAYERS = (
    Layer("decisions", (DECISIONS, HISTORY, IDENTITY), _decision_tables, version=7, stamp=_decision_stamp),
    Layer("topics", (DECISIONS,), _topic_tables),
    Layer("docs", (DOCS, HISTORY), _doc_tables, version=4),
)
DERIVATIONS: tuple[Derivation, ...] = ()
