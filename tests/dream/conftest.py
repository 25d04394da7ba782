import itertools
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.model_server import ModelServer
from tests.support.transcripts import ClaudeSession


@pytest.fixture
def no_models(monkeypatch):
    monkeypatch.setenv("ENGRAM_EMBEDDER", "none")
    monkeypatch.setenv("ENGRAM_ENTAILMENT_MODEL", "none")


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def talk(home):
    """Holds a new conversation of one exchange, in Claude Code's usual place."""
    numbers = itertools.count()

    def hold(prompt, reply="Understood.", edited=(), *, days_ago=10, project="shop"):
        number = next(numbers)
        at = datetime.now(UTC) - timedelta(days=days_ago) + timedelta(minutes=number)
        path = home / f".claude/projects/-home-ada-{project}/talk-{number}.jsonl"
        return ClaudeSession(path, f"/home/ada/{project}", at).exchange(prompt, reply, edited)

    return hold
