import re

import pytest

from engram import BadInput
from tests.support.command import column
from tests.support.repository import ADA
from tests.support.threads import Threads, comment, review

NAMED = "Zofía Quarrington <zq@corp.test>"
NO_REPLY = "Zofia Quarrington <900+zquarr@users.noreply.github.com>"
LOGIN = ("zquarr", 900)
TRACES = re.compile(rb"(?i)quarr|lanternfish")
REASON = "We decided to keep prices in whole cents instead of floats, because lanternfish rounding broke the invoices."


def traces(home):
    return {path.name for path in home.rglob("*") if path.is_file() and TRACES.search(path.read_bytes())}


@pytest.fixture
def threads(repository, engram):
    threads = Threads(repository)
    repository.commit({"OWNERS": "approvers:\n- zquarr\n- ada\n"})
    repository.commit("src/prices.py", "Add prices", by=NAMED)
    repository.commit("src/prices.py", f"Round prices\n\nCo-authored-by: {NO_REPLY}")
    threads.pull(1, "src/prices.py", "Use cents", REASON, by=LOGIN, posts=[review("ada", body="Thanks, @zquarr!")])
    threads.pull(2, "src/cart.py", "Add a cart", "After Zofia Quarrington's idea.", posts=[review(LOGIN)])
    engram.build([repository], threads=str(threads), offline=True)
    return threads


def test_it_asks_first(engram, threads):
    with pytest.raises(BadInput, match=r"would erase zquarr.* with 2 posts .* --yes"):
        engram.remove_person("zquarr")
    assert "zquarr" in column(engram.who("src/prices.py"))


def test_no_trace_stays_in_the_store_or_the_cache(engram, threads, home):
    question = engram.interview("zquarr").rows[0]["id"]
    text = "The lanternfish report from the accountants is the thing to read before anybody changes how tax is summed."
    assert engram.answer(question, text).rows[0]["accepted"]
    assert engram.why("cents").rows and traces(home)

    engram.remove_person("Zofia Quarrington", yes=True)

    assert not traces(home)
    assert column(engram.who("src/prices.py")) == column(engram.approvers(["src/prices.py"])) == ["ada"]
    assert engram.overview().totals["changes"] == 5
    bodies = {body for (body,) in engram.store.rows("SELECT body FROM posts")}
    assert bodies == {"", "Thanks, @removed!", "After removed's idea."}


def test_later_builds_do_not_bring_them_back(engram, repository, threads, home):
    engram.remove_person("zquarr", yes=True)
    repository.commit({"OWNERS": "approvers:\n- zquarr\n- ada\n- ben\n"}, by=NAMED)
    threads.pull(3, "src/prices.py", "Cents again", REASON, by=LOGIN, posts=[comment("ben", "cc @ZQuarr")])
    repository.commit("src/prices.py", "Tidy", by=ADA)
    engram.build([repository], threads=str(threads), offline=True)
    revisions = engram.store.revisions(1)

    assert column(engram.who("src/prices.py"))[0] == "ada"
    assert engram.find("zquarr").status == "no_evidence"
    engram.build([repository], threads=str(threads), offline=True)
    assert engram.store.revisions(1) | {"build": ""} == revisions | {"build": ""}
    engram.close()
    assert not traces(home)


@pytest.mark.parametrize("version", ["decisions.build._DOCS_VERSION", "code.build._OUTLINE_VERSION"])
def test_nor_does_a_new_release_that_reads_the_clone_again(engram, repository, home, monkeypatch, version):
    guide = "# Zofia Quarrington's guide\n\n" + "Zofia Quarrington explains `src/prices.py` here. " * 6
    code = "# Zofia Quarrington chose cents instead of floats, because floats lose pennies.\nCENTS = 100\n"
    repository.commit({"docs/guide.md": guide, "src/prices.py": code}, by=NAMED)
    repository.commit("src/cart.py")
    engram.build([repository], offline=True)
    engram.remove_person("Zofia Quarrington", yes=True)
    assert not traces(home)
    engram.build([repository], offline=True)
    monkeypatch.setattr(f"engram.{version}", 0)
    engram.build([repository], offline=True)
    engram.close()
    assert not traces(home)


def test_a_short_login_is_erased_only_where_it_is_a_mention(engram, repository):
    repository.commit("a.py", "Start", by="will <7+will@users.noreply.github.com>")
    repository.commit("a.py", "This will do, says @will")
    engram.build([repository], offline=True)
    engram.remove_person("will", yes=True)
    assert ("This will do, says @removed",) in engram.store.rows("SELECT message FROM commits")
