"""Reads the docs in a build, and puts in the graph their edits, their subjects, and the code and paths they name."""

import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, partial
from itertools import batched, chain
from typing import Any

from engram.code.view import CodeView
from engram.core.clock import FOREVER
from engram.core.redaction import redact
from engram.core.text import decode_file, shorten
from engram.decisions.docs.outdated import LONGEST_LINE, Outdated, find_outdated
from engram.decisions.docs.usage import read_usage
from engram.decisions.locations import Location, Locations
from engram.decisions.record import DOCS
from engram.history.build import RepositoryBuild
from engram.history.changes.kinds import CODE, DOC
from engram.history.changes.modules import SWEEP_FILES
from engram.history.changes.stored import StoredChange
from engram.history.naming import Names
from engram.sources.proposals.adr import is_adr
from engram.sources.proposals.kep import is_kep
from engram.store.database import Store
from engram.store.graph.layer import Edges, Nodes, Table
from engram.store.projects import IN_PROJECT, Project
from engram.text.markdown import blocks, split_front_matter
from engram.text.words import topic_words

# In bytes: a shorter doc is a stub, and a longer one is read only so far.
SHORTEST, LONGEST = 200, 500_000

_PROSE = re.compile(r"(?i)\.(?:md|markdown|mdx|rst|adoc|asciidoc|org|txt|pod|rdoc)$|(?:^|/)[^./]+$")
# Changelogs, dated posts, the docs of earlier versions and other records, which are not meant to be updated.
_RECORD = re.compile(
    r"(?i)(?:^|/)(?:change[-_]?logs?|changes|news|histor(?:y|ical)|rel(?:ease)?[-_]?notes|whats[-_]?new|authors"
    r"|contributors|upgrad(?:e|ing)|migrat(?:ion|ing)|deprecations|attic|licen[cs]e"
    r"|copying|code[-_]of[-_]conduct)(?:[-_.][^/]*)?(?:/|$)"
    r"|(?:^|/)(?:\.changesets?|releases|announce(?:ments)?|blog|_posts|archived?|meeting[-_]\w+|minutes|proposals|rfcs?"
    r"|\w+_template)/|_template\.\w+$|(?<!\d)(?:19|20)\d\d(?!\d)"
    r"|(?:^|/)(?:v|version-)\d+\.\d[^/]*/|(?:^|/)v?\d+\.\d+\.\d[^/]*$"
)
# In front matter or a comment. Such a doc is mended by running its generator.
_GENERATED = re.compile(
    r"(?im)^\w*generated: *true|^(?:<!--|\.\. |//|\[//\]|\{[{/])[^>]{0,200}(?:generated\b|do not edit)"
)
# For docs that are not Markdown: reStructuredText, AsciiDoc and plain text.
_OTHER_HEADING = re.compile(r"(?m)^[#=]{1,6} (.{1,200})$|^(.{3,200})\n[=~^-]{3,}$")
_PROMPTED = re.compile(r"(?m)^[ \t]*\$ (?:.*\\\n)*.*")
_LINK = re.compile(r"\]\(<?([\w./-]{1,300})[)#?> ]")
_URL = re.compile(r"https?://[^\s)>\]\"'`]*")
_WITH_SLASH = re.compile(r"(?<![\w./$}~:@*>-])[\w.-]{1,100}+/[\w./-]{0,300}+(?![*{<$])")
_IN_CODE = re.compile(r"`([\w-]{1,100}\.\w{1,8})`")
_FEWEST_USES = 4
_MOST_SUBJECTS = 25
_BLOBS_PER_CALL = 200
_DOCS_PER_BATCH = 10

_DOCS = f"""
SELECT files.id, repository_id, path, valid_from, mentions, names, outdated, subjects
FROM docs JOIN files USING (repository_id, path)
WHERE {IN_PROJECT} AND valid_to = {FOREVER} AND mentions IS NOT NULL"""
_FILES = f"SELECT id, repository_id, path, kind, hub, valid_to FROM files WHERE {IN_PROJECT}"
_EDITS = f"""
SELECT file_id, change_id, at, title FROM touches JOIN changes ON changes.id = change_id
WHERE touches.{IN_PROJECT} AND weight > 0 AND size <= {SWEEP_FILES} AND file_id IN (SELECT value FROM json_each(?))"""
_LANDED_AT = f"SELECT {', '.join(StoredChange._fields)} FROM changes WHERE repository_id = ? AND at = ?"
_TOUCHED = "SELECT file_id FROM touches WHERE repository_id = ? AND change_id = ? AND weight > 0"

_COSMETIC = re.compile(
    r"(?i)\b(?:typos?|spelling|grammar|whitespace|reformat\w*|prettier|copyright|(?:broken|dead) (?:links?|urls?)"
    r"|(?:fix|update)\w* (?:\w+ )?(?:links?|urls?)|bump\w*|prepare (?:for )?(?:the )?release|release v?\d)"
)
# A doc describes a module that changed in at least this many of its edits, and in this share of them.
_FEWEST_TOGETHER, _LEAST_SHARE = 3, 0.2
# A doc that names a folder with more modules than this describes none of them.
_WIDEST_FOLDER = 8
# A word that is a subject of more than this share of the docs is too common to be a subject of any.
_WIDEST_SUBJECT = 0.12


def read_docs(build: RepositoryBuild, version: int) -> None:
    store, repository, checkout = build.store, build.repository, build.checkout
    sql = "SELECT DISTINCT path FROM files WHERE repository_id = ? AND kind = ?"
    paths = [path for (path,) in store.rows(sql, (repository.id, DOC)) if _is_kept_current(path)]
    tree = checkout.tree() if paths else {}
    proposals = {posixpath.dirname(path) for path in tree if is_kep(path)}
    stamps = {
        path: f"{tree[path][0]} {version}"
        for path in paths
        if path in tree and posixpath.dirname(path) not in proposals
    }
    known = store.rows("SELECT * FROM docs WHERE repository_id = ?", (repository.id,))
    rows = {row[1]: row[:-1] for row in known if stamps.get(row[1]) == row[2]}
    unread = [path for path in stamps if path not in rows]
    blobs = (checkout.read_blobs([tree[path][0] for path in some]) for some in batched(unread, _BLOBS_PER_CALL))
    contents = zip(unread, chain.from_iterable(blobs), strict=True)
    readings = build.workers.map(partial(_read, repository.url), contents, _DOCS_PER_BATCH)
    for path, reading in zip(unread, readings, strict=True):
        rows[path] = (repository.id, path, stamps[path], *reading)
    usages = {path: json.loads(row[-1]) for path, row in rows.items() if row[3] is not None}
    outdated = find_outdated(CodeView(store, repository, here=checkout), tree, usages) if usages else {}
    checked = [(*row, json.dumps(outdated.get(path, []))) for path, row in rows.items()]
    if store.replace_rows("docs", "repository_id", repository.id, checked, ["repository_id", "path"]):
        build.mark_changed(DOCS)


def _is_kept_current(path: str) -> bool:
    return bool(_PROSE.search(path)) and not _RECORD.search(path) and not is_adr(path)


def _read(address: str, doc: tuple[str, bytes | None]) -> tuple[str | None, str, str]:
    """The `mentions`, `subjects` and `names` of a doc."""
    path, content = doc[0], doc[1] or b""
    text = redact(decode_file(content[:LONGEST]))
    headings = headings_of(path, text)
    is_record = _is_a_changelog(headings) or _is_about_one_release(path, headings)
    if len(content) < SHORTEST or is_record or _GENERATED.search(text[:1000]):
        return None, "", "{}"
    paths, lines = mentioned_paths(text, address), text.split("\n")
    where = {}
    for each in paths:
        if (start := text.find(each.removeprefix("./"))) >= 0:
            number = text.count("\n", 0, start)
            where[each] = (number + 1, shorten(lines[number], LONGEST_LINE))
    stems = ({root for root, _ in topic_words(each)} for each in headings)
    sections = sorted({" ".join(sorted(each)) for each in stems if len(each) > 1})
    names = {**read_usage(text), "paths": where, "sections": sections}
    return json.dumps(paths), " ".join(subjects(path, text, headings)), json.dumps(names)


def headings_of(path: str, text: str) -> list[str]:
    front_matter, body = split_front_matter(text)
    titles = re.findall(r"(?m)^title: (.+)", front_matter)
    if path.lower().endswith((".md", ".markdown", ".mdx")):
        return titles + [block.label for block in blocks(body, "heading")]
    return titles + [one or other for one, other in _OTHER_HEADING.findall(body)]


def _is_a_changelog(headings: list[str]) -> bool:
    """Recognises a changelog under any file name, by the version numbers in its headings."""
    versions = sum(bool(re.match(r"(?i)\W*(?:v|version |release )?\d+\.\d+\.\d", each)) for each in headings)
    return versions >= max(3, len(headings) / 5)


def _is_about_one_release(path: str, headings: list[str]) -> bool:
    """Its title is like "shop-2.3: why carts changed" or "What's new in 2.3". A README's may give today's version."""
    title = "" if "readme" in path.lower() else "".join(headings[:1])
    return bool(re.match(r"(?i)(?:\w+-|version )?v?\d+\.\d[\d.]*:|.*\b(?:new|changes) in (?:\w+ )?v?\d+\.\d", title))


def mentioned_paths(text: str, address: str) -> list[str]:
    """Strings that may be paths. A link's target begins with "./" if relative, or "/" if it starts at the root."""
    for fence in list(blocks(text, "fence"))[::-1] if "$ " in text and "```" in text else ():
        # What a command printed is an example, whose paths need not exist.
        if commands := _PROMPTED.findall(text[fence.start : fence.end]):
            text = "\n".join([text[: fence.start], *commands, text[fence.end :]])
    found = [target if target.startswith(("/", ".")) else f"./{target}" for target in _LINK.findall(text)]
    if address and address in text:
        own = re.escape(address) + r"(?:/-)?/(?:blob|tree)/(?:main|master|HEAD|trunk|develop)(/[\w./-]{1,300})"
        found += re.findall(own, text)
    text = _URL.sub("", _LINK.sub("] ", text))
    found += [each for line in text.split("\n") if "/" in line for each in _WITH_SLASH.findall(line)]
    return sorted({each.rstrip(".") for each in (*found, *_IN_CODE.findall(text))} - {""})


def subjects(path: str, text: str, headings: list[str]) -> list[str]:
    """The stems of the words in a doc's name and headings, and of its most frequent words."""
    name = posixpath.splitext(posixpath.basename(path))[0].replace("_", " ")
    uses = Counter(root for root, _ in topic_words(_URL.sub("", text)))
    frequent = [root for root, times in uses.most_common(_MOST_SUBJECTS) if times >= _FEWEST_USES]
    return sorted({*frequent, *(root for root, _ in topic_words(" ".join([name, *headings])) if uses[root] > 1)})


def doc_tables(store: Store, project: Project) -> Iterator[Table]:
    docs = store.rows(_DOCS, (project.id,))
    load_tree = cache(partial(_Tree, store, project.id))
    edits: dict[int, dict[int, int]] = defaultdict(dict)
    ids = json.dumps([doc[0] for doc in docs])
    for file_id, change_id, at, title in store.rows(_EDITS, (project.id, ids)) if docs else ():
        if not _COSMETIC.search(title):
            edits[file_id][change_id] = at
    nodes: list[tuple[Any, ...]] = []
    describes: list[tuple[Any, ...]] = []
    dead: dict[str, list[tuple[Any, ...]]] = {"File": [], "Directory": []}
    names = Names(store, project.id)
    spread = Counter(subject for *_, subjects in docs for subject in subjects.split())
    everywhere = {subject for subject, number in spread.items() if number > max(3, _WIDEST_SUBJECT * len(docs))}
    everywhere |= {root for each in names.repositories.values() for root, _ in topic_words(each.name)}
    for doc, repository_id, path, since, mentions, read, outdated, subjects in docs:
        tree, usage = load_tree(), json.loads(read)
        findings = [tree.finding(repository_id, Outdated(*each)) for each in json.loads(outdated)]
        times = tuple(sorted({since, *edits[doc].values()}))
        shown = (names.repository(repository_id), path, names.path(repository_id, path))
        own = tuple(each for each in subjects.split() if each not in everywhere)
        named: set[str] = set()
        for mention, target, places in tree.named(repository_id, path, json.loads(mentions)):
            named |= tree.code_modules(places)
            last = max(places, key=lambda place: place.gone_at)
            if since < last.gone_at < FOREVER and tree.is_gone(repository_id, target):
                label, key = (
                    ("File", last.file_id)
                    if last.path == target
                    else ("Directory", names.path_id(repository_id, target))
                )
                line, text = usage.get("paths", {}).get(mention, (None, None))
                change = tree.change_at(repository_id, last.gone_at)
                dead[label].append((doc, key, names.path(repository_id, target), last.gone_at, line, text, *change))
        sections = tuple(usage.get("sections", ()))
        nodes.append(
            (
                doc,
                *shown,
                times,
                own,
                _headline(path),
                sections,
                json.dumps(findings) if findings else None,
                since,
                FOREVER,
            )
        )
        together = tree.changed_with(repository_id, edits[doc])
        for module in sorted(named | together.keys()):
            met = together.get(module, [])
            start = since if module in named else met[_FEWEST_TOGETHER - 1]
            describes.append((doc, names.path_id(repository_id, module), start, module in named, len(met)))
    about = ("subjects", "headline", "sections", "outdated")
    yield Nodes("Doc", ("repository", "path", "name", "edits", *about, "valid_from", "valid_to"), nodes)
    yield Edges("Doc", "DESCRIBES", "Module", ("valid_from", "named", "together"), describes)
    for label, rows in dead.items():
        yield Edges("Doc", "NAMES", label, ("path", "gone_at", "line", "text", "change", "url"), rows)


def _headline(path: str) -> tuple[str, ...]:
    """The stems in a doc's file name; for a README or index, in its folder's name."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    name = posixpath.basename(folder) if name.lower().strip("_") in ("readme", "index") else name
    return tuple(root for root, _ in topic_words(name.replace("_", " ")))


class _Tree:
    def __init__(self, store: Store, project_id: int) -> None:
        self._store = store
        self.locations = Locations(store, project_id)
        files = store.rows(_FILES, (project_id,))
        self._code = {file_id for file_id, _, _, kind, _, _ in files if kind == CODE}
        self._hubs = {file_id for file_id, *_, hub, _ in files if hub}
        self._present = [(owner, f"/{path}/") for _, owner, path, *_, end in files if end == FOREVER]
        self._by_name: dict[tuple[int, str], list[str]] = defaultdict(list)
        for file_id, owner, path, *_, end in files:
            if end == FOREVER and file_id in self._code:
                self._by_name[owner, posixpath.basename(path)].append(path)
        self._names = Counter((owner, posixpath.basename(path)) for _, owner, path, *_ in files)
        self._modules_of: dict[int, set[str]] = {}

    def change_at(self, repository_id: int, at: int) -> tuple[str | None, str | None]:
        """The name and link of the change that landed at a time, if only one did."""
        found = list(map(StoredChange._make, self._store.rows(_LANDED_AT, (repository_id, at))))
        return self._named(repository_id, found[0]) if len(found) == 1 else (None, None)

    def _named(self, repository_id: int, change: StoredChange) -> tuple[str, str | None]:
        names, key = self.locations.names, (repository_id, change.sha, change.number)
        return names.change(*key), names.change_url(*key)

    def finding(self, repository_id: int, outdated: Outdated) -> dict[str, Any]:
        """With its change, and the module of the file that defined the name."""
        sha, locations = outdated.sha, self.locations
        change = CodeView(self._store, locations.names.repositories[repository_id]).change_of(sha)
        name, url = self._named(repository_id, change) if change else (sha[:10], None)
        places = locations.at_path.get((repository_id, outdated.file), [])[-1:]
        modules = [locations.names.path(repository_id, locations.of_file[each.file_id][-1].module) for each in places]
        return outdated._asdict() | {"change": name, "url": url, "at": change.at if change else 0, "modules": modules}

    def named(self, repository_id: int, doc: str, mentions: list[str]) -> Iterator[tuple[str, str, list[Location]]]:
        """Each file or folder, past or present, that a doc names: as written, its path, and its files' locations."""
        found = {}
        for mention in mentions:
            known = [
                (path, places)
                for path in self._possible_paths(repository_id, doc, mention)
                if (
                    places := self.locations.at_path.get((repository_id, path))
                    or self.locations.under(repository_id, path)
                )
            ]
            if known and not self._is_an_example(repository_id, mention, known):
                path, places = max(known, key=lambda each: max(place.gone_at for place in each[1]))
                found[path] = (mention, path, places)
        yield from found.values()

    def _is_an_example(self, repository_id: int, mention: str, known: list[tuple[str, list[Location]]]) -> bool:
        """A deleted path with a common file name, such as `tests/conftest.py`, is probably only an example."""
        gone = all(place.gone_at < FOREVER for _, places in known for place in places)
        return gone and mention[0] not in "./" and self._names[repository_id, posixpath.basename(mention)] > 2

    def _possible_paths(self, repository_id: int, doc: str, mention: str) -> list[str]:
        beside, from_root = (
            posixpath.normpath(f"{base}/{mention}").strip("/") for base in (posixpath.dirname(doc), "")
        )
        if "/" not in mention.rstrip("/"):
            # A bare `setup.py` may be an example, so it counts only if exactly one source file has that name.
            fitting = self._by_name.get((repository_id, mention), [])
            return fitting if len(fitting) == 1 else []
        readings = [from_root] if mention[0] == "/" else [beside] if mention.startswith("../") else [beside, from_root]
        return [path for path in readings if path]

    def is_gone(self, repository_id: int, path: str) -> bool:
        """False if the path is part of one that still exists."""
        return not any(
            owner == repository_id and f"/{path}/" in present
            for owner, present in self._present
            if "/" in path or present.startswith(f"/{path}/")
        )

    def code_modules(self, places: list[Location]) -> set[str]:
        modules = {self.locations.of_file[place.file_id][-1].module for place in places if place.file_id in self._code}
        return modules if len(modules) <= _WIDEST_FOLDER else set()

    def changed_with(self, repository_id: int, edits: dict[int, int]) -> dict[str, list[int]]:
        """The modules that often changed together with a doc, and the times at which they did."""
        times: dict[str, list[int]] = defaultdict(list)
        for change_id, at in edits.items() if len(edits) >= _FEWEST_TOGETHER else ():
            if change_id not in self._modules_of:
                touched = {file_id for (file_id,) in self._store.rows(_TOUCHED, (repository_id, change_id))}
                code = (touched & self._code) - self._hubs
                self._modules_of[change_id] = {self.locations.of_file[file_id][-1].module for file_id in code}
            for module in self._modules_of[change_id]:
                times[module].append(at)
        enough = max(_FEWEST_TOGETHER, _LEAST_SHARE * len(edits))
        return {module: sorted(met) for module, met in times.items() if len(met) >= enough}
