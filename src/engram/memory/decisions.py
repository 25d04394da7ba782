"""Copies the decisions in force into the search index when it is next used, so that a build does not pay for it."""

from engram.core.clock import FOREVER
from engram.decisions.record import DECISIONS, stored_decisions, verdicts
from engram.decisions.validity import validities
from engram.memory import index
from engram.store.database import Store


def index_decisions(store: Store, project_id: int) -> None:
    key = f"decisions_indexed:{project_id}"
    # A reader's transaction cannot safely become a writer's, so there the index serves as it is.
    if store.connection.in_transaction or store.meta(key) == store.revisions(project_id).get(DECISIONS, ""):
        return
    with store.writing():
        stored, said = stored_decisions(store, project_id), verdicts(store, project_id)
        holding = {each for each, validity in validities(stored).items() if validity.valid_to == FOREVER}
        in_force = {each.id: each for each in stored if each.id in holding and said.get(each.id) != "rejected"}
        sql = "SELECT item, at, text FROM chunks WHERE project_id = ? AND kind = 'decision'"
        indexed = set(store.rows(sql, (project_id,)))
        index.remove(store, project_id, [item for item, _, _ in indexed if item not in in_force])
        for item, decision in in_force.items():
            repeats = decision.statement.rstrip(".…") in decision.quote
            text = decision.quote if repeats else f"{decision.statement}\n{decision.quote}"
            if (item, decision.valid_from, text) not in indexed:
                index.put(store, project_id, "decision", item, decision.valid_from, text)
        store.execute("REPLACE INTO meta VALUES (?, ?)", (key, store.revisions(project_id).get(DECISIONS, "")))
