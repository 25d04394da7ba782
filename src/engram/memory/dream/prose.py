"""Finds the sentences of a message among its code, logs, tables and quotations. Each is a verbatim stretch of it."""

import re

_LONGEST_SENTENCE = 400
_FENCED = re.compile(r"(?s)```.*?(?:```|\Z)|\"\"\".*?\"\"\"")
_NOT_PROSE = re.compile(r"^(?: {4}|\t|\s*(?:[>|#$❯⏺⎿│•{}<@+]|//|/\*|---|\d+[ :|]))|[{};]\s*$|\S {5,}\S|\\n")
_MARKER = re.compile(r"^\s*(?:[-*] |\d+[.)] )?")
_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\.\.\.)\s+|(?<=[.!?]\*\*)\s+")
_FINISHED = re.compile(r"[.!?:`)\"]\s*$")
_PLACE = re.compile(r" \(`?[\w./-]+:[\d-]+`?\)| \(lines? [\d, -]+\)| (?:on|at) lines? [\d-]+|(?<=\.[a-z]{2}):\d[\d-]*")
# A line this long that stops in mid-sentence was wrapped by an editor.
_WRAPPED = range(60, 121)


def paragraphs(text: str) -> list[list[str]]:
    """The sentences of each paragraph or item of a list."""
    found = []
    for stretch in _FENCED.split(text):
        lines: list[str] = []
        last = ""
        for line in stretch.split("\n"):
            if len(last) in _WRAPPED and not _FINISHED.search(last) and line[:1].islower():
                lines[-1] += f"\n{line}"
            else:
                lines.append(line)
            last = line
        for line in lines:
            if line.strip() and not _NOT_PROSE.search(line):
                found.append([each for each in _END.split(_MARKER.sub("", line).strip()) if _is_sentence(each)])
    return [each for each in found if each]


def tidy(sentence: str) -> str:
    """As a sentence of its own: on one line, without emphasis, with a capital and a full stop."""
    text = " ".join(sentence.replace("**", "").split()).rstrip(" ,;:!.-—")
    text = re.sub(r"\bi\b(?![./-])", "I", text)
    return f"{text[0].upper()}{text[1:]}." if re.match(r"[a-z']+,? ", text) else f"{text}."


def without_places(sentence: str) -> str:
    """Line numbers are out of date with the next edit."""
    return _PLACE.sub("", sentence)


def _is_sentence(text: str) -> bool:
    return len(text) <= _LONGEST_SENTENCE and text.count("`") % 2 == text.count('"') % 2 == 0
