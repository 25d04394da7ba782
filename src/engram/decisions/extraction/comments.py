"""Finds the decisions in the comments of today's code."""

from collections import Counter
from collections.abc import Sequence

from engram.code.symbols.outline import Comment
from engram.code.view import CodeView
from engram.decisions.extraction.discussions import Finding, Passage
from engram.decisions.extraction.finder import find_in
from engram.history.changes.kinds import CODE, kind_of

# A shorter comment only names what the code does.
_IS_LONG = "length(text) >= 40"
_FILES = f"""
SELECT path, stamp, outlines.id FROM outlines JOIN code_files USING (repository_id, path)
WHERE repository_id = ? AND version_id
    AND EXISTS (SELECT 1 FROM comments WHERE outline_id = outlines.id AND {_IS_LONG})"""
_COMMENTS = f"SELECT {', '.join(Comment._fields)} FROM comments WHERE outline_id = ? AND {_IS_LONG}"
_AUTHOR = "SELECT author_id FROM commits WHERE repository_id = ? AND sha = ?"


def comment_source(repository: str, path: str) -> str:
    return f"comment:{repository}:{path}"


class CommentedFiles:
    """A repository's source files, other than tests and docs."""

    def __init__(self, view: CodeView) -> None:
        self._view = view
        files = [row for row in view.store.rows(_FILES, (view.repository.id,)) if kind_of(row[0]) == CODE]
        self.stamps = {path: stamp for path, stamp, _ in files}
        self._outlines = {path: key for path, _, key in files}

    def comments(self, path: str) -> list[Comment]:
        return list(map(Comment._make, self._view.store.rows(_COMMENTS, (self._outlines[path],))))

    def placed(self, path: str, found: Sequence[tuple[Comment, Finding]]) -> list[Finding]:
        """With the symbol that each speaks of, its link, and the commit and person that wrote most of it."""
        view, repository, placed = self._view, self._view.repository, []
        if not found or not (version := view.file(path)):
            return []
        lines, outline = view.record.lines(version.id), view.outline(path, version.blob)
        for comment, finding in found:
            first = comment.first + comment.text.count("\n", 0, comment.text.index(finding.quote))
            quoted = lines[first - 1 : min(comment.last, first + finding.quote.count("\n") + 1)]
            sizes: Counter[str] = Counter()
            for link in map(view.record.writer, filter(None, quoted)):
                sizes[link.version.sha] += link.size
            symbol = outline.symbol_at(comment.code_first, comment.code_first)
            placed += [
                finding._replace(
                    source=comment_source(repository.name, path),
                    statement=f"{symbol.name}: {finding.statement}" if symbol else finding.statement,
                    url=f"{repository.remote.file_url(path, version.sha)}#L{first}" if repository.remote else "",
                    author_id=view.store.value(_AUTHOR, (repository.id, sha)),
                    path=path,
                    refers=(),
                    commit=sha,
                )
                for sha, _ in sizes.most_common(1)
            ]
        return placed


def read_comments(comments: Sequence[Comment]) -> list[tuple[Comment, Finding]]:
    found = (find_in(Passage("", "code", each.text, "", None, None), "comment") for each in comments)
    return [(comment, finding) for comment, finding in zip(comments, found, strict=True) if finding]
