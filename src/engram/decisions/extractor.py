"""Finds decisions without a model, from what was said, who said it, and what the reply was.

Every text here belongs to a change that landed, so what its author says it does was accepted. What anyone else
proposes counts only once the author takes it up.
"""

from engram.decisions.accounts import in_account
from engram.decisions.discussions import Discussion, Finding
from engram.decisions.remarks import in_remarks
from engram.decisions.reverts import find_revert

# Comments by reviewers on the lines of a change.
_DEBATE = 2


def read(discussion: Discussion) -> list[Finding]:
    accounts = [each for each in discussion.passages if each.kind in ("body", "commit")]
    if revert := find_revert(discussion, accounts):
        return [revert]
    debated = sum(not each.by_author and each.kind == "inline" for each in discussion.passages) >= _DEBATE
    found = [
        finding
        for passage in accounts
        for finding in in_account(passage, debated=debated, is_a_step=passage is not accounts[0])
    ]
    return [*found, *in_remarks(discussion)]
