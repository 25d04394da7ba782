"""From repositories and threads to `why`, `decisions`, and what users say of them."""

import shutil

import pytest

from engram import BadInput, Engram
from engram.decisions import build
from engram.decisions.extraction import finder
from tests.support.rebuilding import differences_from_a_fresh_build
from tests.support.repository import BEN
from tests.support.threads import Threads, comment, inline

CENTS = "Use integer cents for prices because floats lose pennies"
COOKIES = "Store sessions in cookies instead of the database"


def statuses(answer):
    return [(row["statement"][:20], row["status"]) for row in answer.rows]


@pytest.fixture
def shop(repository, engram):
    repository.commit({"src/price.py": "a = 1\n", "src/login.py": "b = 1\n"}, "Start")
    repository.commit({"src/price.py": "a = 1\ncents = 2\n"}, f"{CENTS} (#1)", by=BEN)
    repository.commit("src/login.py", f"{COOKIES} (#2)")
    engram.build([repository], offline=True)
    return engram


def test_why_answers_from_git_alone(shop):
    answer = shop.why("src/price.py")
    (row,) = answer.rows
    assert (row["quote"], row["person"], row["status"], row["paths"]) == (CENTS, "ben", "in_force", ["src/price.py"])
    assert row["url"].startswith("https://github.com/acme/shop/commit/")
    assert row["topics"]
    assert {"DECIDED_IN", "BY", "AFFECTS"} <= {edge["type"] for edge in answer.path["edges"]}
    for subject in ("why are prices in cents?", "pennies", "#1", row["id"][:8], "price.py"):
        assert [each["id"] for each in shop.why(subject).rows] == [row["id"]], subject
    assert len(shop.why("src").rows) == 2
    assert shop.why("src/price.py", as_of="2024-01-02").status == "no_evidence"
    assert shop.why("kubernetes operators").status == "no_evidence"
    assert shop.why("src/prise.py").totals["near_matches"] == ["src/price.py"]


def test_versions_are_told_apart_and_tidying_comes_last(repository, engram):
    tidying = "Move the Python check to setup.py, because it is only needed there"
    for message in ("Remove Python 2 support", "Drop support for Python 3.8", tidying):
        repository.commit("setup.py", message)
    engram.build([repository], offline=True)
    rows = engram.why("why did we drop python 2").rows
    assert [row["statement"] for row in rows if not row["related"]] == ["Remove Python 2 support"]
    assert engram.why("python 3.8").rows[0]["statement"] == "Drop support for Python 3.8"
    assert engram.why("setup.py").rows[-1]["statement"] == tidying


def test_filters(shop):
    def listed(**filters):
        return [row["statement"] for row in shop.decisions(**filters).rows]

    assert listed() == [COOKIES, CENTS]
    assert listed(person="Ben Okafor") == listed(path="src/price.py") == listed(topic="price") == [CENTS]
    shop.decisions_confirm(shop.decisions(topic="price").rows[0]["id"])
    assert listed(min_confidence=0.99) == listed(as_of="2024-01-03") == [CENTS]
    assert listed(since="2024-01-04") == listed(limit=1) == [COOKIES]
    assert listed(origin="thread") == listed(status="superseded") == listed(person="nobody") == []
    with pytest.raises(BadInput, match="from 0 to 1"):
        shop.decisions(min_confidence=70)


def test_a_line_leads_to_its_change(shop, repository):
    assert [row["statement"] for row in shop.why("src/price.py:2").rows] == [CENTS]
    assert statuses(shop.why("src/price.py#L1")) == [("Start", "change")]
    assert len(shop.why("src/price.py:1-2").rows) == 2
    assert statuses(shop.why("src/price.py:1", as_of="2024-01-02")) == [("Start", "change")]
    for lines, problem in (("9", "has only 2 lines"), ("0", "count from 1"), ("2-1", "lower number first")):
        with pytest.raises(BadInput, match=problem):
            shop.why(f"src/price.py:{lines}")
    (repository.folder / "src/price.py").write_text("unsaved = 0\na = 1\ncents = 2\n")
    assert "not committed" in shop.why("src/price.py:1").summary
    assert shop.why("src/price.py:3").totals["change"] == "#1"
    shutil.rmtree(repository.folder)
    assert shop.why("src/price.py:2").totals["change"] == "#1"


def test_a_line_is_followed_past_reformatting_and_a_move(shop, repository):
    sweep = repository.commit({"src/price.py": "a = 1\ncents = (2)\n"}, "Reformat")
    repository.commit({".git-blame-ignore-revs": f"{sweep}\n"})
    repository.move("src/price.py", "lib/money.py")
    shop.build([repository], offline=True)
    assert shop.why("lib/money.py:2").totals["change"] == "#1"
    assert shop.why("lib/money.py").rows[0]["paths"] == ["lib/money.py"]


def test_a_revert_ends_a_decision_and_its_revert_restores_it(shop, repository):
    made = repository.git("rev-parse", "HEAD~")
    undone = repository.commit("src/price.py", f'Revert "{CENTS}"\n\nThis reverts commit {made}.', on="2024-02-01")
    shop.build([repository], offline=True)
    revert, older = shop.why("src/price.py").rows
    assert (revert["status"], older["status"], older["valid_to"][:10]) == ("in_force", "superseded", "2024-02-01")
    assert [each["id"] for each in revert["lineage"]] == [older["id"]]
    repository.commit("src/price.py", f'Reapply "{CENTS}"\n\nThis reverts commit {undone}.', on="2024-03-01")
    shop.build([repository], offline=True)
    for day, status in (("2024-01-20", "in_force"), ("2024-02-20", "superseded"), (None, "in_force")):
        assert shop.why(older["id"], as_of=day).rows
        assert {row["id"]: row["status"] for row in shop.decisions(as_of=day).rows}[older["id"]] == status
    assert {row["id"]: row["status"] for row in shop.decisions().rows}[revert["id"]] == "superseded"
    assert differences_from_a_fresh_build(shop, repository) == []


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("Use decimals for prices because cents fail for yen\n\nThis replaces the approach of #1.", "superseded"),
        ("Use decimals for prices because cents fail for yen\n\nSee also #1.", "in_force"),
        ("Pricing work\n\nWe decided to use decimal prices instead of integer cents (#1).", "superseded"),
        ("Go back to floats\n\nReverts acme/shop#1", "superseded"),
        ("Revert #1 and #3", "superseded"),
        ("Use decimals for prices because cents fail for yen", "in_force"),
        ("Use webp thumbnails because galleries load faster\n\nThis replaces the approach of #1.", "in_force"),
    ],
)
def test_superseding_takes_a_reference_a_change_and_the_same_topic(shop, repository, message, status):
    repository.commit("src/price.py", message)
    shop.build([repository], offline=True)
    assert {row["quote"]: row["status"] for row in shop.why("src/price.py").rows}[CENTS] == status


def test_what_users_say_survives_a_rebuild(shop, repository):
    cookies, cents = (row["id"] for row in shop.decisions().rows)
    assert shop.decisions_reject(cookies[:6]).rows[0]["status"] == "rejected"
    assert shop.decisions_confirm(cents).rows[0]["confidence"] == 1
    words = "Prices are decimals, as yen have no cents. Ask ada@example.org."
    recorded = shop.decisions_record(words, path=["src/price.py"], by="ada", supersedes=[cents]).rows[0]
    assert (recorded["person"], recorded["origin"], "example.org" in recorded["quote"]) == ("ada", "user", False)
    repository.commit("src/tax.py", "Drop support for tax stamps")
    shop.store.execute("DELETE FROM readings")
    shop.build([repository], offline=True)
    assert shop.why("src/login.py").status == "no_evidence"
    assert statuses(shop.why("src/price.py")) == [(words[:20], "in_force"), (CENTS[:20], "superseded")]
    assert [row["id"] for row in shop.decisions(status="rejected", path="src/login.py").rows] == [cookies]
    shop.decisions_confirm(cookies)
    shop.decisions_reject(recorded["id"])
    assert {row["id"] for row in shop.why("src").rows if row["status"] == "in_force"} >= {cookies, cents}


def test_bad_entries_are_refused_whole(shop):
    for arguments, problem in (
        ({"path": ["src/prise.py"]}, "did you mean src/price.py"),
        ({"by": "zed"}, "no one person"),
        ({"supersedes": ["ffffff"]}, "no decision has the id"),
        ({"url": "javascript:1"}, "https://"),
        ({"on": "2020-01-01", "supersedes": [shop.decisions().rows[0]["id"]]}, "later day"),
    ):
        with pytest.raises(BadInput, match=problem):
            shop.decisions_record("Keep it.", **arguments)
    with pytest.raises(BadInput, match="at most"):
        shop.decisions_record("word " * 1000)
    assert shop.decisions().totals["decisions"] == 2


def test_threads_give_decisions_on_the_right_files(repository, engram):
    threads = Threads(repository)
    posts = [
        inline("ben", "src/tax.py", "Let's keep tax rates in the database, because councils change them monthly."),
        inline("ada", "src/tax.py", "Done.", reply_to=0),
        comment("cy", "We should use a blockchain ledger because auditors love hashes."),
        comment("helper[bot]", "We decided to pin runner images because upgrades break caches."),
    ]
    threads.pull(5, ["src/price.py", "src/tax.py"], "Pricing", f"{CENTS}.", posts=posts)
    engram.build([repository], threads=str(threads), offline=True)
    rows = engram.why("src/tax.py").rows
    assert [(row["person"], row["paths"]) for row in rows] == [
        ("ben", ["src/tax.py"]),
        ("ada", ["src/price.py", "src/tax.py"]),
    ]
    assert rows[0]["url"] == "https://github.com/acme/shop/pull/5#post-50000"
    assert [row["person"] for row in engram.why("src/price.py:1").rows] == ["ada"]
    threads.pull(5, None, "Pricing", "Never mind.", posts=posts)
    engram.build([repository], threads=str(threads), offline=True)
    assert engram.why("src/price.py").status == "no_evidence"


def test_a_build_reads_only_what_is_new(shop, repository, monkeypatch):
    seen, read = [], finder.read
    monkeypatch.setattr(finder, "read", lambda discussion: seen.append(discussion.title) or read(discussion))
    shop.build([repository], offline=True)
    repository.commit("src/tax.py", "Add taxes")
    shop.build([repository], offline=True)
    assert seen == ["Add taxes"]
    repository.git("reset", "-q", "--hard", "HEAD~2")
    assert shop.build([repository], offline=True).totals["decisions"] == 1


def test_a_comment_in_code_is_a_decision_of_whoever_wrote_it(repository, engram):
    said = "We use a list rather than a set because receipts must keep their order."
    code = f'def total(cart):\n    """Returns the sum of the prices in a cart."""\n    # {said}\n    list(cart)\n'
    repository.commit({"src/cart.py": "import os\n", "tests/test_cart.py": code.replace("receipts", "tests")}, "Start")
    made = repository.commit({"src/cart.py": code}, "Add totals", by=BEN)
    repository.move("src/cart.py", "lib/cart.py")
    engram.build([repository], offline=True)
    (row,) = engram.decisions(origin="comment", path="lib/cart.py").rows
    assert engram.decisions().rows == [row]
    assert (row["statement"], row["quote"], row["person"], row["commits"]) == (f"total: {said}", said, "ben", [made])
    assert (row["paths"], row["url"][-14:]) == (["lib/cart.py"], "lib/cart.py#L3")
    assert [each["kind"] for each in engram.why("lib/cart.py:4").rows].count("decision") == 0
    engram.decisions_reject(row["id"])
    repository.move("lib/cart.py", "lib/basket.py")
    engram.build([repository], offline=True)
    assert engram.decisions().rows == []


def test_a_maintainers_last_word_on_a_refused_pull_request_or_an_issue_is_a_decision(repository, engram):
    refusal = "We won't add a wallet, because holding money needs a banking licence."
    verdict = "We decided to keep the invoice numbers sequential since the tax office requires it."
    threads = Threads(repository)
    threads.pull(5, "src/price.py", "Pricing")
    threads.pull(6, None, "Add a wallet", f"{CENTS}.", by="cy", merged_at=None, posts=[comment("ben", refusal)])
    threads.issue(7, "Random invoice numbers", closed=True, posts=[comment("ada", verdict), comment("cy", CENTS)])
    engram.build([repository], threads=str(threads), offline=True)
    assert {row["statement"] for row in engram.decisions().rows} == {
        f'{refusal[:-1]} (on the unmerged pull request "Add a wallet").',
        f'{verdict[:-1]} (on the issue "Random invoice numbers").',
    }


def test_a_huge_history_is_read_only_where_it_is_promising(shop, repository, monkeypatch, home):
    steps = "".join(f"\n- Update the {each} page" for each in ("cart", "login", "help", "search", "index", "home"))
    repository.commit("src/cart.py", f"Update the translations and the screenshots\n{steps}")
    seen, find = [], finder.find_in
    monkeypatch.setattr(finder, "find_in", lambda said, kind: seen.append(said.text[:5]) or find(said, kind))
    monkeypatch.setattr(build, "_MOST_CHARACTERS", 200)
    with Engram(home / "fresh.db") as fresh:
        assert fresh.build([repository], offline=True).totals["decisions"] == 2
    assert seen == ["Store", "Use i", "Start"]
