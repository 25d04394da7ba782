"""A small project with something of everything: threads, rules, a proposal, a doc and a conversation."""

from tests.support.repository import BEN, CY, Repository
from tests.support.threads import Threads, review
from tests.support.transcripts import ClaudeSession

CENTS = "We decided to keep prices in whole cents instead of floats, because rounding errors broke the invoices."
ANSWER = (
    "The accountants compare every invoice with the bank statement, so a single lost cent becomes a support ticket."
)
PRIVATE = "We decided that src/billing/prices.py never imports the cart, because the reports load it alone."
KEP = """title: Gift cards
kep-number: 7
authors: ["@cy"]
owning-sig: sig-billing
approvers: ["@ben"]
status: implementable
feature-gates: [{name: GiftCards}]
"""
TEAMS = "sigs:\n- dir: sig-billing\n  name: Billing\n  label: billing\n  leadership:\n    chairs: [{github: ben}]\n"


class Shop:
    def __init__(self, folder):
        self.repository = repository = Repository(folder / "shop")
        self.threads = threads = Threads(repository)
        rules = {"OWNERS": "approvers:\n- ben\n- dee\n", "sigs.yaml": TEAMS, "keps/sig-billing/7-gift/kep.yaml": KEP}
        repository.commit(rules | {"docs/prices.md": "Prices are in `src/billing/prices.py`, as floats. " * 8}, by=BEN)
        threads.issue(1, "Invoice totals are a cent off", "The prices on an invoice do not add up.", closed=True)
        threads.pull(2, "src/billing/prices.py", "Add prices", "Fixes #1", posts=[review("ben")])
        threads.pull(3, "src/billing/prices.py", "Keep prices in cents", CENTS, posts=[review("ben")])
        threads.pull(4, "src/cart/cart.py", "Add a cart", by="cy", posts=[review("ada")])
        repository.commit("src/cart/cart.py", "Tidy the cart", by=CY)
        self.transcript = folder / "transcripts" / "one.jsonl"
        talk = ClaudeSession(self.transcript, cwd=repository.folder)
        talk.exchange(PRIVATE, "Understood: the cart stays out of it.", ["src/billing/prices.py"])

    def build(self, engram):
        return engram.build([self.repository], threads=str(self.threads), offline=True)

    def fill(self, engram):
        self.build(engram)
        engram.dream([self.transcript])
        return self
