"""The third phase: what was extracted joins the memories, in the order in which it was said."""

from engram.memory.dream.phase import Phase
from engram.memory.embedding import embed_waiting
from engram.memory.knowledge.consolidation import Statement, absorb, catch_up, weigh
from engram.memory.knowledge.entities import index_entities, merge_spellings
from engram.memory.knowledge.judge import Entailer, Judge
from engram.models.language import LanguageModel

_WAITING = """
    SELECT candidates.id, project_id, text, type, origin, at, importance, 0, exchange_id, quote
    FROM candidates JOIN exchanges ON exchanges.id = exchange_id WHERE {scope} ORDER BY at, candidates.id"""


def consolidate(phase: Phase) -> None:
    store, counts = phase.store, phase.counts
    model = LanguageModel(private=True, token_cap=0) if phase.dry_run else phase.model
    judge = Judge(store, model, Entailer(download=not phase.dry_run))
    counts.update(added=0, merged=0, superseded=0, conflicts=0, spellings=0)
    for project_id in phase.projects:
        catch_up(store, project_id)
    waiting = store.rows(_WAITING.format(scope=phase.in_scope))
    for done, (number, *fields) in enumerate(waiting):
        phase.progress("Consolidating", done, len(waiting))
        statement = Statement(*fields)
        weighed = weigh(store, statement, judge)
        with store.writing():
            # Its exchange may have been forgotten meanwhile.
            if store.rows("DELETE FROM candidates WHERE id = ? RETURNING id", (number,)):
                outcome = absorb(store, statement, weighed)
                kind = "added" if outcome.is_new else "reworded" if outcome.reworded else "merged"
                counts[kind] += bool(outcome.memory)
                counts.update(superseded=len(outcome.superseded), conflicts=len(outcome.conflicts))
    for project_id in phase.projects:
        counts["spellings"] += merge_spellings(store, project_id)
        index_entities(store, project_id)
    phase.notes += judge.entailer.notes + ([] if phase.dry_run else embed_waiting(store, phase.progress)[1])
