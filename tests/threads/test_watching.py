import json
import subprocess

from tests.support.command import ENGRAM, run
from tests.support.github_server import FORBIDDEN


def test_watch_reports_news_and_outlasts_a_failure(threads, github):
    threads.pull(1, "app.py")
    github.faults.append(FORBIDDEN)
    command = [*ENGRAM, "build", threads.repository, "--watch", "--every", "0.1", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watch:
        try:
            assert any("still watching" in line for line in watch.stderr)
            assert json.loads(watch.stdout.readline())["totals"]["new_pull_requests"] == 1
            threads.repository.commit("app.py")
            assert json.loads(watch.stdout.readline())["totals"]["new_commits"] == 1
        finally:
            watch.terminate()
    assert watch.returncode == 0


def test_bad_input_ends_a_watch(tmp_path):
    assert run("build", tmp_path / "absent", "--watch").returncode == 2
    assert run("build", "--every", "5").returncode == 2
