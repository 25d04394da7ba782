"""The build step that reads the code: its lines through history, and today's symbols and comments."""

from collections.abc import Sequence
from functools import partial
from hashlib import blake2b
from itertools import batched, chain

from engram.code.symbols.languages import language_of
from engram.code.symbols.outline import Outline, outline
from engram.core.redaction import REDACTION_VERSION, SECRET, redact
from engram.history.build import RepositoryBuild, RepositoryStep
from engram.sources.git.checkout import Checkout
from engram.sources.git.markers import fingerprint
from engram.store.database import Changed, Inputs

CODE_TOPIC = "code"
# Bump one when the same repository would be read differently; the next build then reads it again.
_LINES_VERSION, _OUTLINE_VERSION = f"3.{REDACTION_VERSION}", f"2.{REDACTION_VERSION}"
_FILES_PER_JOB = 40
_LONGEST_COMMENT = 4000
_DELETE_OUTDATED = """
DELETE FROM outlines WHERE repository_id = :id AND stamp IS NOT (
    SELECT :version || blob FROM code_files WHERE repository_id = :id AND path = outlines.path)"""
_UNPARSED = """
SELECT path, blob FROM code_files
WHERE repository_id = :id AND path NOT IN (SELECT path FROM outlines WHERE repository_id = :id) ORDER BY path"""


def _inputs(build: RepositoryBuild) -> Inputs:
    return {"head": build.checkout.head, "settings": (_LINES_VERSION, _OUTLINE_VERSION, fingerprint(build.checkout))}


def _read_code(build: RepositoryBuild, changed: Changed) -> None:
    from engram.code.lines.update import update_lines

    update_lines(build, _LINES_VERSION, same_settings="settings" not in changed)
    _update_outlines(build)
    build.mark_changed(CODE_TOPIC)


def _update_outlines(build: RepositoryBuild) -> None:
    store, repository, checkout = build.store, build.repository, build.checkout
    owner = {"id": repository.id, "version": f"{_OUTLINE_VERSION} "}
    store.execute(_DELETE_OUTDATED, owner)
    # A file without an extension may be a script.
    due = [row for row in store.rows(_UNPARSED, owner) if language_of(row[0]) or "." not in row[0].rpartition("/")[2]]
    found = chain.from_iterable(build.workers.map(partial(_read_outlines, checkout), batched(due, _FILES_PER_JOB)))
    for done, ((path, blob), each) in enumerate(zip(due, found, strict=True), 1):
        if each is not None:
            # From the path, so that it does not depend on earlier builds.
            key = int.from_bytes(blake2b(f"{repository.id} {path}".encode(), digest_size=7).digest())
            store.execute(
                "INSERT INTO outlines VALUES (?, ?, ?, ?)", (key, repository.id, path, f"{_OUTLINE_VERSION} {blob}")
            )
            rows = [(key, symbol.name.rpartition(".")[2], *symbol) for symbol in each.symbols]
            store.execute_many("INSERT INTO symbols VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            store.execute_many("INSERT INTO comments VALUES (?, ?, ?, ?, ?, ?)", [(key, *one) for one in each.comments])
        build.progress(f"Reading the symbols of {repository.name}", done, len(due))


def _read_outlines(checkout: Checkout, files: Sequence[tuple[str, str]]) -> list[Outline | None]:
    """None for a file that the clone lacks."""
    contents = checkout.read_blobs([blob for _, blob in files])
    return [
        None if content is None else redacted(outline(path, content))
        for (path, _), content in zip(files, contents, strict=True)
    ]


def redacted(found: Outline) -> Outline:
    comments = [each._replace(text=redact(each.text)[:_LONGEST_COMMENT]) for each in found.comments]
    names = redact("\n".join(each.name for each in found.symbols))
    return Outline(
        [each for each in found.symbols if each.name in names] if SECRET in names else found.symbols, comments
    )


_TABLES = ("code_commits", "file_versions", "code_files", "surviving_lines", "outlines", "symbols", "comments")
CODE = RepositoryStep("code", _read_code, _inputs, _TABLES)
