"""The part of a brief that comes from the project's graph, and so is the same for everyone."""

from engram.brief.companions import companions
from engram.brief.people import who_approves, who_knows
from engram.brief.rows import WIDTH, row_of
from engram.brief.subject import Subject, find_subject
from engram.core.answer import Answer, Row
from engram.core.text import count, shorten
from engram.decisions import lookup
from engram.decisions.relevance import find_on, ranked
from engram.governance.targets import IntendedChange, describe
from engram.graph.inquiry import Inquiry
from engram.history.limits import note_limits
from engram.history.roster import find_person
from engram.history.scope import Unresolved

_MOST_DECISIONS = 8
# What scores less than this share of the best would only spend the reader's tokens.
_TAIL = 0.2


def briefing(inquiry: Inquiry, paths: list[str], author: str | None, *, exact: bool) -> Answer:
    """`totals` has the `paths` that it is about, and which of them are `folders`."""
    subject = find_subject(inquiry, paths, exact=exact)
    totals: Row = {
        "paths": [target.name for target in subject.targets] + list(subject.unknown),
        "folders": [target.name for target in subject.targets if target.is_folder],
    }
    if not subject.targets:
        answer = next(iter(subject.unknown.values())).answer(inquiry)
        answer.totals |= totals
        return answer
    for unknown in subject.unknown.values():
        inquiry.note(unknown.reason + (f" Did you mean {unknown.near_matches[0]}?" if unknown.near_matches else ""))
    note_limits(inquiry)
    # What the other tools note of their own workings would crowd a brief.
    notes = inquiry.answer("", []).notes
    person = find_person(inquiry, author) if author else None
    authors = {person["id"]} if person and not isinstance(person, Unresolved) else set()
    rows = [
        *_decisions(inquiry, subject),
        *who_approves(inquiry, IntendedChange(subject.targets, authors)),
        *who_knows(inquiry, subject),
        *companions(inquiry, subject),
    ]
    what = describe(subject.targets)
    answer = (
        inquiry.answer(f"The project has {count(len(rows), 'thing')} to say about {what}.", rows, totals)
        if rows
        else inquiry.no_evidence(f"Nothing is known about {what}.", totals)
    )
    answer.notes = notes
    return answer


def _decisions(inquiry: Inquiry, subject: Subject) -> list[Row]:
    scored = find_on(inquiry, subject.scopes + subject.new)
    best = ranked(scored, history=False)[:_MOST_DECISIONS]
    found = lookup.describe(
        inquiry, [each for each in best if scored[each]["score"] >= _TAIL * scored[best[0]]["score"]]
    )
    lookup.trace(inquiry, found)
    return [
        row_of("decision", shorten(each["statement"], WIDTH), _source(each), id=each["id"], url=each["url"])
        | {"statement": each["statement"]}
        for each in found
    ]


def _source(decision: Row) -> str:
    """A change or a proposal is known by its number, so its title is left out."""
    title = decision["source"]
    is_numbered = any(map(str.isdigit, first := title.partition(" ")[0]))
    name = first if is_numbered else shorten(title, 50)
    return ", ".join(filter(None, (name, decision["person"], decision["valid_from"][:10])))
