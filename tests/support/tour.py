"""Calls every tool once on the shop, in an order in which each has something to answer."""

from engram import Engram
from tests.support.repository import DEE, Repository
from tests.support.shop import ANSWER, KEP

PRICES = "src/billing/prices.py"
DENIAL = "That decision no longer holds: we went back to floats last spring, since the bank now sends fractions."


def tour(engram, shop, folder):
    """Each tool's name and answer."""

    def call(name, *arguments, **options):
        answers.append((name, getattr(engram, name)(*arguments, **options)))
        return answers[-1][1]

    answers = []
    shop.repository.commit("src/cart/cart.py", "Fix the cart", by=DEE)
    orphaned = KEP.replace("7", "8").replace("@ben", "@zed").replace("Gift", "Bonus")
    shop.repository.commit({"keps/sig-billing/8-bonus/kep.yaml": orphaned, "src/bonus/points.py": "0"}, by=DEE)
    call("build", [shop.repository], threads=str(shop.threads), offline=True)
    _questions(call)
    _entries(call, folder)
    _memory(call, shop)
    _upkeep(call, engram, folder)
    with Engram(folder / "copy.db") as copy:
        answers.append(("import_", copy.import_(folder / "all.jsonl")))
    return answers


def _questions(call):
    for name in ("overview", "projects", "decisions", "stale_docs", "drift", "stale_decisions", "central", "risk"):
        call(name)
    for name in ("who", "why", "history", "approvers", "deciders", "reviewers", "brief"):
        call(name, PRICES)
    for name in ("loss", "interview", "interview_export", "what_if_leave", "handover", "people"):
        call(name, "ada")
    call("why", f"{PRICES}:1")
    call("check", diff="HEAD^!")
    call("risk_map")
    call("risk_report")
    call("risk_repositories")
    call("find", "cart")
    call("explain", "GiftCards")
    call("route", "Invoice totals are a cent off again")
    call("ask", "who knows prices.py?")
    call("what_if_reverse", call("why", "cents").rows[0]["id"])


def _entries(call, folder):
    question = next(row["id"] for row in call("interview", "ada").rows if "cents" in row["question"])
    form = folder / "form.md"
    form.write_text(f"{call('interview_export', 'ada').totals['markdown']}\n{ANSWER}\n")
    call("interview_import", form)
    call("answer", question, DENIAL)
    call("answers")
    call("answers_settle", question, "keep")
    call("answers_withdraw", question)
    recorded = call("decisions_record", "We round taxes per line, because the tax office does.", path=PRICES)
    call("decisions_reject", recorded.rows[0]["id"])
    call("decisions_confirm", recorded.rows[0]["id"])
    call("people_merge", ["cy", "dee"])
    call("people_split", "cy", ["Dee Marsh"])
    for name in ("people_exclude", "people_depart", "people_restore"):
        call(name, "cy")


def _memory(call, shop):
    call("ingest", [shop.transcript])
    call("dream", [shop.transcript])
    call("recall", "what must prices.py never import?")
    call("show", "e1")
    call("explore", "prices.py")
    first = call("remember", "The staging server listens on port 8080.").rows[0]["id"]
    second = call("remember", "The staging server listens on port 9090.").rows[0]["id"]
    call("settle_conflict", call("conflicts").rows[0]["id"], keep="newer")
    for name in ("restore_memory", "pin_memory", "unpin_memory", "confirm_memory"):
        call(name, first)
    call("share", second, path=PRICES)
    for name in ("memories", "dreams", "topics", "reembed"):
        call(name)
    call("correct_memory", second, "The staging server listens on port 9091.")
    call("forget", first)
    call("schedule_dream", remove=True)


def _upkeep(call, engram, folder):
    call("setup", "cursor", yes=True)
    call("doctor", offline=True)
    call("eval", "authors")
    call("evaluations")
    call("export", folder / "all.jsonl")
    call("remove_person", "ben", yes=True)
    (second := Repository(folder / "second", url=None)).commit("a.py")
    engram.for_project("shop").build([second], offline=True)
    call("remove_repository", "second", yes=True)
    engram.for_project("notes").remember("We deploy on Tuesdays.")
    call("rename_project", "shop", "store")
    call("merge_projects", "store", "notes")
    call("rename_project", "notes", "shop")
    call("remove_project", "shop", yes=True)
