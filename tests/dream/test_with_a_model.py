"""Dream and `build --llm` with a language model, over real HTTP."""

import subprocess
import threading

import pytest

from engram.core.errors import EngramError
from engram.memory.dream.reports import dream_health
from tests.support.command import ENGRAM, column
from tests.support.dreams import extraction, phase, texts
from tests.support.model_server import HANG, Fault
from tests.support.threads import Threads, comment

pytestmark = pytest.mark.usefixtures("no_models")

PROMPT = "Let's go with Redis for the cart, since checkout needs it fast."
REPLY = "The cart service now depends on Redis.  Carts **expire** after 2 hours."
BETTER = "The cart is kept in Redis because checkout needs it fast."


def test_a_model_improves_on_the_rules_and_only_what_is_borne_out_stays(engram, talk, server, monkeypatch):
    talk(PROMPT, REPLY)
    engram.dream()
    assert texts(engram) == [PROMPT]
    server.configure(monkeypatch, "ollama")
    server.replies.append(
        extraction(
            (BETTER, "go with Redis for the cart"),
            ("Carts expire after 2 hours.", "Redis. Carts expire after 2 hours."),
            ("Carts expire after 9 hours.", "Carts **expire** after 2 hours."),
            ("The cart is kept in Memcached.", "Redis for the cart"),
            ("Checkout needs the cart fast.", "checkout must be very fast"),
            ("The cart service depends on Redis right now.", "The cart service now depends on Redis."),
            entities=["cart service", "Redis", "Kafka"],
            relationships=[("cart service", "depends_on", "Redis"), ("Redis", "uses", "Kafka")],
        )
    )
    server.respond = lambda _: {"relation": "compatible"}
    answer = engram.dream()
    assert texts(engram) == ["Carts expire after 2 hours.", BETTER]
    assert engram.show("m1").rows[0]["text"] == BETTER
    assert phase(answer, "extract")["rejected"] == 4
    assert all(quote in PROMPT + REPLY for (quote,) in engram.store.rows("SELECT quote FROM memory_sources"))
    assert "cart service depends on Redis" in column(engram.explore("CartService"), "text")
    assert engram.explore("Kafka").status == "no_evidence"
    assert answer.totals["tokens"] == 120 * len(server.received)
    assert engram.dream().totals["tokens"] == 0


def test_a_key_sends_nothing_and_nor_does_a_dry_run(engram, talk, server, monkeypatch):
    talk(PROMPT, REPLY)
    server.configure(monkeypatch, "anthropic")
    server.respond = lambda _: extraction()
    assert "llm_cloud" in " ".join(engram.dream().notes)
    monkeypatch.setenv("ENGRAM_LLM_CLOUD", "yes")
    assert phase(engram.dream(dry_run=True), "extract")["estimated_tokens"] > 0
    assert server.received == []
    engram.dream()
    assert server.asked == ["anthropic"]


def test_the_cap_and_an_outage_leave_the_rest_for_the_next_run(engram, talk, server, monkeypatch):
    talk(PROMPT, REPLY)
    server.configure(monkeypatch, "ollama")
    capped = engram.dream(token_cap=500)
    assert (capped.totals["status"], phase(capped, "extract")["waiting"], server.received) == ("ok", 1, [])
    assert texts(engram) == [PROMPT]
    server.respond = lambda _: Fault(503)
    down = engram.dream()
    assert down.totals["status"] == "degraded" and "(the language model failed)" in down.summary
    assert "ollama" in dream_health(engram.store).text
    server.respond = lambda _: extraction((BETTER, PROMPT))
    engram.dream()
    assert texts(engram) == [BETTER]


def test_a_killed_run_resumes_and_meanwhile_keeps_out_only_another_dream(engram, talk, server, monkeypatch):
    things = ("invoices", "parcels", "coupons")
    for thing in things:
        talk(f"Tell me about the {thing}", f"All {thing} are archived by the janitor.")
    hanging = threading.Event()

    def respond(received):
        if len(server.received) == 2:
            hanging.set()
            return HANG
        said = next((f"All {each} are archived by the janitor." for each in things if each in received.text), "")
        return {"relation": "compatible"} if "Older:" in received.text else extraction((said, said))

    server.configure(monkeypatch, "ollama")
    server.respond = respond
    with subprocess.Popen([*ENGRAM, "dream"]) as process:
        try:
            assert hanging.wait(120)
            with pytest.raises(EngramError, match="another dream"):
                engram.dream()
            assert engram.recall("janitor").rows
            assert column(engram.dreams(), "status") == ["running"]
        finally:
            process.kill()
    assert column(engram.dreams(), "status") == ["interrupted"]
    engram.dream()
    assert len(texts(engram)) == 3
    assert sum("Tell me about the coupons" in each.text for each in server.received) == 1


def test_the_model_judges_what_is_in_doubt_once(engram, server, monkeypatch):
    server.configure(monkeypatch, "ollama")
    server.respond = lambda _: {"relation": "conflict"}
    engram.remember("The parser is thread-safe.")
    engram.remember("Invoices are numbered yearly.")
    for _ in range(2):
        assert engram.remember("The parser corrupts its state under threads.").rows[0]["conflicts"] == ["m1"]
    assert len(server.received) == 1


def test_build_reads_each_thread_once_under_the_quote_rule(engram, repository, server, monkeypatch):
    said = "Floats lost a cent on big orders, whole cents never do."
    chatter = "Here is the work that we talked about last week, with the small tidying that came up along the way."
    threads = Threads(repository)
    threads.pull(1, "src/tax.py", "Tidy tax", chatter, posts=[comment("ben", chatter)])
    threads.pull(2, "src/money.py", "Rework prices", chatter, posts=[comment("ben", said)])
    found = [
        {"statement": "Prices are whole cents, as floats lost a cent on big orders.", "quote": said},
        {"statement": "Prices are reworked for big orders.", "quote": "We decided that prices are reworked."},
    ]
    # Threads are public, so a cloud model needs no consent.
    server.configure(monkeypatch, "gemini")
    server.replies, server.respond = [{"decisions": found}], lambda _: Fault(400)

    def build(**options):
        return engram.build([repository], threads=str(threads), offline=True, **options)

    assert "stopped early" in " ".join(build(llm=True).notes)
    server.respond = lambda _: {"decisions": []}
    assert [build(llm=True).totals["llm_threads"] for _ in range(2)] == [1, 0]
    build()
    assert [(row["quote"], row["person"]) for row in engram.why("src/money.py").rows] == [(said, "ben")]
    assert len(server.received) == 3
