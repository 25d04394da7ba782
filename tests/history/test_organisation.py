import shutil

import pytest

from engram import BadInput, Engram
from engram.app import build
from tests.support.github_server import GitHubServer
from tests.support.rebuilding import differences_from_a_fresh_build
from tests.support.repository import ADA, BEN, CY, Repository
from tests.support.threads import Threads


@pytest.fixture
def acme(tmp_path):
    folder = tmp_path / "acme"
    api, web = (Repository(folder / path, f"https://github.com/acme/{path[-3:]}") for path in ("api", "apps/web"))
    api.commit({"limits.py": "PAGE = 50\n"}, "Cap pages at fifty (#7)\n\nLarger pages timed out on the replica.")
    web.commit({"list.py": "SIZE = 50\n"}, "Ask for smaller pages (#7)\n\nNeeded since acme/api#7.", by=BEN)
    for by in (BEN, CY, BEN, CY):
        web.commit("list.py", by=by)
    Repository(folder / "empty")
    return folder


def test_a_folder_of_clones_is_one_project_and_a_bad_one_costs_only_itself(engram, acme):
    answer = engram.build([acme], offline=True)
    assert [(row["project"], row["repository"]) for row in answer.rows] == [("acme", "api"), ("acme", "web")]
    assert answer.totals["failed"] == 1 and "has no commits" in answer.notes[0]

    assert engram.why("#7").totals["near_matches"] == ["api#7", "web#7"]
    assert "replica" in engram.why("api#7").rows[0]["quote"]
    followed = [row for row in engram.why("web:list.py:1").rows if row.get("role") == "it refers to this"]
    assert [(row["id"], row["quote"]) for row in followed] == [("api#7", "Larger pages timed out on the replica.")]
    rows = engram.risk_repositories().rows
    assert [(row["repository"], row["risk"]) for row in rows] == [("api", "one_person"), ("web", "shared")]

    shutil.rmtree(acme / "api")
    again = engram.build(offline=True)
    assert ([row["repository"] for row in again.rows], again.totals["failed"]) == (["web"], 2)
    assert engram.who("api:limits.py").rows[0]["person"] == "ada"


def test_a_bare_build_lists_the_folder_again_with_its_patterns(engram, acme):
    engram.build([acme], offline=True, exclude=["empty", "old-*"])
    for name in ("cli", "old-cli"):
        Repository(acme / name, f"https://github.com/acme/{name}").commit("main.py")
    rows = engram.build(offline=True).rows
    assert [(row["project"], row["repository"]) for row in rows] == [("acme", name) for name in ("api", "web", "cli")]


def test_a_bare_build_takes_up_what_a_stopped_one_left(engram, acme, repository, monkeypatch):
    listed = [{"name": path[-3:], "url": (acme / path).as_uri()} for path in ("api", "apps/web")]
    register = build._register

    def stop_at_the_second(session, source, options, workers, builds, locks):
        if builds:
            raise KeyboardInterrupt
        return register(session, source, options, workers, builds, locks)

    with GitHubServer(Threads(repository), repositories=listed), monkeypatch.context() as patch:
        patch.setattr(build, "_register", stop_at_the_second)
        with pytest.raises(KeyboardInterrupt):
            engram.build(org="acme")
    assert [row["repository"] for row in engram.build(offline=True).rows] == ["api", "web"]


def test_a_repository_is_a_subject_by_its_name(engram, acme):
    engram.build([acme], offline=True)
    assert engram.who("api").rows == engram.who("api:").rows != []
    assert engram.ask("who knows the api repository?").totals["answer"] == ["ada"]
    assert engram.ask("which repositories rest on one person?").totals["tool"] == "risk_repositories"
    assert engram.ask("why api#7").totals["guesses"] == []
    assert engram.why("api#9").summary == "api has no change with the number 9."
    assert engram.why("apii#7").totals["near_matches"] == ["api#7"]
    assert engram.loss("okafor").rows == engram.loss("ben").rows != []
    for lines in ("-1", "abc", "", "9" * 23):
        with pytest.raises(BadInput, match=r"names no lines of api:limits\.py"):
            engram.why(f"api:limits.py:{lines}")


def test_a_path_means_the_repository_that_you_stand_in(engram, acme, monkeypatch):
    Repository(acme / "cli", "https://github.com/acme/cli").commit("limits.py", by=CY)
    engram.build([acme], offline=True)
    assert engram.who("limits.py").totals["near_matches"] == ["api:limits.py", "cli:limits.py"]
    monkeypatch.chdir(acme / "cli")
    with Engram() as inside:
        found = [inside.who(path).totals["path"] for path in ("limits.py", ".", "list.py")]
    assert found == ["cli:limits.py", "cli:", "web:list.py"]


def test_so_does_a_symbol_or_a_number_and_a_name_may_say_its_repository(engram, acme, monkeypatch):
    for name, by, lines in (("big", ADA, 9), ("cli", CY, 1)):
        code = "def main():\n" + "".join(f"    run('{name}', {step})\n" for step in range(lines))
        Repository(acme / name, f"https://github.com/acme/{name}").commit({"src/run.py": code, "NOTES": name}, by=by)
    engram.build([acme], offline=True)
    assert engram.who("main").totals["path"] == "big:src/run.py::main"
    for tool in (engram.who, engram.why, engram.history):
        assert "cli:src/run.py::main" in tool("cli:main").summary
    assert engram.who("cli:src").totals["path"] == "cli:src"
    monkeypatch.chdir(acme / "cli/src")
    with Engram() as inside:
        assert [inside.who(each).totals["path"] for each in ("main", "NOTES")] == ["cli:src/run.py::main", "cli:NOTES"]
        assert inside.why("#7").summary == "cli has no change with the number 7."


def test_a_repository_that_left_stays_until_it_is_removed(engram, acme, home):
    gone = Repository(acme / "quokka", "https://github.com/acme/quokka")
    gone.commit(
        {"feed.py": "# Feeds the quokka.\ndef feed(): pass\n", "CODEOWNERS": "* @ada\n"}, by="Q Uokka <q@x.org>"
    )
    gone.commit("feed.py", "Feed at noon instead of dawn\n\nWe chose noon, because the quokka sleeps until then.")
    engram.build([acme], offline=True)
    shutil.rmtree(gone.folder)
    for sources in ([acme], None):
        assert any("still include quokka" in note for note in engram.build(sources, offline=True).notes)
    with pytest.raises(BadInput, match=r"would delete quokka with 2 changes and 1 decision from acme: add --yes"):
        engram.remove_repository("quokka")

    engram.remove_repository("quokka", yes=True)

    assert engram.overview().totals["changes"] == 6
    assert engram.build([acme], offline=True).totals["failed"] == 1
    assert differences_from_a_fresh_build(engram, acme) == []
    engram.remove_repository("api", yes=True)
    assert engram.who("list.py").totals["path"] == "list.py"
    with pytest.raises(BadInput, match="remove project acme"):
        engram.remove_repository("web", yes=True)
    engram.close()
    assert not [each for each in home.rglob("*") if each.is_file() and b"uokka" in each.read_bytes()]


def test_a_damaged_clone_is_not_called_empty(engram, repository):
    head = repository.commit("a.py")
    (repository.folder / ".git/objects" / head[:2] / head[2:]).unlink()
    with pytest.raises(BadInput, match=r"is damaged.*git fsck"):
        engram.build([repository], offline=True)


def test_a_merge_is_told_by_its_own_title_and_author(engram, tmp_path):
    api = Repository(tmp_path / "acme/api", "https://code.example.org/acme/api")
    api.commit("main.py")
    reason = "Bursts from phones were rejected by the fixed window, again and again."
    for path, message in (
        ("limits.py", f"Merge branch 'a' into 'main'\n\nLimit rates\n\n{reason}\n\nSee merge request acme/api!7"),
        ("tax.py", "Merge pull request #54 in A/api from a to main\n\n* commit 'abcdef01':\n  Round tax per line"),
        ("two.py", "Merge #1 #2\n\n1: Add one r=ben a=ada\n\n2: Add two r=ben a=ada"),
    ):
        api.git("checkout", "-qB", "a")
        api.commit(path, "wip")
        api.git("checkout", "-q", "main")
        api.git("merge", "--no-ff", "a", "-m", message, by=BEN)
    review = "https://review.example.org/c/infra/+/4711"
    Repository(tmp_path / "acme/infra", "ssh://review.example.org:29418/infra").commit(
        "proxy.py",
        f"Limit rates in the proxy\n\nWe chose the proxy instead of the app because of api#7.\n\nReviewed-on: {review}",
    )
    engram.build([tmp_path / "acme"], offline=True)

    *own, followed = engram.why("infra#4711").rows
    assert {row["url"] for row in own} == {review} and own[0]["kind"] == "decision"
    assert (followed["person"], followed["statement"]) == ("ada", "Limit rates") and reason in followed["quote"]
    assert '"Limit rates" (2024-01-03), in its commit "wip"' in engram.why("api:limits.py:1").summary
    assert not [row for row in engram.why("api#54").rows if "abcdef01" in row["quote"]]
    assert "Add two" in engram.why("api#2").summary


def test_patterns_need_a_group_and_must_leave_something(engram, acme):
    with pytest.raises(BadInput, match="go with --org or a folder"):
        engram.build([acme / "api"], include=["a*"])
    with pytest.raises(BadInput, match="no repository of acme is left"):
        engram.build([acme], include=["nothing"])


def test_an_organisation_on_github_is_listed_page_by_page(engram, acme, repository):
    listed = [{"name": f"fork-{number}", "url": "", "isFork": True} for number in range(120)]
    listed.append({"name": "api", "url": (acme / "api").as_uri()})
    with GitHubServer(Threads(repository), repositories=listed):
        assert [(row["project"], row["repository"]) for row in engram.build(org="acme").rows] == [("acme", "api")]
