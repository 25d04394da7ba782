"""A small shop. Ada alone knows billing and tax, shares the cart with Ben and Cy, and the search with Ben."""

import shutil

import pytest

from engram import Engram
from tests.support.repository import ADA, BEN, CY, Repository


@pytest.fixture(scope="session")
def built_shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leaving")
    shop = Repository(folder / "shop")
    rules = "* @ada @ben\n/billing.py @ada\n/search.py @ada @gone\n"
    shop.commit({".github/CODEOWNERS": rules}, "Name the owners")
    for number, (path, author, title) in enumerate(
        [
            ("billing.py", ADA, "Add invoices for monthly plans"),
            ("tax.py", ADA, "Add sales tax by region"),
            (["billing.py", "tax.py"], ADA, "Print tax on invoices"),
            ("cart.py", ADA, "Add the cart"),
            ("cart.py", BEN, "Add coupons to the cart"),
            ("cart.py", CY, "Add gift wrap to the cart"),
            ("search.py", ADA, "Add product search"),
            ("search.py", BEN, "Add search filters"),
            (["billing.py", "tax.py"], ADA, "Add credit notes"),
            ("mail.py", CY, "Add order mails"),
        ],
        1,
    ):
        shop.commit(path, f"{title} (#{number})", by=author)
    with Engram(folder / "engram.db") as engram:
        engram.build([shop], offline=True)
    return shop


@pytest.fixture
def shop(built_shop, home, monkeypatch):
    """Engram on a copy of the built store, which the command uses too."""
    monkeypatch.setenv("ENGRAM_DB", str(shutil.copy(built_shop.folder.parent / "engram.db", home)))
    with Engram() as engram:
        yield engram


@pytest.fixture
def decide(shop):
    """Store a decision of Ada's, made on a day of January 2024, and give its id."""
    from engram.core.clock import parse_time
    from engram.decisions.record import Decision, add_decision

    def add(statement, paths, day=5, by="ada", **more):
        author = shop.store.value("SELECT id FROM people WHERE handle = ?", (by,))
        decision = Decision(
            origin="user", source=f"note {day}", statement=statement, quote=statement, text=statement,
            url=f"https://example.org/notes/{day}", author_id=author, valid_from=parse_time(f"2024-01-{day:02}"),
            paths=tuple(paths), **more,
        )  # fmt: skip
        return add_decision(shop.store, shop.current_project().id, decision)

    return add
