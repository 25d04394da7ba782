"""The rows of `check`. They come from the store and the clone, and need no graph."""

from collections.abc import Collection, Iterator

from engram.app.brief.companions import companion_row, find_companions
from engram.app.brief.decisions import decision_row, resting_on, stated_on
from engram.app.brief.quotes import cited, reason_of, title_of
from engram.app.brief.rows import WIDTH, RowKind, row_of
from engram.app.brief.work import COMMENT, Work
from engram.app.check.names import stale_names
from engram.app.check.reversals import reversals
from engram.code.commits import commit_info
from engram.code.lines.record import TRIVIAL, size_of
from engram.core.answer import Row
from engram.core.text import some_of
from engram.decisions.record import Decision
from engram.history.changes.kinds import DOC, TEST, kind_of
from engram.history.changes.purpose import fix_probability, says_fix
from engram.text.words import terms

_LEADS = {"undoes": "Undoes", "weakens": "Takes back part of the fix", "repeats": "Does again what was reverted,"}
_NEARLY_ALWAYS, _CLEARLY_A_FIX = 0.72, 0.6
_MOST_OF_A_KIND, _MOST_DECISIONS = 5, 2
# Of the lines that a decision rests on in a file today, and of all that its commit wrote.
_MOST_OF_ITS_LINES, _CENTRAL = 0.7, 0.2
_WRITTEN = """
SELECT path, length(sizes) FROM file_versions WHERE repository_id = :repository
AND position = (SELECT position FROM code_commits WHERE sha = :sha AND repository_id = :repository)"""


def warnings(work: Work, *, companions: bool = True, done: Collection[str] = ()) -> list[Row]:
    """Gravest first.

    Args:
        companions: Turn it off for a change that is still being written.
        done: Paths that earlier commits of the same branch have changed.
    """
    decisions = {row["id"]: row for row in removed_decisions(work)}.values()
    decided = {sha for row in decisions for sha in row["commits"]}
    # A commit is named once: as a fix if it clearly is one, and otherwise by its decision.
    rows = [
        row
        for row in reversed_commits(work)
        if row["kind"] == "repeats" or (sha := row["commits"][0]) not in decided or _is_fix(work.view.message(sha))
    ]
    told = {sha for row in rows for sha in row["commits"]}
    rows += [row for row in decisions if told.isdisjoint(row["commits"])][:_MOST_DECISIONS]
    rows += stale_docs(work)
    return rows + list(missing_companions(work, done)) if companions else rows


def _is_fix(message: str) -> bool:
    return says_fix(message) or fix_probability(message) >= _CLEARLY_A_FIX


def reversed_commits(work: Work) -> Iterator[Row]:
    view, seen = work.view, set[str]()
    for verdict, sha, path, line in sorted(reversals(work), key=lambda each: each.verdict == "weakens"):
        commit = commit_info(view, sha)
        if commit.name in seen or len(seen) == _MOST_OF_A_KIND:
            continue
        seen.add(commit.name)
        patch = next(each.patch for each in work.files if each.path == path)
        words = b" ".join(patch.removed + patch.added)[:1000].decode(errors="replace")
        reason = reason_of(view, commit, {term: view.rarity(term) for term in set(terms(words))}, WIDTH)
        text = f'{_LEADS[verdict]} "{title_of(commit)}"' + (f": {reason}" if reason else "")
        kind: RowKind = "repeats" if verdict == "repeats" else "undoes"
        yield row_of(kind, text, cited(commit), url=commit.url, commits=commit.commits) | {"path": path, "line": line}


def removed_decisions(work: Work) -> Iterator[Row]:
    view, lead = work.view, "Removes the code behind the decision: "
    for file in work.files:
        altered = work.altered[file.path][0]
        if not file.version or not altered or kind_of(file.path) in (DOC, TEST):
            continue
        # By their numbers in the record's version.
        code = {
            number: line
            for line, number in file.numbers.items()
            if size_of(file.old[line].strip()) > TRIVIAL and not COMMENT.match(file.old[line])
        }
        if file.change.is_deleted and 2 * len(altered) > len(code):
            yield from (
                decision_row(each, lead) | {"path": file.path, "line": None} for each in stated_on(view, [file.path])
            )
        touched = {each.id for each, _ in resting_on(view, file.version, [at for at in code if code[at] in altered])}
        for decision, numbers in resting_on(view, file.version, code) if touched else ():
            lines = [code[number] for number in numbers]
            # Where a decision is a line or two, such as a limit, to edit them is to go back on it.
            gone = [
                line for line in lines if line in altered and (len(lines) <= 2 or (file.path, line) in work.dropped)
            ]
            if len(gone) >= _MOST_OF_ITS_LINES * len(lines) and _is_central(work, decision, len(gone)):
                place = {"path": file.path, "line": file.new_number(gone[0]) if file.new else None}
                yield decision_row(decision, lead) | place


def _is_central(work: Work, decision: Decision, lines: int) -> bool:
    """Whether so many lines are a good part of the code that the decision's commit wrote."""
    if decision.origin == "comment" or not decision.commits:
        return True
    written = work.view.store.rows(_WRITTEN, {"repository": work.view.repository.id, "sha": decision.commits[0]})
    return bool(lines >= _CENTRAL * sum(size for path, size in written if kind_of(path) not in (DOC, TEST)))


def stale_docs(work: Work) -> Iterator[Row]:
    found = list(stale_names(work))
    for doc in list(dict.fromkeys(each.doc for each in found))[:_MOST_OF_A_KIND]:
        own = sorted((each for each in found if each.doc == doc), key=lambda each: each.line)
        text = f"Still uses {some_of([each.name for each in own], 3)}, which this change removes"
        yield row_of("doc", text, f"was in {own[0].removed_from}") | {"path": doc, "line": own[0].line}


def missing_companions(work: Work, done: Collection[str] = ()) -> Iterator[Row]:
    """Only a change of behaviour needs any."""
    view, present = work.view, {*work.diff.paths, *done, *(each.change.old_path for each in work.files)}
    has_tests = any(kind_of(path) == TEST for path in present)
    edited = [file.change.old_path for file in work.files if file.new and work.changes_behaviour(file)]
    missing = [
        each
        for each in find_companions(view, edited, _NEARLY_ALWAYS)
        if not each.is_among(present)
        if not (each.kind == TEST and each.path.endswith("/") and has_tests)
    ]
    for each in missing[:_MOST_OF_A_KIND]:
        text = f"Not changed, though it was in {each.together} of the last {each.total} changes to {each.of}"
        yield companion_row(view, each, "companion", text) | {"path": each.path, "line": None}
