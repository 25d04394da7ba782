"""Copies the project's decisions into the search index when it is next used, so that a build does not pay for it."""

from engram.decisions.record import DECISIONS
from engram.memory import index
from engram.store.database import Store


def index_decisions(store: Store, project_id: int) -> None:
    key = f"decisions_indexed:{project_id}"
    if store.meta(key) == store.revisions(project_id).get(DECISIONS, ""):
        return
    with store.writing():
        sql = "SELECT id, statement, quote, valid_from FROM decisions WHERE project_id = ?"
        decisions = store.rows(sql, (project_id,))
        indexed = store.rows("SELECT item FROM chunks WHERE project_id = ? AND kind = 'decision'", (project_id,))
        index.remove(store, project_id, list({row[0] for row in indexed} - {row[0] for row in decisions}))
        for decision_id, statement, quote, at in decisions:
            text = quote if statement.rstrip(".…") in quote else f"{statement}\n{quote}"
            index.put(store, project_id, "decision", decision_id, at, text)
        store.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, store.revisions(project_id)[DECISIONS]))
