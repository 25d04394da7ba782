"""Every store in `stores/` was written by a released version, and opens whole without its repository."""

import gzip

import pytest

from engram import Engram
from engram.store.schema import migrations
from tests.compatibility.keep_store import RECORDED, REMEMBERED, STORES
from tests.support.command import column
from tests.support.shop import ANSWER, CENTS, PRIVATE, Shop


def test_migrations_are_consecutive_and_the_last_has_a_store():
    (folder,) = {file.parent for file in migrations().values()}
    assert list(migrations()) == list(range(1, len(list(folder.glob("*.sql"))) + 1))
    assert (STORES / f"format-{max(migrations())}.db.gz").exists(), "run python -m tests.compatibility.keep_store"


@pytest.mark.parametrize("kept", sorted(STORES.iterdir()), ids=lambda kept: kept.name)
def test_a_kept_store_opens_whole_and_builds_on(kept, tmp_path):
    store = tmp_path / "old.db"
    store.write_bytes(gzip.decompress(kept.read_bytes()))
    with Engram(store) as engram:
        assert engram.store.value("PRAGMA integrity_check") == "ok"
        assert_whole(engram)
        engram.forget(engram.remember("A new memory can still be kept.").rows[0]["id"])
    with Engram(store, "shop") as engram:
        Shop(tmp_path).build(engram)
        assert_whole(engram)


def assert_whole(engram):
    assert column(engram.who("src/billing/prices.py")) == ["ada", "ben"]
    assert column(engram.approvers("src/billing/prices.py")) == ["ben"]
    assert engram.who("src/cart/cart.py").rows[0]["departed"]
    assert "sig-billing" in engram.explain("GiftCards").summary
    decisions = {row["statement"]: row for row in engram.decisions().rows}
    assert {RECORDED, REMEMBERED} < decisions.keys() and decisions[CENTS]["confidence"] == 1
    assert column(engram.answers(), "text") == [ANSWER]
    assert {PRIVATE, REMEMBERED} < set(column(engram.memories(), "text"))
    assert len(engram.conflicts().rows) == 1
    assert "the cart stays out of it" in " ".join(column(engram.recall("importing the cart"), "text"))
    assert engram.recall("quokka").status == "no_evidence"
    assert engram.evaluations().rows and engram.dreams().rows
