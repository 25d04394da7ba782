"""Redacts a store that was written under an older `REDACTION_VERSION`, and everything derived from its text."""

import re
import shutil

from engram.core.redaction import SECRET, redact
from engram.decisions.record import decision_id, question_subject
from engram.memory import index
from engram.memory.conversations.bookmarks import forget_bookmarks
from engram.memory.conversations.exchanges import Exchange
from engram.memory.index import split
from engram.store.columns import Column, rewrite, text_columns
from engram.store.database import Store
from engram.store.graph.snapshot import snapshot_folder

# These are redacted whatever they hold. In any other column, a text without a space may be a random id, and stays.
_TEXTS = """commits.message changes.title threads.title threads.labels posts.body decisions.quote decisions.url
    proposal_quotes.quote governance_facts.fact readings.findings evaluations.result conversations.folder
    exchanges.branch exchanges.tools exchange_files.path exchange_files.name edits.path edits.name memory_sources.quote
    candidates.quote answers.text answers.denial answer_drafts.text"""
_SUMMARIES = "decisions.statement decisions.title candidates.text conflicts.reason answers.question"
# Redacted together with the search index.
_INDEXED = ("exchanges", "memories", "chunks")
_WORD = re.compile(r"[^\s\"'`=:,;()<>]{8,}(?<!\.)")


def redact_store(store: Store) -> None:
    """Safe to run again after an interruption."""
    redactor = _Redactor()
    with store.writing():
        _redact_exchanges(store, redactor)
        for names, change in ((_TEXTS, redactor.redact), (_SUMMARIES, redactor.redact_summary)):
            for table, _, name in (each.partition(".") for each in names.split()):
                rewrite(store, Column(table, name), change)
        for column in text_columns(store):
            is_done = column.table in _INDEXED or f"{column.table}.{column.name}" in f"{_TEXTS} {_SUMMARIES}".split()
            if not is_done and not column.search_index:
                rewrite(store, column, lambda text: redactor.redact(text) if " " in text else text)
        forget_bookmarks(store)
        _redact_memories(store, redactor)
        _update_decision_ids(store)
        # With new revisions, the graphs and the search index catch up, and the next build reads the docs again.
        store.execute("UPDATE revisions SET writes = writes + 1, token = lower(hex(randomblob(6)))")
        store.execute("UPDATE docs SET stamp = ''")
    shutil.rmtree(snapshot_folder(store), ignore_errors=True)
    store.scrub()


class _Redactor:
    """Remembers the secrets that it removes, because a summary can repeat one without the name that gave it away."""

    def __init__(self) -> None:
        self._removed: set[str] = set()

    def redact(self, text: str) -> str:
        redacted = redact(text)
        if redacted.count(SECRET) == text.count(SECRET):
            return text
        # Not plain words: a password of "postgres" must not erase that word everywhere.
        self._removed.update(word for word in _WORD.findall(text) if not word.isalpha() and word not in redacted)
        return redacted

    def redact_summary(self, text: str) -> str:
        return _WORD.sub(lambda word: SECRET if word[0] in self._removed else word[0], self.redact(text))


def _redact_exchanges(store: Store, redactor: _Redactor) -> None:
    for (number,) in store.rows("SELECT id FROM exchanges"):
        exchange = Exchange.load(store, number)
        parts = [part._replace(text=redactor.redact(part.text)) for part in exchange.parts]
        files = {redactor.redact(path): edited for path, edited in exchange.files.items()}
        if (parts, files) != (exchange.parts, exchange.files):
            before = "\n".join([*exchange.files, *(part.text for part in exchange.parts)])
            after = "\n".join([*files, *(part.text for part in parts)])
            exchange.parts, exchange.files = parts, files
            store.execute("DELETE FROM exchange_files WHERE exchange_id = ?", (number,))
            exchange.save(store)
            # A secret may have been taken for an entity, which goes with its last mention.
            sql = "DELETE FROM mentions WHERE exchange_id = ? AND instr(?, spelling) AND NOT instr(?, spelling)"
            store.execute(sql, (number, before, after))


def _redact_memories(store: Store, redactor: _Redactor) -> None:
    for number, project_id, at, before in store.rows("SELECT id, project_id, at, text FROM memories"):
        if (after := redactor.redact_summary(before)) != before:
            store.execute("UPDATE memories SET text = ? WHERE id = ?", (after, number))
            index.put(store, project_id, "memory", f"m{number}", at, list(map(index.Chunk, split(after))))
            store.execute(
                "DELETE FROM memory_entities WHERE memory_id = ? AND EXISTS"
                " (SELECT 1 FROM entities WHERE id = entity_id AND instr(?, name) AND NOT instr(?, name))",
                (number, before, after),
            )


def _update_decision_ids(store: Store) -> None:
    """An id hashes the quote, so a redacted decision gets a new one. What users said about it follows."""
    # The search index copies decisions, and is refilled when next used.
    store.execute(
        "DELETE FROM chunks WHERE kind = 'decision'"
        " AND item IN (SELECT id FROM decisions WHERE instr(statement || quote, ?))",
        (SECRET,),
    )
    for old, source, quote in store.rows("SELECT id, source, quote FROM decisions WHERE instr(quote, ?)", (SECRET,)):
        new = decision_id(source, quote)
        for table, column in (
            ("decisions", "id"),
            *((each, "decision_id") for each in ("verdicts", "answers", "shares")),
        ):
            store.execute(f"UPDATE OR REPLACE {table} SET {column} = ? WHERE {column} = ?", (new, old))
        store.execute(
            "UPDATE decisions SET supersedes = replace(supersedes, ?, ?) WHERE supersedes != '[]'", (old, new)
        )
        for table in ("answers", "answer_drafts"):
            store.execute(
                f"UPDATE OR IGNORE {table} SET subject = ? WHERE subject = ?",
                (question_subject(new), question_subject(old)),
            )
