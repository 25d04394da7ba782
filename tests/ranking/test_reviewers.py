import pytest

from engram import BadInput
from tests.support.command import column
from tests.support.github_server import GitHubServer
from tests.support.repository import ADA, BEN, CY
from tests.support.threads import Threads, review


@pytest.fixture
def threads(repository):
    """Ben reviews billing. Dee reviews more, but only search."""
    threads = Threads(repository)
    for number in range(1, 11):
        if number % 5 in (1, 3):
            posts = [review("ben"), review("lint[bot]")]
            threads.pull(number, "src/billing/tax.py", "Round tax", by="ada", posts=posts)
        else:
            threads.pull(number, "src/search/index.py", "Stem words", by="cy", posts=[review("dee")], merged_by="dee")
    return threads


@pytest.fixture
def shop(engram, repository, threads):
    engram.build([repository], threads=str(threads), offline=True)
    return engram


def test_the_local_reviewer_beats_the_busiest_and_the_reasons_say_why(shop):
    answer = shop.reviewers(["src/billing/tax.py"], author="ada")
    assert column(answer)[0] == "ben"
    assert answer.rows[0]["reasons"][:2] == [
        "reviewed 4 changes here, last on 2024-01-09",
        "reviewed 4 changes by this author",
    ]
    assert answer.sources[0]["url"] == "https://github.com/acme/shop/pull/8"
    assert {"from": "change:#8", "to": "file:src/billing/tax.py", "type": "TOUCHES"} in answer.path["edges"]
    assert answer.totals["fitted_to"] == 0
    assert any("fixed weights" in note for note in answer.notes)
    assert column(shop.reviewers(["src/search"], author="cy"))[0] == "dee"


def test_the_author_bots_and_the_departed_are_never_offered(shop):
    assert set(column(shop.reviewers(["src/billing/tax.py"], author="Ada Park"))) == {"ben", "cy", "dee"}
    shop.people_depart("ben")
    assert set(column(shop.reviewers(["src/billing/tax.py"], author="ada"))) == {"cy", "dee"}


def test_a_new_file_a_fragment_and_a_slip(shop):
    new = shop.reviewers(["src/billing/vat.py"], author="ada")
    assert column(new)[0] == "ben"
    assert "in the same folder" in new.rows[0]["reasons"][0]
    assert "src/billing/tax.py" in shop.reviewers(["tax"]).summary
    slip = shop.reviewers(["scr/biling/tax.py"])
    assert (slip.status, slip.totals["near_matches"]) == ("no_evidence", ["src/billing/tax.py"])


def test_a_range_gives_the_paths_and_the_author(shop, repository):
    repository.git("checkout", "-q", "-b", "work")
    repository.commit("src/billing/tax.py", "Round tax down", by=BEN)
    answer = shop.reviewers(diff="main..work")
    assert answer.totals["authors"] == ["ben"]
    assert "ben" not in column(answer)
    assert any("with a similar title" in reason for row in answer.rows for reason in row["reasons"])


def test_an_open_pull_request_is_fetched(shop, threads):
    threads.open_pull(20, ["src/search/index.py"], "Stem more words", by="cy")
    with GitHubServer(threads):
        answer = shop.reviewers(pr=20)
        with pytest.raises(BadInput, match="no pull request #21"):
            shop.reviewers(pr=21)
    assert answer.summary.startswith("Ask dee to review #20")
    assert "cy" not in column(answer)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({}, "at least one path"), ({"paths": ["a.py"], "pr": 3}, "leave out"), ({"diff": "nope..HEAD"}, "not a range")],
)
def test_bad_input(shop, arguments, message):
    with pytest.raises(BadInput, match=message):
        shop.reviewers(**arguments)


def test_as_of_sees_only_the_past(shop):
    assert column(shop.reviewers(["src/billing/tax.py"], author="ada", as_of="2024-01-02")) == ["ben"]


def test_spread_prefers_a_second_knower(engram, repository):
    for _ in range(2):
        repository.commit("src/tax.py", by=ADA)
        repository.commit("src/cart.py", by=BEN)
    engram.build([repository], offline=True)
    plain, spread = (engram.reviewers(["src/tax.py"], spread=each) for each in (False, True))
    assert (column(plain), column(spread)) == (["ada", "ben"], ["ben", "ada"])
    assert "Only ada knows this code, so others are preferred." in spread.notes
    assert any("does not show who reviews" in note for note in plain.notes)


def test_someone_whom_only_the_rules_name_is_offered(engram, repository):
    repository.commit({"CODEOWNERS": "/src/ @gil @deploy[bot]\n/docs/ @hal\n", "src/a.py": "a\n"}, by=CY)
    repository.commit({"CODEOWNERS": "/src/ @gil\n/docs/ @hal\n"}, by=CY)
    engram.build([repository], offline=True)
    (row,) = engram.reviewers(["src/a.py"], author="cy").rows
    assert (row["person"], row["may_approve"], row["reasons"]) == ("gil", True, ["is an approver in CODEOWNERS /src/"])


def test_a_lone_author_has_nobody_to_ask(engram, repository):
    repository.commit("src/a.py")
    engram.build([repository], offline=True)
    assert engram.reviewers(["src/a.py"], author="ada").status == "no_evidence"
