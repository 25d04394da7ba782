"""drift: the report, the check and the patch."""

import subprocess

import pytest

from engram import BadInput
from engram.sources.ownership.prow import read_owners
from tests.support.command import column, run
from tests.support.repository import Repository
from tests.support.threads import Threads, review


def apply(repository, patch):
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=repository.folder, check=True)


def test_the_report_judges_rules(shop):
    answer = shop.drift()
    assert [(row["place"], row["finding"], row["active_share"]) for row in answer.rows] == [
        ("old/OWNERS", "nobody active", 0),
        ("tools/OWNERS \\.rb$", "matches nothing", 1),
        ("OWNERS", "ok", 0.5),
        ("src/api/OWNERS", "ok", 0.5),
        ("src/web/OWNERS", "ok", 1),
    ]
    assert (answer.totals["listed"], answer.totals["active"], answer.totals["unowned_files"]) == (4, 3, 0)
    assert "gus" not in str(answer.to_dict())
    assert column(shop.drift("src/web"), "place") == ["src/web/OWNERS"]
    assert shop.drift(as_of="2022-02-02").totals["active"] == 1


def test_unowned_paths_and_dead_lines(engram, repository):
    text = "/src/ @ada\n/gone/ @ada\n/doc/a.md @ben\n*.md @cy\n/vendor/lib/ @ada\n"
    repository.commit(
        {"CODEOWNERS": text, "src/a.py": "a", "doc/a.md": "b", "x/y/1": "c", "x/2": "d", "vendor/lib/v.go": "e"}
    )
    engram.build([repository], offline=True)
    assert {row["place"]: row["finding"] for row in engram.drift().rows} == {
        "x": "no owner",
        "CODEOWNERS": "no owner",
        "CODEOWNERS /gone/": "matches nothing",
        "CODEOWNERS /doc/a.md": "overridden",
        "CODEOWNERS /src/": "unknown",
        "CODEOWNERS *.md": "unknown",
        "CODEOWNERS /vendor/lib/": "unknown",
    }
    with pytest.raises(BadInput, match="nothing to measure"):
        engram.drift(fail_under=0.5)


def test_fail_under_sets_the_exit_status(shop):
    assert [shop.drift(fail_under=floor).totals["passed"] for floor in (0.75, 75, 0.76, 76)] == [
        True,
        True,
        False,
        False,
    ]
    assert [run("drift", "--fail-under", floor, "--db", shop.store.path).returncode for floor in (75, 76, 101)] == [
        0,
        1,
        2,
    ]


def test_the_patch_retires_the_gone_and_adds_those_who_review(shop, shop_repository):
    done = run("drift", "--suggest", "--db", shop.store.path)
    assert "old/OWNERS keeps its approvers" in done.stderr
    apply(shop_repository, done.stdout)
    folder = shop_repository.folder
    assert (folder / "OWNERS").read_text() == "approvers:\n  - leads\nemeritus_approvers:\n  - gus\n"
    assert (folder / "OWNERS_ALIASES").read_text() == "aliases:\n  leads:\n    - ada\n"
    names = read_owners("OWNERS", (folder / "src/api/OWNERS").read_text()).rules[0].names
    assert (names["approver"], names["reviewer"], names["emeritus"]) == (["ben"], ["dee"], ["gus"])
    assert shop.drift(suggest=True).status == "no_evidence"


def reviewed(repository, files):
    threads = Threads(repository)
    repository.commit(files, on="2022-01-01")
    repository.commit("README.md", on="2024-01-01")
    for number in range(1, 6):
        threads.pull(number, "api/a.py", posts=[review("ben")])
        threads.pull(number + 10, "api/b.py", posts=[review("ben")])
        threads.pull(number + 20, "api/c.py", posts=[review("ben")])
        threads.pull(number + 30, "api/d.py", posts=[review("ben")])
        threads.pull(number + 40, "My [Web]/w.py", posts=[review("cy")])
    threads.pull(50, "api/a.py", posts=[review("ben")])
    return str(threads)


@pytest.mark.parametrize(
    ("host", "file", "before", "after"),
    [
        (
            "github.com",
            ".github/CODEOWNERS",
            None,
            "# The last line that matches a path decides who reviews it.\n* @ben\n/My\\ \\[Web\\]/ @cy\n",
        ),
        (
            "github.com",
            "CODEOWNERS",
            "\ufeff# Owners\r\n\r\n/api/   @Gus @ada # core\r\n/README.md @acme/docs",
            "\ufeff# Owners\r\n\r\n/My\\ \\[Web\\]/ @cy\r\n/api/   @ada @ben # core\r\n/README.md @acme/docs",
        ),
        ("gitlab.com", "CODEOWNERS", "[All] @gus @ada\n*\n", "[All] @gus @ada\n* @ada @ben\n"),
        (
            "github.com",
            "OWNERS",
            "filters:\r\n  '.*':\r\n    approvers:\r\n    - gus # founder\r\n    - ada",
            "filters:\r\n  '.*':\r\n    approvers:\r\n    - ada\r\n    - ben\r\n"
            "    emeritus_approvers:\r\n    - gus\r\n",
        ),
    ],
    ids=["first", "github", "gitlab", "filters"],
)
def test_a_patch_keeps_the_rest_of_a_file_and_reads_again(engram, tmp_path, host, file, before, after):
    repository = Repository(tmp_path / "shop", f"https://{host}/acme/shop.git")
    threads = reviewed(repository, {file: before} if before else {"LICENSE": "free"})
    engram.build([repository], threads=threads, offline=True)
    apply(repository, engram.drift(suggest=True).totals["patch"])
    assert (repository.folder / file).read_bytes().decode() == after
    repository.commit({})
    engram.build([repository], offline=True)
    assert "ben" in column(engram.approvers(["api/a.py"]))
    assert engram.drift().totals["problems"] == 0


def test_nobody_is_retired_where_approvals_cannot_be_seen(engram, repository):
    repository.commit({"OWNERS": "approvers: [ada, gus]\n"}, on="2020-01-01")
    repository.commit("a.py", "Squashed (#1)", on="2024-01-01")
    engram.build([repository], offline=True)
    answer = engram.drift(suggest=True)
    assert answer.status == "no_evidence"
    assert any("Nobody is retired" in note for note in answer.notes)


def test_a_remote_caller_reads_no_repository(shop):
    remote = shop.for_project(None)
    remote.local_files = False
    for ask in (lambda: remote.drift(suggest=True), lambda: remote.approvers(diff="HEAD^!")):
        with pytest.raises(BadInput, match="reads the repository itself"):
            ask()
