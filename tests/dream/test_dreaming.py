"""The run: its phases, reports, lock and timer."""

import json
import os
import plistlib
import signal
import subprocess

import pytest

from engram import Engram
from engram.core.errors import BadInput, EngramError
from engram.memory.dream import run as dream_run
from engram.memory.dream.reports import dream_health
from tests.support.command import ENGRAM, column, run
from tests.support.dreams import contents, phase, texts

pytestmark = pytest.mark.usefixtures("no_models")

PHASES = ["ingest", "extract", "consolidate", "reflect", "prune"]
POSTGRES = "We decided to use PostgreSQL for orders because we need transactions."


def test_a_dream_reports_five_phases_and_a_second_changes_nothing(engram, talk):
    talk(f"Morning! {POSTGRES} The tests are running.", edited=["src/orders.py", "src/db.py", "src/pool.py"])
    first = engram.dream()
    assert column(first, "phase") == PHASES
    assert all(row["seconds"] >= 0 and row["errors"] == [] for row in first.rows)
    assert (phase(first, "ingest")["exchanges"], phase(first, "consolidate")["added"]) == (1, 1)
    assert texts(engram) == [POSTGRES]
    assert engram.dreams(first.totals["id"]).rows == first.rows
    before = contents(engram)
    second = engram.dream()
    assert contents(engram) == before
    assert not any(value for row in second.rows for key, value in row.items() if key not in ("phase", "seconds"))
    assert column(engram.dreams(), "status") == ["ok", "ok"]


def test_a_reply_that_grows_repeats_no_memory(engram, talk):
    session = talk(POSTGRES)
    engram.dream()
    session.use("Edit", "src/db.py").say("Now it is wired in.")
    engram.dream()
    assert column(engram.memories(), "confirmations") == [0]
    assert engram.explore("db.py").status == "ok"


def test_a_dry_run_counts_the_same_and_stores_nothing(engram, talk):
    talk(POSTGRES)
    assert phase(engram.dream(dry_run=True), "consolidate")["added"] == 1
    assert not engram.store.exists()
    engram.ingest()
    talk("I prefer tabs over spaces.")
    before = contents(engram)
    rehearsed = engram.dream(dry_run=True)
    assert contents(engram) == before
    assert engram.dreams().status == "no_evidence"
    assert [row | {"seconds": 0} for row in rehearsed.rows] == [row | {"seconds": 0} for row in engram.dream().rows]


def test_a_named_project_is_dreamt_alone_and_draws_in_no_other(engram, talk):
    talk(POSTGRES)
    talk("I prefer tabs over spaces.", project="blog")
    engram.for_project("shop").dream()
    assert (texts(engram.for_project("shop")), texts(engram.for_project("blog"))) == ([POSTGRES], [])
    engram.dream()
    assert texts(engram.for_project("blog")) == ["I prefer tabs over spaces."]


def test_memories_follow_a_conversation_to_another_project(engram, talk):
    session = talk(POSTGRES)
    engram.dream()
    engram.for_project("orders").dream([session.path])
    assert (texts(engram.for_project("shop")), texts(engram.for_project("orders"))) == ([], [POSTGRES])


def test_a_failing_phase_is_reported_and_the_next_run_mends_it(engram, talk, monkeypatch):
    def consolidate(_):
        raise OSError("no space left")

    talk(POSTGRES)
    assert dream_health(engram.store).last_success is None
    with monkeypatch.context() as patch:
        patch.setattr(dream_run, "consolidate", consolidate)
        failed = engram.dream()
    assert (failed.totals["status"], column(failed, "phase")) == ("failed", PHASES)
    health = dream_health(engram.store)
    assert not health.ok and "no space left" in health.text
    engram.dream()
    assert texts(engram) == [POSTGRES]
    assert dream_health(engram.store).ok
    engram.store.execute("UPDATE dreams SET at = at - 30 * 86400")
    assert not dream_health(engram.store).ok


@pytest.mark.parametrize(("name", "value"), [("DECAY_FACT", "0"), ("ARCHIVE_BELOW", "2"), ("LLM", "gpt")])
def test_a_bad_setting_is_refused_and_kept_for_doctor(engram, monkeypatch, name, value):
    monkeypatch.setenv(f"ENGRAM_{name}", value)
    with pytest.raises(BadInput, match=name.lower()):
        engram.dream()
    assert name.lower() in dream_health(engram.store).text


def test_every_dreams_again_until_it_is_stopped(talk):
    talk(POSTGRES)
    with subprocess.Popen([*ENGRAM, "dream", "--every", "0.1s", "--json"], stdout=subprocess.PIPE) as process:
        reports = [json.loads(process.stdout.readline()) for _ in range(2)]
        process.send_signal(signal.SIGTERM)
    assert [each["rows"][2]["added"] for each in reports] == [1, 0]
    assert process.returncode == 0
    assert run("dream", "--every", "soon").returncode == 2
    assert "consolidate" in run("dreams", "d1").stdout


@pytest.fixture
def service_manager(tmp_path, monkeypatch):
    """Stands in for systemctl and launchctl, and gives the file in which they note their arguments."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("systemctl", "launchctl"):
        (folder / name).write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "calls"


def test_a_systemd_timer_is_installed_and_removed(home, service_manager, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setenv("ENGRAM_GITHUB_TOKEN", "hunter2")
    with Engram(home / "100% $mine.db") as engram:
        engram.schedule_dream(every="2h")
        service, timer = sorted((home / ".config/systemd/user").iterdir())
        assert f'"dream" "--db" "{home}/100%% $$mine.db"' in service.read_text()
        assert "ENGRAM_EMBEDDER=none" in service.read_text() and "hunter2" not in service.read_text()
        assert "OnUnitInactiveSec=7200" in timer.read_text()
        engram.schedule_dream(remove=True)
        assert not service.exists() and not timer.exists()
        assert engram.schedule_dream(remove=True).status == "no_evidence"
    assert service_manager.read_text().splitlines()[1:] == [
        f"--user {verb} --now {timer.name}" for verb in ("enable", "disable")
    ]


def test_a_launchd_agent_is_installed(engram, home, service_manager, monkeypatch):
    monkeypatch.setattr("platform.system", lambda: "Darwin")
    engram.schedule_dream()
    (file,) = (home / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(file.read_bytes())
    assert (agent["StartInterval"], agent["ProgramArguments"][3]) == (21_600, "dream")
    assert f"bootstrap gui/{os.getuid()} {file}" in service_manager.read_text()


def test_a_timer_that_cannot_start_is_a_failure(engram, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(EngramError, match=r"not installed.*--every"):
        engram.schedule_dream()


def test_the_entire_conversations(data, engram):
    first = engram.for_project("entire").dream([data / "transcripts/claude-code/entire"])
    assert first.totals["status"] == "ok" and phase(first, "consolidate")["added"] >= 40
    sql = "SELECT quote, prompt || reply FROM memory_sources JOIN exchanges ON id = exchange_id"
    assert all(quote in said for quote, said in engram.store.rows(sql))
    assert len(engram.topics().rows) > 3
    changes = engram.store.connection.total_changes
    engram.dream()
    # The report's own writes.
    assert engram.store.connection.total_changes - changes == 8
