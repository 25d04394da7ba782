import json
import re
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

from engram.core import settings
from tests.support.command import run
from tests.support.falkordb import free_port
from tests.support.github_server import GitHubServer, Reply
from tests.support.threads import Threads


def finding(engram, check, **options):
    rows = [row for row in engram.doctor(**options).rows if row["check"] == check]
    return rows[-1]["status"], rows[-1]["detail"]


def test_a_new_installation_works_and_gets_no_store(engram):
    done = run("doctor")
    assert done.returncode == 0 and "engram build" in done.stdout and "FalkorDB starts" in done.stdout
    assert not engram.store.exists()


def test_a_misspelt_setting_is_named_and_no_real_one_is(engram, tmp_path, monkeypatch):
    source = "".join(file.read_text() for file in (Path(__file__).parents[2] / "src").rglob("*.py"))
    real = set(re.findall(r'settings\.(?:text|number|flag|words)\("(\w+)"', source))
    (tmp_path / "config.toml").write_text("".join(f"{name} = []\n" for name in [*real, "decay_fact", "exclude_path"]))
    monkeypatch.setenv("ENGRAM_CONFIG", str(tmp_path / "config.toml"))
    assert settings.unknown_names() == ["exclude_path"]
    (tmp_path / "config.toml").write_text('[engram]\nbots = ["a"]\n')
    status, detail = finding(engram, "settings", offline=True)
    assert status == "warning" and "sets engram," in detail


def test_a_damaged_or_exposed_store_is_named(engram, repository):
    repository.commit("a.py")
    engram.build([repository], offline=True)
    assert finding(engram, "store")[0] == "ok"
    engram.store.path.chmod(0o644)
    assert "chmod 600" in finding(engram, "store")[1]

    page = engram.store.value("SELECT rootpage FROM sqlite_schema WHERE name = 'commits'")
    engram.close()
    with engram.store.path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    done = run("doctor", "--json")
    assert done.returncode == 1 and "store" in json.loads(done.stdout)["summary"] and "damaged" in done.stdout


def test_an_unfinished_build_is_named(engram, repository, monkeypatch):
    repository.commit("a.py")
    monkeypatch.setattr("engram.app.build.set_unfinished", lambda *_: None)
    engram.build([repository], offline=True)
    assert "the last build of shop did not finish" in str(engram.doctor(offline=True).rows)


def test_a_server_that_is_down_is_named(engram, monkeypatch):
    monkeypatch.setenv("FALKORDB_URL", f"falkor://:sesame@127.0.0.1:{free_port()}")
    status, detail = finding(engram, "engine")
    assert status == "failed" and "cannot reach" in detail and "sesame" not in detail


def test_a_language_model_is_looked_for_on_its_server(engram, monkeypatch, tmp_path):
    (tmp_path / "v1").mkdir()
    (tmp_path / "v1/models").write_text('{"data": [{"id": "small:latest"}]}')
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("ENGRAM_OLLAMA_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ENGRAM_LLM", "ollama:small")
        assert finding(engram, "language model")[0] == "ok"
        monkeypatch.setenv("ENGRAM_LLM", "ollama:large")
        assert "ollama pull large" in finding(engram, "language model")[1]
        server.shutdown()
    assert "cannot be reached" in finding(engram, "language model")[1]
    monkeypatch.setenv("ENGRAM_LLM", "anthropic:any")
    assert "ANTHROPIC_API_KEY" in finding(engram, "language model")[1]


def test_the_token_is_tried(engram, repository):
    repository.commit("a.py")
    engram.build([repository], offline=True)
    assert "set GITHUB_TOKEN" in finding(engram, "GitHub", offline=True)[1]
    with GitHubServer(Threads(repository)) as github:
        assert finding(engram, "GitHub") == ("ok", "the token can read acme/shop")
        github.faults.append(Reply(401, {"message": "Bad credentials"}))
        assert "does not accept the token" in finding(engram, "GitHub")[1]
