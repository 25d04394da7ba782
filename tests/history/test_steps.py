import pytest

from engram.app import build as building
from engram.app.running import run_steps
from engram.core.progress import silent
from engram.history.build import Background, Build, Options, Step
from engram.store.projects import ensure_project
from tests.support.repository import BEN
from tests.support.shop import Shop


def run(engram, *steps, project="shop"):
    build = Build(engram.store, ensure_project(engram.store, project), Options(), silent)
    run_steps(steps, [build])
    return build


def write(build, value):
    build.store.execute("REPLACE INTO meta VALUES ('result', ?)", (value,))


def test_a_step_runs_when_an_input_changes_and_is_told_which(engram):
    inputs, runs = {"rules": 1, "head": "a"}, []
    step = Step("count", lambda _, changed: runs.append(changed), lambda _: inputs, lambda it: it.notes.append("done"))
    run(engram, step)
    assert run(engram, step).notes == ["done"]
    inputs["head"] = "b"
    run(engram, step)
    run(engram, step, project="other")
    assert runs == [{"rules": None, "head": None}, {"head": "a"}, {"rules": None, "head": None}]


def test_a_step_without_inputs_always_runs_and_outside_a_transaction(engram):
    in_transaction = []
    step = Step("fetch", lambda build, _: in_transaction.append(build.store.connection.in_transaction))
    run(engram, step)
    run(engram, step)
    assert in_transaction == [False, False]


def test_a_step_that_changes_its_own_input_is_then_up_to_date(engram):
    runs = []
    step = Step("own", lambda build, _: runs.append(write(build, "new")), lambda it: {"own": it.store.meta("result")})
    run(engram, step)
    run(engram, step)
    assert len(runs) == 1


def test_a_failed_step_stores_nothing_and_the_next_build_resumes_there(engram):
    runs = []

    def fail(build, _):
        write(build, "half")
        raise KeyboardInterrupt

    first = Step("first", lambda *_: runs.append("first"), lambda _: {"version": 1})
    with pytest.raises(KeyboardInterrupt):
        run(engram, first, Step("second", fail, lambda _: {"version": 1}))
    assert engram.store.meta("result") == ""
    run(engram, first, Step("second", lambda *_: runs.append("second"), lambda _: {"version": 1}))
    assert runs == ["first", "second"]


def test_a_background_step_is_up_to_date_only_once_its_result_is_stored(engram):
    events = []

    def start(build, _):
        events.append("started")
        return Background("Fitting", build.workers.submit(str.upper, "stored"), events.append)

    fit = Step("fit", start, lambda _: {"version": 1})
    with pytest.raises(ZeroDivisionError):
        run(engram, fit, Step("later", lambda *_: 1 / 0))
    run(engram, fit, Step("later", lambda *_: events.append("later")))
    run(engram, fit)
    assert events == ["started", "started", "later", "STORED"]


def test_a_real_build_runs_only_the_steps_that_are_out_of_date(engram, tmp_path, monkeypatch):
    shop, runs = Shop(tmp_path), []

    def watched(step):
        return step._replace(run=lambda *given: runs.append(step.name) or step.run(*given)) if step.inputs else step

    def steps_run():
        runs.clear()
        shop.build(engram)
        return set(runs)

    monkeypatch.setattr(building, "STEPS", tuple(map(watched, building.STEPS)))
    assert {"history", "governance", "decisions"} <= steps_run()
    assert steps_run() == set()
    shop.repository.commit("src/cart/cart.py", by=BEN)
    assert {"history", "findings"} <= steps_run()
    monkeypatch.setenv("ENGRAM_BOTS", "cy")
    after_a_setting = steps_run()
    assert "people" in after_a_setting and "history" not in after_a_setting
    assert steps_run() == set()
