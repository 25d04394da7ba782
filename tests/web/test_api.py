import os
import socket
import subprocess
import sys

import httpx
import pytest

from engram.interfaces.web.security import LARGEST_BODY
from tests.support.command import run
from tests.support.falkordb import PASSWORD, Server
from tests.support.repository import ADA, BEN
from tests.support.web import serve_command, serving

TOKEN = {"authorization": "Bearer sesame"}


def test_a_route_gives_the_tools_answer(client, shop):
    reply = client.post("/api/who", json={"path": "src/pay", "project": "shop"})
    assert reply.json() == shop.who("src/pay").to_dict()
    assert "default-src 'none'" in reply.headers["content-security-policy"]


@pytest.mark.parametrize("name", ["people_restore", "people-restore"])
def test_both_spellings_of_a_name_work(client, name):
    assert client.post(f"/api/{name}", json={"person": "tkoenig"}).json()["rows"][0]["person"] == "tkoenig"


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        ("who", b"{}", 400),
        ("who", b'{"path": 3}', 400),
        ("who", b'{"path": "src", "colour": 1}', 400),
        ("who", b'{"path": "src", "project": "other"}', 400),
        ("who", b'{"path": "src", "project": 1}', 400),
        ("who", b'{"path": "\\ud800"}', 400),
        ("who", b"[]", 400),
        ("who", b"\xff{", 400),
        pytest.param("who", b"[" * 100_000, 400, id="deep"),
        pytest.param("who", b" " * (LARGEST_BODY + 1), 413, id="large"),
        ("close", b"{}", 404),
        ("build", b'{"sources": ["."]}', 403),
        ("ingest", b'{"paths": ["."]}', 403),
        ("export", b'{"file": "out.jsonl"}', 403),
        ("import", b'{"file": "out.jsonl"}', 403),
    ],
)
def test_a_bad_request_gets_one_line_of_json(client, route, body, status):
    reply = client.post(f"/api/{route}", content=body)
    assert reply.status_code == status
    assert list(reply.json()) == ["error"]


def test_a_body_of_unstated_length_is_limited_too(client):
    assert client.post("/api/who", content=iter([b" " * LARGEST_BODY, b"{}"])).status_code == 413


@pytest.mark.parametrize(
    "headers",
    [{"host": "evil.example"}, {"host": "localhost.evil.example"}, {"origin": "http://evil.example"},
     {"origin": "null"}, {"origin": "http://127.0.0.1:1"}],
)  # fmt: skip
def test_other_hosts_and_origins_are_refused(client, headers):
    assert client.post("/api/overview", headers=headers).status_code == 403
    assert client.post("/api/overview", headers={"origin": str(client.base_url)}).status_code == 200


def test_a_token_holder_is_a_teammate_and_not_the_owner(client, shop):
    assert client.post("/api/memories").status_code == 200
    with serving(shop, token="sesame") as shared:
        assert shared.post("/api/overview").status_code == 401
        assert shared.post("/api/overview", headers={"authorization": "Bearer wrong"}).status_code == 401
        assert shared.post("/api/people_restore", json={"person": "tkoenig"}, headers=TOKEN).status_code == 200
        assert shared.post("/api/memories", headers=TOKEN).status_code == 403


def test_read_only_offers_no_write_and_nothing_private(shop):
    with serving(shop, read_only=True) as public:
        assert public.post("/api/overview").status_code == 200
        assert public.post("/api/people_exclude", json={"person": "tkoenig"}).status_code == 403
        assert public.post("/api/recall", json={"query": "cart"}).status_code == 403
        offered = public.get("/openapi.json").json()["paths"]
    assert "/api/who" in offered
    assert not {"/api/people_exclude", "/api/recall", "/api/build"} & set(offered)


def test_openapi_describes_each_tool_from_its_signature(shop):
    with serving(shop, token="sesame") as shared:
        described = shared.get("/openapi.json", headers=TOKEN).json()
    who = described["paths"]["/api/who"]["post"]
    arguments = who["requestBody"]["content"]["application/json"]["schema"]
    assert list(arguments["properties"]) == ["path", "as_of", "limit", "project"]
    assert (arguments["required"], arguments["additionalProperties"]) == (["path"], False)
    limit = arguments["properties"]["limit"]
    assert (limit["type"], limit["default"], limit["description"]) == ("integer", 10, "The most rows to return.")
    assert (set(who["responses"]), who["security"]) == ({"200", "4XX", "503"}, [{"token": []}])
    assert "rows" in described["components"]["schemas"]["Answer"]["properties"]


def test_another_address_needs_a_token_or_read_only():
    done = run("serve", "--host", "0.0.0.0", "--port", 0, timeout=60)
    assert (done.returncode, "ENGRAM_TOKEN" in done.stderr) == (2, True)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", "--port", taken.getsockname()[1], timeout=60)
    assert (done.returncode, "is in use" in done.stderr) == (2, True)


def test_read_only_runs_from_a_servers_graphs_alone(tmp_path, repository, home):
    repository.commit("src/cart.py", by=ADA)
    with Server(tmp_path / "falkordb") as server:
        address = {"FALKORDB_HOST": "127.0.0.1", "FALKORDB_PORT": str(server.port), "FALKORDB_PASSWORD": PASSWORD}
        elsewhere = os.environ | address | {"HOME": str(tmp_path)}
        assert run("build", repository.folder, "--offline", env=elsewhere).returncode == 0
        with serve_command("--read-only", env=os.environ | address) as url, httpx.Client(base_url=url) as reader:
            assert reader.post("/api/who", json={"path": "src"}).json()["rows"][0]["person"] == "ada"
            assert "knows src best" in reader.get("/app/module?path=src").text
            server.stop()
            down = reader.post("/api/who", json={"path": "src"}, timeout=60)
            assert (down.status_code, PASSWORD in down.text) == (503, False)
    assert not list(home.rglob("engram*"))


def test_the_asgi_entry_point_is_read_only(shop):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "engram.interfaces.web.asgi:app", "--fd", str(listener.fileno())]
        environment = os.environ | {"ENGRAM_DB": str(shop.store.path)}
        with (
            subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()]) as host,
            httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60) as reader,
        ):
            try:
                statuses = [reader.post(f"/api/{tool}").status_code for tool in ("overview", "memories", "answer")]
            finally:
                host.terminate()
    assert statuses == [200, 403, 403]


def test_a_remembered_answer_follows_the_builds_of_other_processes(engram, repository):
    repository.commit("app.py")
    engram.build([repository])
    with serving(engram) as client:

        def knowers():
            return {row["person"] for row in client.post("/api/who", json={"path": "app.py"}).json()["rows"]}

        repository.commit("app.py", by=BEN)
        assert knowers() == {"ada"}
        assert run("build", repository.folder).returncode == 0
        assert knowers() == {"ada", "ben"}


def test_a_remembered_result_does_not_outlive_a_write(client):
    def knowers():
        return [row["person"] for row in client.post("/api/who", json={"path": "src/cart"}).json()["rows"]]

    assert "tkoenig" in knowers()
    client.post("/api/people_exclude", json={"person": "tkoenig"})
    assert "tkoenig" not in knowers()
    client.post("/api/people_restore", json={"person": "tkoenig"})
    assert "tkoenig" in knowers()
