import pytest

from engram import Engram
from tests.support.repository import BEN
from tests.support.shop import TEAMS, Shop

MORE_TEAMS = """    tech_leads: [{github: dee}]
- dir: sig-store-front
  name: Store Front
  leadership:
    chairs: [{github: ada}, {github: eve}]
    tech_leads: [{github: cy}]
"""
VOUCHERS = """title: Paper vouchers
authors: ["@ada"]
owning-sig: sig-store-front
approvers: ["@dee"]
status: replaced
superseded-by: [/keps/sig-billing/9-wallet]
feature-gates: [{name: PaperVouchers}]
"""
WALLET = """title: Customer wallet
authors: ["@ada", "@cy"]
owning-sig: sig-billing
participating-sigs: [sig-store-front]
approvers: ["@eve"]
status: implemented
stage: beta
feature-gates: [{name: Wallet2}, {name: WalletRefunds}]
"""


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("asked")
    made = Shop(folder)
    files = {
        "sigs.yaml": TEAMS + MORE_TEAMS,
        "keps/sig-store-front/8-vouchers/kep.yaml": VOUCHERS,
        "keps/sig-billing/9-wallet/kep.yaml": WALLET,
        "docs/adr/0001-use-mysql.md": "# 1. Use MySQL\n\n## Status\n\nSuperseded by [2](0002-use-postgres.md)\n",
        "docs/adr/0002-use-postgres.md": "# 2. Use Postgres\n\n## Status\n\nAccepted\n",
    }
    made.repository.commit(files, by=BEN, on="2025-03-01")
    with Engram(folder / "engram.db") as engram:
        made.fill(engram)
        yield engram, made


@pytest.fixture
def shop(built):
    return built[0]
