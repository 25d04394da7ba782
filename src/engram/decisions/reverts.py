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
    if not revert or not accounts:
        return None
    found = max((_explained(passage, title) for passage in accounts), key=lambda each: each.confidence)
    texts = "\n".join(each.text for each in accounts)
    undone = revert[1].strip().removeprefix('"').removesuffix('"')
    if title.lower().startswith(("reapply", "re-apply")):
        undone = f'Revert "{undone}"'
    # In `Revert "Revert "X (#1)" (#2)"`, only the last number is what is undone.
    numbers = _PULL.findall(texts.partition("\n")[2]) or (
        [] if _REVERT.match(undone) and not undone.endswith(")") else _NUMBER.findall(undone)[-1:]
    )
    refers = [*(f"@{sha.lower()}" for sha in _COMMIT.findall(texts)), *(f"#{each}" for each in numbers), f"={undone}"]
    return found._replace(refers=tuple(dict.fromkeys(refers)), reverts=True)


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
