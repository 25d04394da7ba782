"""Finds the files, tools and symbols that a text names, and tells when two spellings are one name."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from engram.core.text import fold
from engram.core.words import stem, words
from engram.decisions.conflict.claims import read_claim
from engram.decisions.conflict.vocabulary import vocabulary

LONGEST_NAME = 200

_EXTENSIONS = (
    "c|cc|cfg|cjs|conf|cpp|cs|css|dart|ex|exs|go|gradle|graphql|h|hpp|hs|html|ini|ipynb|java|js|json|jsonl|jsx|kt|lock"
    "|lua|md|mdx|mjs|mod|nix|php|proto|py|pyi|rb|rs|rst|scala|scss|sh|sql|svelte|swift|tf|toml|ts|tsx|txt|vue|xml|yaml"
    "|yml|zig"
)
_FILE = re.compile(
    rf"(?<![\w./~:*-])(?:[\w.-]{{1,60}}/){{0,20}}"
    rf"(?:[\w.-]{{0,80}}\w\.(?:{_EXTENSIONS})|Makefile|Dockerfile|\.gitignore|\.env)(?![\w/(-]|\.\w)"
)
_LIBRARIES_LIKE_FILES = re.compile(r"(?:node|next|nuxt|vue|react|three|d3|chart|express)\.js", re.IGNORECASE)
_ADDRESS = re.compile(r"\w{2,10}://\S+")
_CODE = re.compile(r"`([A-Za-z_-][\w./-]{2,60}(?: [a-z][a-z:-]{1,20}){0,2})(?:\(\))?`")
_SYMBOL = re.compile(
    r"(?<![\w./`-])(?:[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]+|ID\b)+|[A-Za-z]+(?:_[A-Za-z0-9]+)+)(?![\w/`])"
)
_LITERALS = frozenset(("true", "false", "none", "null", "nil", "string", "int", "bool", "error", "err"))
# Tools that have no rival in the conflict vocabulary.
_OTHER_TOOLS = """Docker Kubernetes Helm GitHub GitLab Homebrew GoReleaser golangci-lint gofmt Prettier Black isort tox
    mise pre-commit TypeScript JavaScript Python Rust Kotlin Node.js Next.js Deno Cargo Ansible Grafana Prometheus
    Datadog PostHog GraphQL gRPC Pydantic NumPy pandas Ollama Gemini Copilot Codex Cobra Storybook Supabase Firebase"""
# Also ordinary words, so they count only with their capital and inside a sentence.
_ORDINARY_WORDS = frozenset(
    """react bootstrap parcel rollup poetry yarn bun prefect rails stripe paddle flutter angular sentry mocha jasmine
    drizzle alpine black rust cargo helm snowflake pulsar postmark caddy biome sphinx ses""".split()  # noqa: SIM905
)
_WORD = re.compile(r"(?<![\w./-])[A-Za-z][\w-]*(?:\.js|\.io)?(?![\w/]|\.\w)")


class Name(NamedTuple):
    text: str
    kind: str


class Relation(NamedTuple):
    subject: Name
    type: str
    object: Name


def key_of(name: Name) -> str:
    """Paths keep their punctuation. Other names lose case, separators and a plural, and an alias gives way."""
    if name.kind == "file":
        return name.text.removeprefix("./")
    if tool := _tools().get(fold(name.text)):
        return _joined(tool)
    return _joined(name.text)


def usual_spelling(name: str) -> str | None:
    return _tools().get(fold(name))


def looks_like_a_file(text: str) -> bool:
    return bool(_FILE.fullmatch(text)) and not _LIBRARIES_LIKE_FILES.fullmatch(text)


def files_and_tools(text: str) -> list[Name]:
    text = _ADDRESS.sub(" ", text)
    files = [Name(path.removeprefix("./"), "file") for path in _FILE.findall(text) if looks_like_a_file(path)]
    return list(dict.fromkeys([*(each for each in files if ".." not in each.text), *_tools_in(text)]))


def names_in(statement: str) -> list[Name]:
    """All that a memory names: symbols and commands too, of which a whole conversation has too many."""
    found = {key_of(name): name for name in files_and_tools(statement)}
    for text in _CODE.findall(statement) + _SYMBOL.findall(_ADDRESS.sub(" ", statement)):
        if not looks_like_a_file(text) and text.lower() not in _LITERALS and len(text) <= LONGEST_NAME:
            name = Name(text, "command" if " " in text else "symbol")
            found.setdefault(key_of(name), name)
    return [name for key, name in found.items() if key]


def relations_in(statement: str, names: list[Name]) -> Iterator[Relation]:
    """What is chosen `replaces` what is turned down, and the subject `uses` what follows that verb."""
    claim = read_claim(statement)
    rejected = " ".join(word.text for word in claim.words if word.rejected)
    subject = " ".join(word.text for word in claim.subject)
    uses = bool(claim.verb and claim.verb.term == "use")
    for place, first in enumerate(names):
        for second in names[place + 1 :]:
            one, other = sorted((first, second), key=lambda name: (name.text in rejected, name.text not in subject))
            if other.text in rejected and one.text not in rejected + subject and one.kind == other.kind:
                yield Relation(one, "replaces", other)
            elif uses and one.text in subject and other.text not in subject + rejected:
                yield Relation(one, "uses", other)
            else:
                yield Relation(first, "named_with", second)


def _tools_in(text: str) -> Iterator[Name]:
    known = _tools()
    found = list(_WORD.finditer(text))
    skip = False
    for place, match in enumerate(found):
        pair = text[match.start() : found[place + 1].end()] if place + 1 < len(found) else ""
        if skip:
            skip = False
        elif pair.lower() in known:
            skip = True
            yield Name(pair, "tool")
        elif (word := match[0]).lower() in known:
            before = text[max(0, match.start() - 2) : match.start()]
            if word.lower() not in _ORDINARY_WORDS or (word[0].isupper() and re.fullmatch(r"[a-z,] ", before)):
                yield Name(word, "tool")


@cache
def _tools() -> dict[str, str]:
    """The usual spelling of each tool, by all of its spellings in lower case."""
    known = {name.lower(): name for name in _OTHER_TOOLS.split()} | {"k8s": "Kubernetes", "nodejs": "Node.js"}
    for key, entry in vocabulary().phrases.items():
        if entry.kind == "products":
            known |= {entry.member.lower(): entry.member} | ({key[0]: entry.member} if len(key) == 1 else {})
    return known


def _joined(text: str) -> str:
    parts = words(text)
    if parts and stem(parts[-1]) == stem(parts[-1].removesuffix("s")):
        parts[-1] = parts[-1].removesuffix("s")
    # C, C++ and C# are three names.
    return "".join(parts) + "".join(re.findall(r"[+#]", text))
