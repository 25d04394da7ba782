"""Conversations stay with their owner, wherever a question is asked."""

import pytest

from engram import Engram
from tests.support.web import serving

PRIVATE = "never imports the cart"
QUESTIONS = (
    "what did we learn about the cart and the reports",
    "why src/billing/prices.py",
    "what should I know before changing src/billing/prices.py",
)


@pytest.mark.parametrize("policy", [{"read_only": True}, {"token": "sesame"}])
def test_only_the_owner_gets_private_rows(shop, policy):
    with serving(shop, **policy) as client:
        for question in QUESTIONS:
            assert PRIVATE in str(shop.ask(question).rows)
            reply = client.post("/api/ask", json={"question": question}, headers={"Authorization": "Bearer sesame"})
            assert reply.status_code == 200
            assert PRIVATE not in reply.text


def test_an_anonymous_server_names_nobody_and_takes_no_part_of_a_name(shop):
    with serving(shop, read_only=True, anonymous=True) as client:
        answer = client.post("/api/ask", json={"question": "SIGs chaired by an approver of KEP-7"})
        assert answer.json()["totals"]["answer"] == ["sig-billing"]
        assert '"ben"' not in answer.text
        assert " ben" not in answer.text
        guess = client.post("/api/ask", json={"question": "what if okafor leaves"}).json()
        assert (guess["status"], guess["totals"]["near_matches"]) == ("no_evidence", [])


def test_a_teammate_asks_the_teams_server(shop, monkeypatch):
    with serving(shop, token="sesame") as client:
        monkeypatch.setenv("ENGRAM_SERVER", str(client.base_url))
        monkeypatch.setenv("ENGRAM_TOKEN", "sesame")
        with Engram() as teammate:
            assert teammate.ask("who approved GiftCards").totals["answer"] == ["ben"]
            assert teammate.ask("who knows prices").totals["answer"][0] == "ada"
            assert PRIVATE not in str(teammate.ask(QUESTIONS[0]).to_dict())
