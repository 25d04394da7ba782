"""Risk and the interview on a project with real code, releases and CI."""

import shutil

import pytest

from engram import Engram
from tests.support.command import column, run
from tests.support.repository import ADA, BEN, CY, Repository
from tests.support.threads import Threads, comment, review

WHY = "The bank's gateway drops batches above that size during its nightly window, and we lost two payouts to it."


def function(name, size, remark=""):
    return f"""
def {name}(batch, {name}_gateway):{remark}
    {name}_parts = list(batch.{name})
    if len({name}_parts) > {size} and {name}_gateway.region == "{name}":
        {name}_parts = {name}_parts[: {size} - 17]
    {name}_gateway.send({name}_parts, token="<b>")
    return {name}_parts
"""


COMMENTED = (
    "\n    # The gateway refuses larger batches from this region, so the rest must wait for the next run to go out."
)
EXPLAINED = (
    "Cap refunds\n\nThe refund gateway refuses a batch of more parts than that in one region, so we send what fits."
)
PAY = function("settle", 480)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    bank, pay = Repository(folder / "bank"), ""
    threads = Threads(bank)
    for text, message, author in (
        (PAY, "Add settlement", ADA),
        (function("charge", 90, COMMENTED), "Add charges", ADA),
        (function("refund", 75), EXPLAINED, ADA),
        (function("audit", 33), f"Add audits\n\nCo-authored-by: {ADA}", BEN),
    ):
        bank.commit({"pay.py": (pay := pay + text)}, message, by=author)
    users = {f"{name}.py": "from pay import settle, WIDTH_TABLE\n" + function(name, 5) for name in ("shop", "till")}
    bank.commit(users, "Add the tills", by=CY)
    inert = "".join(f"row_{number} = {number}\n" for number in range(300))
    extras = {"profiling/big.py": inert, "pkg/__init__.py": "# Empty.\n", "examples/demo.py": function("demo", 8)}
    table = "".join(f"    ({number}, {number + 7}),\n" for number in range(120))
    extras |= {"widths.py": f"WIDTH_TABLE = [\n{table}]\n", "bench_pay.py": function("timed", 8)}
    bank.commit(extras, "Add extras")
    for number, author in enumerate((BEN, ADA, ADA, ADA, ADA)):
        bank.commit("CHANGES.md", f"Prepare release 1.{number}.0", by=author)
        bank.commit(".github/workflows/test.yml", "Speed up the tests", by=CY)
        bank.commit("requirements.txt", f"Bump yaml from 1.{number} to 2.{number}", by=BEN)
    for number in range(1, 11):
        threads.issue(number, "It fails", "It does.", by="dee", posts=[comment("cy", "Which version?")])
        threads.pull(20 + number, "mail.py", "Add a mail", by="dee", posts=[review("ben")])
    with Engram(folder / "engram.db") as engram:
        engram.build([bank], threads=str(threads), offline=True)
    return bank


@pytest.fixture
def bank(built, home, monkeypatch):
    monkeypatch.setenv("ENGRAM_DB", str(shutil.copy(built.folder.parent / "engram.db", home)))
    with Engram() as engram:
        yield engram


def code_questions(engram, person="ada"):
    return [row for row in engram.interview(person).rows if row["kind"] == "code"]


def test_risk_is_about_the_product_and_its_duties(bank):
    modules = {row["path"]: row for row in bank.risk_map().rows}
    assert modules.keys() == {"pay.py", "shop.py", "till.py", "mail.py"}
    assert next(iter(modules)) == "pay.py"
    assert (modules["pay.py"]["users"], modules["shop.py"]["users"]) == (2, 0)
    assert modules["pay.py"]["explained"] > modules["shop.py"]["explained"] == 0
    assert {row["duty"]: row["holders"] for row in bank.risk().rows if row["duty"]} == {
        "releasing": ["ada"], "CI": ["cy"], "dependencies": ["ben"], "reviewing": ["ben"], "triage": ["cy"],
    }  # fmt: skip


def test_rare_duties_are_found_behind_the_changes_that_reviewing_is_judged_by(bank, monkeypatch):
    def duties():
        with Engram() as engram:
            return {row["duty"]: row["evidence"] for row in engram.risk().rows if row["duty"]}

    whole = duties()
    monkeypatch.setattr("engram.people.leaving.duties._LATEST_CHANGES", 1)
    assert duties() == {name: evidence for name, evidence in whole.items() if name != "reviewing"} != whole


def test_it_asks_only_about_their_own_lines_that_nothing_explains(bank):
    (question,) = code_questions(bank)
    assert question["question"].startswith("You wrote `settle` in pay.py")
    assert (question["path"], question["lines"]) == ("pay.py", [2, 7])
    assert "4*     if len(settle_parts) > 480" in question["code"]
    assert question["code"] in bank.interview_export("ada").totals["markdown"]
    assert column(bank.interview("ben"), "symbol").count("audit") == 1
    bank.quotes_files = False
    assert code_questions(bank)[0]["code"] is None


def test_it_skips_what_was_brought_in_what_follows_a_formula_and_what_was_asked_already(engram, repository):
    packing = "".join(f"    out[{place}] = word >> {11 * place} | carry << {place + 20}\n" for place in range(5))
    repository.commit({"pack.py": f"def pack(out, word, carry):\n{packing}"}, "Add packing")
    repository.commit({"other.py": "".join(function(f"lib{each}", 41) for each in "abcdefgh")}, "Vendor the gateway")
    repository.commit({"pay.py": PAY}, "Add settlement")
    repository.commit({"pay32.py": PAY.replace("parts", "pieces")}, "Add settlement for small machines")
    repository.commit({"till.py": function("charge", 90)}, "Add charges")
    engram.build([repository])
    assert column(engram.interview("ada", limit=2), "symbol").count("settle") == 1
    assert {row["symbol"] for row in code_questions(engram)} == {"settle", "charge"}


def test_a_passer_by_is_marked_and_is_not_the_next_in_line(engram, repository):
    repository.commit({"pay.py": PAY}, "Add settlement")
    repository.commit({"pay.py": PAY + "LIMIT = 1\n"}, "Add a limit", by=BEN, on="2024-12-01")
    repository.commit({"pay.py": PAY + "LIMIT = 1\nFEE = 2\n"}, "Add a fee", by=CY, on="2025-04-01")
    repository.commit({"till.py": function("charge", 90)}, "Add charges", by=CY)
    for _ in range(24):
        repository.commit("pay.py")
    for _ in range(3):
        repository.commit("README.md", by=BEN)
    engram.build([repository])
    rows = {row["path"]: row for row in engram.risk_map().rows}
    assert (rows["pay.py"]["holders"], rows["pay.py"]["next"]) == (["ada"], "ben")
    assert "cy is only an occasional contributor" in rows["till.py"]["evidence"]


def test_a_release_may_be_only_a_tag(engram, repository):
    def releasing():
        engram.build([repository])
        return [row["evidence"] for row in engram.risk().rows if row["duty"] == "releasing"]

    repository.commit({"pay.py": PAY}, "Add settlement", by=BEN)
    for month in range(2, 5):
        repository.commit("pay.py", on=f"2024-0{month}-01")
        repository.git("tag", f"v0.{month}")
        repository.git("tag", "-am", "Before the rework", f"checkpoint-{month}")
    assert releasing() == []
    repository.git("tag", "-am", "1.0", "v1.0", by=BEN)
    repository.commit("CHANGES.md", "Release 1.1", by=BEN, on="2024-05-01")
    repository.git("tag", "-am", "1.1", "v1.1")
    assert releasing() == ["ben did 2 of the last 2 releases"]
    assert "You did 2 of the last 2 releases." in engram.handover("ben").totals["markdown"]
    repository.git("tag", "-d", "v1.0")
    assert releasing() == []


def test_an_answer_comes_back_for_its_lines_wherever_they_go(engram, repository):
    repository.commit({"pay.py": PAY + function("charge", 90, COMMENTED)}, "Add settlement")
    engram.build([repository])
    engram.answer(code_questions(engram)[0]["id"], WHY)

    def assert_tied(line, other):
        for subject in (line, "settle"):
            assert engram.why(subject).rows[0]["quote"] == WHY
        assert WHY not in column(engram.why(other), "quote")
        assert WHY[:60] in str(engram.brief([line.partition(":")[0]]).rows)
        assert WHY[:60] in engram.brief([line]).rows[0]["text"]
        assert code_questions(engram) == []

    assert_tied("pay.py:4", "pay.py:12")
    repository.git("commit", "-q", "--amend", "-m", "Settle in batches")
    engram.build([repository])
    assert_tied("pay.py:4", "pay.py:12")
    engram.answers_withdraw(engram.answers().rows[0]["id"])
    engram.answer(code_questions(engram)[0]["id"], WHY)
    repository.commit({"pay.py": None, "money.py": "import os\n" + PAY + function("charge", 90, COMMENTED)}, by=BEN)
    engram.build([repository])
    assert_tied("money.py:5", "money.py:13")


def test_the_handover_covers_several_leavers_and_their_duties(bank):
    answer = bank.handover("ada cy")
    assert answer.totals == bank.handover("Ada Park", also=["cy"]).totals
    releasing = next(row for row in answer.rows if row["duty"] == "releasing")
    assert (releasing["evidence"], releasing["heir"]) == ("ada did 4 of the last 5 releases", "ben")
    assert answer.totals["heirs"].keys() <= {"ben", "dee"}
    title, conclusion, *_ = answer.totals["markdown"].split("\n\n")
    assert "Ada Park (ada) and Cy Lindgren (cy)" in title and answer.summary in conclusion


def test_a_report_is_one_page_that_loads_nothing(bank, home):
    bank.answer(code_questions(bank)[0]["id"], f"{WHY} <script>x</script> ![a](https://example.org/a.png)")
    assert run("handover", "ada", "--output", home / "ada.html").returncode == 0
    page = (home / "ada.html").read_text()
    assert "<table>" in page and "nightly window" in page
    assert "<script" not in page and "<img" not in page
    assert "ada did 4 of the last 5 releases" in bank.risk_report().totals["markdown"]
