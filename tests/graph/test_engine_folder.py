"""An engine's temporary folder holds a copy of the graph, so it must not outlive the engine."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from engram.store.graph.engine import Engine, remove_abandoned_folders
from tests.support.command import run
from tests.support.falkordb import wait_for

HOLD_AN_ENGINE = "import engram; e = engram.Engram(); e.who('app.py'); print(flush=True); input()"


@pytest.fixture
def temp(monkeypatch):
    """Not under `tmp_path`, which can be too long for a socket's path."""
    folder = Path(tempfile.mkdtemp())
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def built(engram, repository, temp):
    repository.commit("app.py")
    engram.build([repository], offline=True)
    assert list(temp.glob("engram-*/socket"))
    engram.close()


def left_by_the_first_release(temp, name="engram-k3x_9abc", log="Server initialized"):
    folder = temp / name
    folder.mkdir(mode=0o700)
    (folder / "dump.rdb").write_text("Ada Park")
    (folder / "log").write_text(log)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
    return folder


def test_a_session_and_a_command_leave_nothing(built, temp):
    assert not any(temp.iterdir())
    assert run("who", "app.py").returncode == 0
    wait_for(lambda: not any(temp.iterdir()))


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_process_group_leaves_nothing(built, temp, ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", HOLD_AN_ENGINE], start_new_session=True, **pipes) as user:
        user.stdout.readline()
        assert list(temp.glob("engram-*/dump.rdb"))
        os.killpg(user.pid, ending)
    wait_for(lambda: not any(temp.iterdir()))


def test_an_engine_that_cannot_start_leaves_nothing(temp):
    with closing(Engine(Path(__file__))) as engine:
        wait_for(lambda: not engine.running())
    assert not any(temp.iterdir())


def test_starting_an_engine_clears_what_the_first_release_left(temp):
    left = left_by_the_first_release(temp)
    with closing(Engine()):
        wait_for(lambda: not left.exists())


def test_only_folders_of_dead_engines_are_cleared(temp):
    with closing(Engine()) as engine:
        engine.connect()
        starting = left_by_the_first_release(temp, "engram-starting", log="")
        other_name = left_by_the_first_release(temp, "engram-notes")
        (temp / "engram-symlink1").symlink_to(other_name)
        (temp / "engram-withfile").mkdir(mode=0o700)
        (temp / "engram-withfile" / "notes.txt").touch()
        os.utime(temp / "engram-withfile", (0, 0))
        before = set(temp.rglob("*"))
        remove_abandoned_folders(temp)
        assert set(temp.rglob("*")) == before
        os.utime(starting, (0, 0))
        remove_abandoned_folders(temp)
        assert not starting.exists()
        assert engine.running()
