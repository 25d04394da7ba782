"""Recognises a change that undoes another, and why it does."""

import re

from engram.decisions import phrasing
from engram.decisions.discussions import Discussion, Finding, Passage
from engram.decisions.sentences import sentences
from engram.decisions.statements import is_readable, statement_of

# A revert that gives no reason is a decision only where it ends or restores one.
UNEXPLAINED = 0.5

_REVERT = re.compile(r"(?i)(?:revert(?:s|ed|ing)?|re-?apply|roll ?back|back out|undo)\b:? *(.*)")
_COMMIT = re.compile(r"(?i)\breverts? (?:commit )?([0-9a-f]{7,40})\b")
_PULL = re.compile(r"(?i)\brevert(?:s|ing)?:? (?:pr |pull request )?(?:[\w.-]+/[\w.-]+)?#(\d{1,9})\b")
_NUMBER = re.compile(r"#(\d{1,9})\b")
_BOILERPLATE = re.compile(r"(?i)(?:this )?reverts? (?:commit \w+|\S*#\d+)(?:, reversing changes made to \w+)?\.?$")
_GROUND = re.compile(r"\b(?:reason|br[eo]ak?(?:s|e|ing|en)?|caus(?:e[sd]|ing)|regress\w+|fail\w+|turn(?:s|ed) out)\b")


def find_revert(discussion: Discussion, accounts: list[Passage]) -> Finding | None:
    title = phrasing.without_number(discussion.title)
    revert = _REVERT.match(title) or _REVERT.match(phrasing.bare_title(title))
    if not accounts or not (revert or _opens_as_a_revert(accounts[0])):
        return None
    found = max((_explained(passage, title) for passage in accounts), key=lambda each: each.confidence)
    bodies = "\n".join(each.text.partition("\n")[2] for each in accounts)
    refers = [*(f"@{sha.lower()}" for sha in _COMMIT.findall(bodies)), *(f"#{each}" for each in _PULL.findall(bodies))]
    if revert:
        refers += _named_by(title, revert[1].strip())
    return found._replace(refers=tuple(dict.fromkeys(refers)), reverts=True)


def _opens_as_a_revert(account: Passage) -> bool:
    """Further down, such a line may be about another commit of the same change."""
    opening = account.text.partition("\n")[2].lstrip()[:200].removeprefix("This ")
    return bool(_COMMIT.match(opening) or _PULL.match(opening))


def _named_by(title: str, undone: str) -> list[str]:
    if not undone.startswith('"'):
        return [*(f"#{each}" for each in _NUMBER.findall(undone)), *(f"@{sha}" for sha in _COMMIT.findall(title))]
    undone = undone[1:].removesuffix('"')
    if title.lower().startswith(("reapply", "re-apply")):
        return [f'=Revert "{undone}"']
    # In `Revert "Revert "X (#1)" (#2)"`, only the number at the very end is what is undone.
    return [f"={undone}", *(f"#{each}" for each in _NUMBER.findall(undone)[-1:] if undone.endswith(")"))]


def _explained(passage: Passage, title: str) -> Finding:
    subject = passage.text.partition("\n")[0]
    for sentence in sentences(passage.text, len(subject)):
        text = sentence.text.lower()
        if (
            _BOILERPLATE.match(text)
            or text.startswith('revert "')
            or title.lower() in text
            or not is_readable(sentence.text)
        ):
            continue
        if (
            not phrasing.DOUBT.search(text)
            and " also " not in text
            and (phrasing.REASON.search(text) or phrasing.DRAWBACK.search(text) or _GROUND.search(text))
        ):
            quote = passage.text[sentence.start : sentence.end]
            return Finding.of(passage, statement_of(f"{title.rstrip('.')}.", sentence.text), quote, 0.85)
    return Finding.of(passage, statement_of(title), title if title in passage.text else subject.strip(), UNEXPLAINED)
