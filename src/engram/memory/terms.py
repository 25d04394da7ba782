"""The terms that text is indexed and searched by: the usual ones, and two kinds that those leave out."""

import re

from engram.core.words import terms

_SIGNED = re.compile(r"(?<![A-Za-z0-9])([A-Za-z])(\+\+|#)(?![A-Za-z+#])")
_HAN = re.compile("[\u3400-\u9fff]")


def search_terms(text: str) -> list[str]:
    # C++ and C# would otherwise be a single letter, which is no term.
    signed = [letter.lower() + ("sharp" if sign == "#" else "plusplus") for letter, sign in _SIGNED.findall(text)]
    return terms(text) + signed


def index_terms(text: str) -> str:
    # Chinese is searched by pairs of characters, but one character can be a whole word.
    return " ".join(search_terms(text) + list(dict.fromkeys(_HAN.findall(text))))
