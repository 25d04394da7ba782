import re
import shutil
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from engram import EngramError
from engram.core import settings
from engram.store.graph.snapshot import read_snapshot, write_snapshot
from tests.support.command import ENGRAM, column, run
from tests.support.falkordb import wait_for
from tests.support.graphs import contents
from tests.support.repository import BEN, CY, Repository

HOLD_AN_ENGINE = "import engram; e = engram.Engram(); e.who('app.py'); print(flush=True); input()"


def test_no_process_outlives_a_kill(engram, repository):
    repository.commit("app.py")
    engram.build([repository])
    with subprocess.Popen(
        [sys.executable, "-c", HOLD_AN_ENGINE], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as user:
        user.stdout.readline()
        children = psutil.Process(user.pid).children(recursive=True)
        assert any("redis" in child.name() for child in children)
        user.kill()
    _, alive = psutil.wait_procs(children, timeout=20)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize("harm", ["missing", "stale", "cut", "flipped"])
def test_a_bad_snapshot_is_rebuilt(engram, repository, harm):
    repository.commit("app.py")
    engram.build([repository])
    [snapshot] = settings.cache_folder().rglob("*.snapshot")
    stale = snapshot.read_bytes()
    repository.commit("app.py", by=BEN)
    engram.build([repository])
    engram.close()
    good = snapshot.read_bytes()
    snapshot.unlink()
    if harm != "missing":
        snapshot.write_bytes({"stale": stale, "cut": good[:99], "flipped": good[:300] + b"??" + good[302:]}[harm])
    assert column(engram.who("app.py")) == ["ben", "ada"]


def test_a_snapshot_made_by_another_graph_spec_is_not_used(engram, repository):
    repository.commit("app.py")
    engram.build([repository])
    engram.query_context().graph.write("MATCH (person:Person) SET person.handle = 'outdated'")
    [path] = settings.cache_folder().rglob("*.snapshot")
    altered = read_snapshot(path).content._replace(dump=engram.graphs.of(engram.current_project()).start().dump())
    for made_by, knower in ((altered.format, "outdated"), ("other code", "ada")):
        engram.close()
        write_snapshot(path, altered._replace(format=made_by))
        assert column(engram.who("app.py")) == [knower]


def test_a_graph_loaded_in_pieces_equals_one_loaded_whole(engram, repository, monkeypatch):
    for number in range(40):
        repository.commit([f"src/part{number}.py", "app.py"], by=(BEN, CY)[number % 2])
    other = Repository(Path(repository).with_name("other"))
    other.commit("tool.py")
    both = engram.for_project("both")
    both.build([repository, other])
    whole = contents(both.query_context().graph)
    both.graphs.of(both.current_project()).discard()
    monkeypatch.setattr("engram.store.graph.row_cache._ROWS_PER_PIECE", 1)
    assert sorted(contents(both.query_context().graph)) == sorted(whole)


def test_a_patched_graph_equals_one_loaded_anew(engram, repository):
    repository.commit(["src/a.py", "src/b.py", "gone.py"])
    repository.commit(["src/a.py", "src/b.py"], by=CY)
    engram.build([repository])
    repository.move("src/b.py", "lib/b.py")
    repository.commit({"gone.py": None})
    for number in range(3):
        repository.merge_pull(number + 1, ["src/a.py", "lib/b.py"])
    engram.build([repository])
    engram.people_merge(["ada", "cy"])
    patched = contents(engram.query_context().graph)
    engram.close()
    shutil.rmtree(settings.cache_folder())
    assert patched == contents(engram.query_context().graph)


def test_commands_run_at_once_and_an_open_session_sees_their_writes(engram, repository):
    repository.commit("app.py")
    engram.build([repository])
    repository.commit("app.py", by=BEN)
    commands = [["build", repository], ["who", "app.py"], ["build", repository], ["overview"]]
    running = [subprocess.Popen([*ENGRAM, *words], stdout=subprocess.DEVNULL) for words in commands]
    assert [process.wait() for process in running] == [0] * 4
    assert column(engram.who("app.py")) == ["ben", "ada"]


def test_questions_never_meet_a_half_updated_graph(engram, repository):
    repository.commit("app.py")
    engram.build([repository])
    done = threading.Event()

    def ask():
        seen = []
        while not done.is_set():
            answer = engram.overview()
            seen.append((answer.totals["changes"] == answer.totals["modules"], answer.rows[0]["knowers"]))
        return seen

    with ThreadPoolExecutor() as pool:
        askers = [pool.submit(ask) for _ in range(4)]
        try:
            for number in range(6):
                repository.commit(f"part{number}.py")
                engram.build([repository])
        finally:
            done.set()
    assert {(whole, *knowers) for asker in askers for whole, knowers in asker.result()} == {(True, "ada")}


def test_a_running_build_is_left_until_it_ends(engram, repository):
    repository.commit("app.py")
    engram.build([repository])
    repository.commit("app.py", by=BEN)
    with engram.store.building(engram.current_project().id):
        assert run("build", repository.folder).returncode == 0
        assert column(engram.who("app.py")) == ["ada"]
    assert column(engram.who("app.py")) == ["ben", "ada"]


def test_an_open_session_takes_over_the_graph_that_another_build_made(engram, repository, monkeypatch):
    repository.commit("app.py")
    engram.build([repository])
    repository.commit("app.py", by=BEN)
    assert run("build", repository.folder).returncode == 0
    monkeypatch.delattr("engram.store.graph.live.plan_update")
    assert column(engram.who("app.py")) == ["ben", "ada"]


def test_a_snapshot_that_is_replaced_while_the_engine_starts_is_loaded_again(engram, repository):
    repository.commit("app.py")
    engram.build([repository])
    [path] = settings.cache_folder().rglob("*.snapshot")
    earlier = read_snapshot(path)
    repository.commit("app.py", by=BEN)
    engram.build([repository])
    whole = contents(engram.query_context().graph)
    # The engine finds the newer file where the older one was checked.
    engram.graphs.of(engram.current_project())._start_from(earlier)
    assert contents(engram.query_context().graph) == whole


def test_a_killed_engine_is_started_again(engram, repository):
    repository.commit("app.py")
    engram.build([repository])
    ctx = engram.query_context()
    engine = psutil.Process(int(re.search(r"process_id:(\d+)", ctx.graph.command("INFO", "server"))[1]))
    assert stat.S_IMODE(Path(engine.cwd()).stat().st_mode) == 0o700
    engine.kill()
    wait_for(lambda: not engine.is_running() or engine.status() == psutil.STATUS_ZOMBIE)
    with pytest.raises(EngramError, match="nothing is lost"):
        ctx.rows("RETURN 1")
    assert column(engram.who("app.py")) == ["ada"]
