"""A whole dream against a real Ollama server. docs/models.md says how to run it."""

import os

import pytest

from tests.support.dreams import phase, texts

_MODEL = os.environ.get("ENGRAM_TEST_OLLAMA_MODEL")


@pytest.mark.skipif(not _MODEL, reason="ENGRAM_TEST_OLLAMA_MODEL does not name a model that Ollama serves")
def test_a_whole_dream(engram, talk, monkeypatch):
    monkeypatch.setenv("ENGRAM_LLM", f"ollama:{_MODEL}")
    monkeypatch.setenv("ENGRAM_OLLAMA_URL", os.environ.get("ENGRAM_TEST_OLLAMA_URL", "http://localhost:11434"))
    monkeypatch.setenv("ENGRAM_LLM_TIMEOUT", "300")
    talk("We decided to use PostgreSQL for orders because we need transactions.", "Orders are stored in PostgreSQL.")
    talk("Why did checkout time out?", "Checkout timed out because the pool held only five connections.")
    answer = engram.dream(token_cap=20_000)
    print(answer.summary, *answer.rows, *texts(engram), sep="\n")
    assert answer.totals["status"] == "ok"
    assert phase(answer, "extract")["read_by_model"] >= 1
    assert 0 < answer.totals["tokens"] <= 20_000
    assert any("PostgreSQL" in text for text in texts(engram))
    sql = "SELECT quote, prompt || reply FROM memory_sources JOIN exchanges ON id = exchange_id"
    assert all(quote in said for quote, said in engram.store.rows(sql))
    assert engram.dream().totals["tokens"] == 0
