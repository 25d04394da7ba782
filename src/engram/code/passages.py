"""The build step that indexes commit messages, posts and today's files for search.

A passage is a message, a post, a few lines of code or a paragraph of a doc. Only its index terms are stored, in sorted
order, so the store holds no copy of a file.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import IntEnum
from functools import partial
from itertools import batched, chain, groupby
from typing import NamedTuple

from engram.code.build import CODE_TOPIC
from engram.code.symbols.outline import LARGEST_FILE, Symbol
from engram.code.view import CodeView, split_lines
from engram.core.progress import Progress
from engram.core.redaction import ADDRESS, REDACTION_VERSION, SECRET, redact
from engram.core.workers import Workers
from engram.history import topics
from engram.history.build import RepositoryBuild, RepositoryStep
from engram.history.changes import kinds
from engram.history.people.removed import RemovedPeople
from engram.sources.git.checkout import Checkout
from engram.sources.ownership import TEAMS_FILE
from engram.store.database import Changed, Inputs, Store
from engram.store.projects import Repository
from engram.text.markdown import without_comments
from engram.text.words import terms, version_terms

# Bump when the same text would be indexed differently; the next build then indexes it again.
_VERSION = 2
_SOURCES_PER_JOB = 200
_LONGEST_TEXT = 8000
_LONGEST_LINE = 500
# A longer file is data, and only its beginning is indexed.
_MOST_LINES = {kinds.CODE: 30_000, kinds.DOC: 30_000, kinds.TEST: 3000, kinds.OTHER: 400}
_FEWEST_CODE_LINES, _MOST_BLOCK_LINES = 5, 16
_FEWEST_POST_TERMS = 5

# Long and with several digits: a hash, a key or encoded data.
_DATA = re.compile(r"(?=.{12})(?:\D*\d){3}")
_TRAILER = re.compile(r"(?mi)^(?:[\w-]+-(?:by|id|on)|cc):.*$")
_LIST_ITEM = re.compile(r" {0,2}(?:[-*+]|\d+\.) ")
_HEADING = re.compile(r"(?:[#=]{1,6} .*|(?:([=~^*#-])\1{2,}\n)?.*\n([=~^*#-])\2{2,})\s*")

_COMMITS = "SELECT sha, '' FROM commits WHERE repository_id = :id"
_LATER_COMMITS = "SELECT sha, '' FROM code_commits WHERE repository_id = :id AND position >= :kept"
_OTHER_SOURCES = """
UNION ALL SELECT '#' || id, digest FROM threads WHERE repository_id = :id
UNION ALL SELECT '/' || path, blob FROM code_files WHERE repository_id = :id AND path != :teams
    AND (version_id OR :is_partial)"""
_STORED = "SELECT DISTINCT source, stamp FROM passages WHERE repository_id = :id"
# Their marks, '#' and '/', sort before a digit.
_NOT_COMMITS = " AND source < '0'"
_POSTS = """
SELECT position, iif(position, '', title), body FROM posts JOIN threads ON threads.id = thread_id
LEFT JOIN signatures ON signatures.id = posts.author_id LEFT JOIN people ON people.id = person_id
WHERE thread_id = ? AND (position = 0 OR NOT coalesce(people.bot, 0))"""


class Kind(IntEnum):
    """The values are part of the stored ids."""

    COMMIT = 0
    POST = 1
    CODE = 2
    TEST = 3
    DOC = 4
    OTHER = 5

    def ids(self, repository_id: int) -> tuple[int, int]:
        """The first and last id that a repository's passages of this kind can have."""
        first = (8 * repository_id + self) << 32
        return first, first + (1 << 32) - 1


class Passage(NamedTuple):
    kind: Kind
    source: str
    first: int
    last: int
    title: str
    body: str


def search_terms(text: str, *, is_prose: bool = True) -> list[str]:
    """`terms`, with a term such as "v3x8" for each version number, and without hashes."""
    versions = [term.replace(".", "x") for term in version_terms(text, with_majors=is_prose)]
    # In code, a lone digit is seldom a version.
    versions = [term for term in versions if is_prose or "x" in term]
    return [term for term in terms(text) if len(term) < 12 or not _DATA.match(term)] + versions


def _inputs(build: RepositoryBuild) -> Inputs:
    return {
        "basis": (_stamp(build.store, build.project.id), build.revision(topics.PAST)),
        "read": build.revision(topics.HISTORY, topics.THREADS, CODE_TOPIC),
        "commits": CodeView(build.store, build.repository).position + 1,
    }


def _stamp(store: Store, project_id: int) -> str:
    removed = store.value("SELECT count(*) FROM removal_marks WHERE project_id = ?", (project_id,))
    return f"{_VERSION}.{REDACTION_VERSION}.{removed}"


def _index(build: RepositoryBuild, changed: Changed) -> None:
    indexed = 0 if "basis" in changed else int(changed.get("commits") or 0)
    update_passages(build.store, build.repository, build.checkout, build.progress, build.workers, indexed)


def update_passages(
    store: Store, repository: Repository, checkout: Checkout | None, progress: Progress, workers: Workers, kept: int = 0
) -> None:
    """Indexes what is new or has changed. Without the clone, files that have changed are only dropped.

    `kept` is the number of commits, from the first on, that are known to be indexed as they should be.
    """
    version = _stamp(store, repository.project_id)
    view, removed = CodeView(store, repository), RemovedPeople(store, repository.project_id)
    # In a whole clone, a file without a version is binary or too large. In another it may just be older than the clone.
    is_partial = repository.shallow or bool(view.partly_read)
    asked = {"id": repository.id, "teams": TEAMS_FILE, "is_partial": is_partial, "kept": kept}
    sources = store.rows((_LATER_COMMITS if kept else _COMMITS) + _OTHER_SOURCES, asked)
    wanted = {source: f"{version} {stamp}" for source, stamp in sources}
    stored = dict(store.rows(_STORED + _NOT_COMMITS * bool(kept), asked))
    store.execute_many(
        "DELETE FROM passages WHERE repository_id = ? AND source = ?",
        [(repository.id, source) for source, stamp in stored.items() if wanted.get(source) != stamp],
    )
    due = [source for source, stamp in wanted.items() if stored.get(source) != stamp and (checkout or source[0] != "/")]
    jobs = ([_fetch(view, source, wanted[source]) for source in batch] for batch in batched(due, _SOURCES_PER_JOB))
    sql = "SELECT max(id) FROM passages WHERE id BETWEEN ? AND ?"
    last_ids = {kind: store.value(sql, kind.ids(repository.id)) or kind.ids(repository.id)[0] for kind in Kind}
    # Names are erased through the store, which a worker does not have.
    read = partial(_read, checkout, removed.erased_from if removed else str)
    for done, passages in enumerate(map(read, jobs) if removed else workers.map(read, jobs)):
        rows = []
        for kind, source, *rest in passages:
            last_ids[kind] += 1
            rows.append((last_ids[kind], repository.id, source, wanted[source], *rest))
        # The full-text index is far quicker to write in the order of its ids.
        store.insert_many("passages", sorted(rows))
        progress(f"Indexing {repository.name} for search", done * _SOURCES_PER_JOB, len(due))


class _File(NamedTuple):
    path: str
    blob: str
    symbols: list[Symbol]


def _fetch(view: CodeView, source: str, stamp: str) -> _File | list[Passage]:
    """What the store has of a source. Its passages still hold text."""
    if source[0] == "/":
        sql = """SELECT name, kind, first, last, line FROM symbols JOIN outlines ON outlines.id = outline_id
            WHERE repository_id = ? AND path = ?"""
        symbols = map(Symbol._make, view.store.rows(sql, (view.repository.id, source[1:])))
        return _File(source[1:], stamp.split()[1], list(symbols))
    if source[0] == "#":
        return [
            Passage(Kind.POST, source, position, position, title, without_comments(body))
            for position, title, body in view.store.rows(_POSTS, (int(source[1:]),))
        ]
    title, _, body = view.message(source).partition("\n")
    return [Passage(Kind.COMMIT, source, 0, 0, title, _TRAILER.sub("", body))]


def _read(
    checkout: Checkout | None, erase: Callable[[str], str], sources: Sequence[_File | list[Passage]]
) -> list[Passage]:
    def indexed(text: str, kind: Kind) -> str:
        text = erase(text[:_LONGEST_TEXT]).replace(SECRET, " ").replace(ADDRESS, " ")
        return " ".join(sorted(search_terms(text, is_prose=kind in (Kind.COMMIT, Kind.POST, Kind.DOC))))

    files = [each for each in sources if isinstance(each, _File)]
    contents = checkout.read_blobs([each.blob for each in files]) if checkout and files else []
    written = (each for each in sources if not isinstance(each, _File))
    passages = chain(*written, *map(_file_passages, files, contents))
    found = [
        each._replace(title=indexed(each.title, each.kind), body=indexed(each.body, each.kind)) for each in passages
    ]
    return [
        each for each in found if each.kind != Kind.POST or each.title or each.body.count(" ") >= _FEWEST_POST_TERMS
    ]


def _file_passages(file: _File, content: bytes | None) -> Iterator[Passage]:
    kind = kinds.CODE if file.symbols and kinds.kind_of(file.path) == kinds.OTHER else kinds.kind_of(file.path)
    if not content or b"\0" in content[:_LONGEST_TEXT]:
        return
    lines = [line[:_LONGEST_LINE] for line in split_lines(content[:LARGEST_FILE])[: _MOST_LINES[kind]]]
    # Redacted as a whole, since a key spans lines. Where that changes their number, the block is redacted instead.
    redacted = redact("\n".join(lines)).split("\n")
    is_aligned = len(redacted) == len(lines)
    name = " ".join(file.path.rpartition(".")[0].split("/")[-2:]) or file.path
    is_prose = kind == kinds.DOC and not file.symbols
    for first, last, title in prose_blocks(lines) if is_prose else _code_blocks(lines, file.symbols):
        text = "\n".join((redacted if is_aligned else lines)[first - 1 : last])
        yield Passage(
            Kind[kind.upper()], f"/{file.path}", first, last, redact(f"{title} {name}"),
            text if is_aligned else redact(text),
        )  # fmt: skip


def _paragraphs(lines: Sequence[str], starts: Iterable[int] = ()) -> Iterator[tuple[int, int]]:
    """Runs of lines between blank ones, cut where one of `starts` is and where they grow too long."""
    cuts = set(starts)
    for is_text, run in groupby(range(1, len(lines) + 1), lambda number: bool(lines[number - 1].strip())):
        if is_text:
            first, *rest = run
            for number in rest:
                if number in cuts or number - first >= _MOST_BLOCK_LINES:
                    yield first, number - 1
                    first = number
            yield first, rest[-1] if rest else first


def prose_blocks(lines: Sequence[str]) -> Iterator[tuple[int, int, str]]:
    """The first line, last line and heading of each paragraph or list item, in Markdown, reST or AsciiDoc."""
    heading = ""
    for first, last in _paragraphs(lines, (number for number, line in enumerate(lines, 1) if _LIST_ITEM.match(line))):
        if last - first < 3 and _HEADING.fullmatch(text := "\n".join(lines[first - 1 : last])):
            heading = text.strip("=~^*#-\r\n ")
        else:
            yield first, last, heading


def _code_blocks(lines: Sequence[str], symbols: Sequence[Symbol]) -> Iterator[tuple[int, int, str]]:
    """Short paragraphs are joined, but not across definitions. A comment goes with the definition below it."""
    owners: dict[int, str] = {}
    for symbol in sorted(symbols, key=lambda each: each.first - each.last):
        if symbol.kind != "variable" or symbol.first not in owners:
            owners.update(dict.fromkeys(range(symbol.first, symbol.last + 1), symbol.name))
    for owner, run in groupby(_paragraphs(lines), lambda span: owners.get(span[1], "")):
        (start, end), *rest = run
        for first, last in rest:
            if end - start + 1 >= _FEWEST_CODE_LINES or last - start >= _MOST_BLOCK_LINES:
                yield start, end, owner
                start = first
            end = last
        yield start, end, owner


SEARCH = RepositoryStep("search", _index, _inputs, fills=("passages",))
