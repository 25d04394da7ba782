"""Keeps the latest result of each backtest with its project, and reads them back from the graph."""

import json

from engram.core.answer import Answer
from engram.graph.inquiry import Inquiry
from engram.ranking.topics import EVALUATIONS
from engram.store.database import Store

_RESULTS = "MATCH (evaluation:Evaluation) RETURN evaluation.id AS name, evaluation.result AS result ORDER BY name"


def keep(store: Store, project_id: int, name: str, answer: Answer) -> None:
    result = json.dumps({"summary": answer.summary, "as_of": answer.as_of, "rows": answer.rows, "notes": answer.notes})
    with store.writing():
        store.execute("INSERT OR REPLACE INTO evaluations VALUES (?, ?, ?)", (project_id, name, result))
        store.mark_changed(project_id, EVALUATIONS)


def kept(inquiry: Inquiry, *, every_slice: bool) -> Answer:
    results = {row["name"]: json.loads(row["result"]) for row in inquiry.rows(_RESULTS)}
    if not results:
        return inquiry.no_evidence(f"{inquiry.project} has not been evaluated yet: run `engram eval all`.")
    rows = [row for result in results.values() for row in result["rows"] if every_slice or row["slice"] == "all"]
    for note in (note for result in results.values() for note in result["notes"]):
        inquiry.note(note)
    totals = {name: {"summary": result["summary"], "as_of": result["as_of"]} for name, result in results.items()}
    return inquiry.answer(" ".join(result["summary"] for result in results.values()), rows, totals)
