import pytest

from tests.support.transcripts import ClaudeSession


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setenv("ENGRAM_EMBEDDER", "none")


@pytest.fixture
def claude(home):
    """In Claude Code's usual place."""
    return ClaudeSession(home / ".claude/projects/-home-ada-shop/first.jsonl")
