"""The second phase: rules read every exchange, and then a language model as many as the cap allows.

What is found in an exchange is stored together with the mark that it was read, so nothing is read twice.
"""

from itertools import batched, combinations

from engram.core.text import count
from engram.memory.dream import model_extractor
from engram.memory.dream.diagnoses import diagnosis_in
from engram.memory.dream.findings import Findings
from engram.memory.dream.phase import Phase
from engram.memory.dream.rules import memories_in
from engram.memory.knowledge.entities import add_mentions
from engram.memory.knowledge.names import LONGEST_NAME, Name, Relation, files_and_tools
from engram.models.language import ModelFailure, TokenCapReached, UnusableAnswer
from engram.store.database import Store

_BATCH = 50
# More than this many in one exchange are a sweep or a paste, which relates nothing.
_MOST_TOGETHER = 10
_MOST_NAMED = 30
_LONGEST_PROMPT = 50_000
# The rest of the cap is kept for judging conflicts.
_SHARE_OF_CAP = 0.9

_EXCHANGES = """
    SELECT exchanges.id FROM exchanges LEFT JOIN extractions ON exchange_id = exchanges.id
    WHERE {scope} AND {condition} ORDER BY at {order}, exchanges.id"""
_FOR_RULES = "rules_tip IS NOT tip"
_FOR_MODEL = "model_tip IS NOT tip AND NOT (SELECT delegated FROM conversations WHERE id = conversation_id)"
_EXCHANGE = """
    SELECT exchanges.project_id, prompt, reply, tip, delegated, exchange_id IS NOT NULL AS was_read,
        coalesce(model_read, 0) AS model_read
    FROM exchanges JOIN conversations ON conversations.id = conversation_id
    LEFT JOIN extractions ON exchange_id = exchanges.id WHERE exchanges.id = ?"""


def extract(phase: Phase) -> None:
    store = phase.store
    waiting = store.rows(_EXCHANGES.format(scope=phase.in_scope, condition=_FOR_RULES, order="ASC"))
    sizes = {table: store.value(f"SELECT coalesce(max(rowid), 0) FROM {table}") for table in ("entities", "relations")}
    phase.counts.update(exchanges=0, memories=0, entities=0, relations=0)
    for batch in batched(waiting, _BATCH):
        phase.progress("Extracting", phase.counts["exchanges"], len(waiting))
        with store.writing():
            for (number,) in batch:
                _by_rules(phase, number)
    if phase.model:
        _by_model(phase)
    for table, last in sizes.items():
        phase.counts[table] = store.value(f"SELECT count(*) FROM {table} WHERE rowid > ?", (last,))


def _by_rules(phase: Phase, number: int) -> None:
    store = phase.store
    for exchange in store.records(_EXCHANGE, (number,)):
        prompt = "" if exchange["delegated"] else exchange["prompt"][:_LONGEST_PROMPT]
        findings = _things(store, number, prompt)
        # Only the reply of an exchange grows.
        findings.candidates = [] if exchange["was_read"] else memories_in(prompt)
        if prompt and store.value("SELECT 1 FROM exchange_files WHERE exchange_id = ? AND edited", (number,)):
            findings.candidates += diagnosis_in(prompt, exchange["reply"])
        _keep(phase, exchange["project_id"], number, findings, "rules")
        store.execute(
            "INSERT INTO extractions (exchange_id, rules_tip) VALUES (?, ?)"
            " ON CONFLICT DO UPDATE SET rules_tip = excluded.rules_tip",
            (number, exchange["tip"]),
        )
        phase.counts["exchanges"] += 1


def _things(store: Store, number: int, prompt: str) -> Findings:
    """The files that were edited, and the files and tools that the person named."""
    sql = "SELECT path FROM exchange_files WHERE exchange_id = ? AND edited ORDER BY path"
    paths = [path for (path,) in store.rows(sql, (number,))]
    # A path outside the conversation's folder is a scratch file or the agent's own.
    edited = [Name(path, "file") for path in paths if path[:1] not in "/~" and ":" not in path]
    edited = [each for each in edited if len(each.text) <= LONGEST_NAME and not each.text.startswith("../")]
    named = [each for each in files_and_tools(prompt)[:_MOST_NAMED] if len(each.text) <= LONGEST_NAME]
    findings = Findings(names=edited + named)
    if len(edited) <= _MOST_TOGETHER:
        findings.relations += [Relation(one, "changed_with", other) for one, other in combinations(edited, 2)]
    if len(named) <= _MOST_TOGETHER // 2:
        findings.relations += [Relation(one, "named_with", other) for one, other in combinations(named, 2)]
    return findings


def _by_model(phase: Phase) -> None:
    store, meter = phase.store, phase.model.meter
    waiting = store.rows(_EXCHANGES.format(scope=phase.in_scope, condition=_FOR_MODEL, order="DESC"))
    cap, left = meter.cap, len(waiting)
    if phase.dry_run:
        _estimate(phase, [number for (number,) in waiting])
        return
    meter.cap = int(cap * _SHARE_OF_CAP)
    try:
        for (number,) in waiting:
            phase.progress("Asking the language model", len(waiting) - left, len(waiting))
            _ask_about(phase, number)
            left -= 1
    except TokenCapReached:
        phase.notes.append(f"The cap of {cap:,} tokens leaves {count(left, 'exchange')} for the model's next run.")
    except ModelFailure:
        phase.notes.append(f"No model answered, so {count(left, 'exchange')} had the rules only, until the next run.")
    finally:
        meter.cap = cap
        phase.counts["waiting"] = left


def _ask_about(phase: Phase, number: int) -> None:
    store = phase.store
    for exchange in store.records(_EXCHANGE, (number,)):
        findings = Findings()
        if shown := model_extractor.excerpt(exchange["prompt"], exchange["reply"], exchange["model_read"]):
            try:
                findings = model_extractor.read(phase.model, shown, exchange["prompt"], exchange["reply"])
                phase.counts.update(read_by_model=1, rejected=findings.rejected)
            except UnusableAnswer:
                # Asking again would cost as much and give the same, unless the fault is the model's.
                if not phase.model:
                    raise
                phase.counts["unanswered"] += 1
        with store.writing():
            # It may have been forgotten while the model was thinking.
            if store.value("SELECT 1 FROM extractions WHERE exchange_id = ?", (number,)):
                _keep(phase, exchange["project_id"], number, findings, "model")
                sql = "UPDATE extractions SET model_tip = ?, model_read = ? WHERE exchange_id = ?"
                store.execute(sql, (exchange["tip"], len(exchange["reply"]), number))


def _estimate(phase: Phase, waiting: list[int]) -> None:
    exchanges = (each for number in waiting for each in phase.store.records(_EXCHANGE, (number,)))
    shown = [model_extractor.excerpt(each["prompt"], each["reply"], each["model_read"]) for each in exchanges]
    sizes = [model_extractor.likely_tokens(each) for each in shown if each]
    phase.counts.update(waiting=len(sizes), estimated_tokens=sum(sizes))
    phase.notes.append(
        f"The language model would read {count(len(sizes), 'exchange')} for about {sum(sizes):,} tokens, "
        f"and at most {phase.model.meter.cap:,} in one run."
    )


def _keep(phase: Phase, project_id: int, number: int, findings: Findings, origin: str) -> None:
    phase.store.execute_many(
        "INSERT INTO candidates VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        [(number, origin, *candidate) for candidate in findings.candidates],
    )
    add_mentions(phase.store, project_id, number, findings.names, findings.relations)
    phase.counts["memories"] += len(findings.candidates)
