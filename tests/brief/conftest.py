import pytest

from tests.support.repository import BEN, CY
from tests.support.transcripts import ClaudeSession

GUIDE = (
    "# The pool\n\n`src/db/pool.py` keeps the connections.\n\n" + "The pool lends a connection and takes it back. " * 6
)


@pytest.fixture(autouse=True)
def no_model(monkeypatch):
    monkeypatch.setenv("ENGRAM_EMBEDDER", "none")


@pytest.fixture
def shop(engram, repository, home, monkeypatch):
    """Built, with a decision on the pool and a conversation about it from another machine, before it was moved."""
    repository.commit({"CODEOWNERS": "/src/db/ @ben @cy\n", "README.md": "Shop\n", "src/web/cart.py": "cart\n"})
    for number in range(1, 4):
        repository.merge_pull(number, ["db/connections.py", "db/limits.py"], by=CY, merged_by=BEN)
    repository.move("db/connections.py", "src/db/pool.py")
    repository.commit({"docs/pool.md": GUIDE})
    repository.git("config", "user.name", "Ada Park")
    engram.build([repository], offline=True)
    engram.decisions_record("The connection pool holds 50 connections.", path=["src/db/pool.py"])
    session = ClaudeSession(home / "talk.jsonl", cwd="/Users/ada/code/shop/.worktrees/fix")
    session.exchange("Why does the quokka checkout time out under load?", "It leaked a cursor.", ["db/connections.py"])
    session.exchange("Make the basket icon a little larger please", "It is now 24 px.", ["src/web/cart.py"])
    engram.ingest([session.path])
    monkeypatch.chdir(repository.folder)
    return engram
