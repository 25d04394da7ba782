"""What makes a project of many repositories quick changes none of its results."""

import pytest

from engram import Engram
from engram.app import build as building
from engram.app import narrowing, running
from engram.core.workers import Workers
from engram.history.build import RepositoryStep, Step
from engram.store.graph import live
from tests.support.rebuilding import differences_from_a_fresh_build
from tests.support.repository import ADA, BEN, CY, DEE, Repository

_CODE = "# We round down here because the bank does, instead of to the nearest cent.\ndef {}():\n    return {}\n"
_DOC = "# Guide\n\n" + "Call `total_{0}()` from `src/{0}.py` to add up a cart.\n" * 5


def write_acme(folder):
    """Ben wrote `api` long ago, and has since worked only on the others."""
    for year, name, people in ((2020, "api", (BEN, ADA)), (2024, "web", (CY, BEN)), (2024, "cli", (DEE, CY))):
        repository = Repository(folder / name, f"https://github.com/acme/{name}")
        files = {f"src/{name}.py": _CODE.format(f"total_{name}", 1), "README.md": _DOC.format(name)}
        files["CODEOWNERS"] = "* @cy\n"
        repository.commit(files, by=people[0], on=f"{year}-11-01")
        message = "Use two instead of one (#7)\n\nWe chose two, because one overflows on the replica."
        repository.commit({f"src/{name}.py": _CODE.format(f"sum_{name}", 2)}, message, by=people[1])
    return folder


@pytest.fixture
def acme(tmp_path):
    return write_acme(tmp_path / "acme")


@pytest.fixture
def drafted(monkeypatch):
    """A worker finishes each job before the build goes on. Lists the steps whose drafts were stored."""
    submit, accept, steps = Workers.submit, running._Turn.accept, []

    def wait_for_a_worker(workers, function, *arguments):
        workers.start(1)
        job = submit(workers, function, *arguments)
        job.settled.wait()
        return job

    def noting(turn, draft):
        steps.extend([turn.step.name] * (is_accepted := accept(turn, draft)))
        return is_accepted

    monkeypatch.setattr(Workers, "submit", wait_for_a_worker)
    monkeypatch.setattr(running._Turn, "accept", noting)
    return steps


def test_repositories_read_side_by_side_equal_those_read_in_turn(engram, acme, drafted, monkeypatch):
    assert engram.build([acme], offline=True).totals["decisions"]
    assert drafted == [step for step in ("code", "substance", "search", "findings", "docs", "survey") for _ in range(2)]
    monkeypatch.setattr(running._Turn, "offered", lambda turn: turn)
    monkeypatch.setattr(building, "_read_ahead", lambda _, sources, __: [None] * len(sources))
    assert differences_from_a_fresh_build(engram, acme) == []
    for index in ("code_terms", "passage_terms"):
        engram.store.execute(f"INSERT INTO {index} ({index}, rank) VALUES ('integrity-check', 1)")


def test_a_draft_is_dropped_if_what_it_read_has_changed(engram, acme, drafted, monkeypatch):
    offered = running._Turn.offered

    def rewritten_meanwhile(turn):
        turn = offered(turn)
        if turn.step.name == "substance":
            turn.build.mark_changed("past")
        return turn

    monkeypatch.setattr(running._Turn, "offered", rewritten_meanwhile)
    engram.build([acme], offline=True)
    assert "code" in drafted and "substance" not in drafted
    assert engram.who("cli:src/cli.py").rows[0]["lines"]


@pytest.mark.parametrize("step", ["code", "governance", "release tags"])
def test_a_clone_that_vanishes_during_a_build_costs_only_itself(engram, acme, drafted, monkeypatch, step):
    position = [each.name for each in building.STEPS].index(step)
    vanish = Step("vanish", lambda *_: (acme / "cli").rename(acme.parent / "gone") and None)
    with monkeypatch.context() as patch:
        patch.setattr(building, "STEPS", (*building.STEPS[:position], vanish, *building.STEPS[position:]))
        answer = engram.build([acme], offline=True)
    assert answer.totals["failed"] == 1 and "cli was not read" in answer.notes[0]
    assert "replica" in engram.why("web:src/web.py:3").rows[-1]["quote"]
    (acme.parent / "gone").rename(acme / "cli")
    assert "failed" not in engram.build(offline=True).totals
    assert "replica" in engram.why("cli:src/cli.py:3").rows[-1]["quote"]
    assert engram.approvers(["cli:src/cli.py"]).rows[0]["person"] == "cy"


def test_a_new_commit_or_repository_leaves_the_others_alone(engram, acme, monkeypatch):
    read = set()

    def watched(step):
        if not isinstance(step, RepositoryStep):
            return step
        return step._replace(run=lambda build, changed: read.add(build.repository.name) or step.run(build, changed))

    engram.build([acme], offline=True)
    monkeypatch.setattr(building, "STEPS", tuple(map(watched, building.STEPS)))
    app = Repository(acme / "zoo", "https://github.com/acme/zoo")
    for by in (ADA, "Eve Sand <eve@example.org>"):
        app.commit("main.py", "Use a queue instead of a lock, because a lock starves the readers", by=by)
        engram.build(offline=True)
    assert read == {"zoo"}
    assert differences_from_a_fresh_build(engram, acme) == []


def test_a_second_repository_that_shares_the_history_of_the_first(engram, tmp_path):
    reason = "Use {0} instead of files\n\nWe decided to use {0} rather than files, because {0} survives a crash."
    api, fork = (Repository(tmp_path / "acme" / name, f"https://github.com/acme/{name}") for name in ("api", "fork"))
    api.commit("a.py")
    api.merge_pull(3, "a.py", reason.format("SQLite"))
    engram.for_project("acme").build([api], offline=True)
    fork.git("pull", "-q", str(api.folder), "main")
    fork.now = api.now
    for store in ("Redis", "Kafka"):
        fork.commit("b.py", reason.format(store), by=CY)
        engram.for_project("acme").build([api, fork], offline=True)
        assert differences_from_a_fresh_build(engram, api, fork) == []
    assert engram.store.rows("SELECT repository_id FROM decisions ORDER BY valid_from") == [(1,), (2,), (2,)]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("narrowing")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENGRAM_CACHE", str(folder / "cache"))
        patch.setattr(narrowing, "_FEWEST_CHANGES", 1)
        patch.setattr(narrowing, "_LARGEST_SHARE", 0.7)
        with Engram(folder / "engram.db") as whole:
            whole.build([write_acme(folder / "acme")], offline=True)
            yield whole


@pytest.mark.parametrize(
    ("tool", "subject", "from_a_part"),
    [
        *(("who", each, True) for each in ("api:src/api.py", "src/api.py", "api", "api:src", "sum_api", "api.py:2")),
        *(("why", each, True) for each in ("api:src/api.py:3", "api#7", "src/web.py::sum_web")),
        *(("history", each, True) for each in ("api:src/api.py:3", "web:src")),
        *(("who", each, False) for each in ("README.md", "api:src/aip.py", "total_api")),
        *(("why", each, False) for each in ("api", "#7", "why two instead of one")),
    ],
)
def test_a_part_of_the_graph_answers_as_the_whole_does(built, monkeypatch, tool, subject, from_a_part):
    expected, loaded, start = getattr(built, tool)(subject), [], live.LiveGraph.start
    monkeypatch.setattr(live.LiveGraph, "start", lambda graph: loaded.append(graph) or start(graph))
    with Engram(built.store.path) as fresh:
        assert getattr(fresh, tool)(subject) == expected
        assert bool(loaded) != from_a_part


def test_someone_who_moved_to_another_repository_is_not_called_inactive(built):
    with Engram(built.store.path) as fresh:
        rows = fresh.who("api").rows
    assert {row["person"]: bool(row["inactive_since"]) for row in rows} == {"ada": True, "ben": False}
