import random
from urllib.parse import quote

import pytest

from engram import Engram
from engram.people.expertise.knows import module_scores
from tests.support.command import column
from tests.support.falkordb import PASSWORD, Server
from tests.support.graphs import contents
from tests.support.repository import ADA, BEN, CY, DEE, Repository


def function(name, length):
    body = (f"    {name}_step_{number} = compute_{name}({number}, '{name * 2}')\n" for number in range(length - 2))
    return f"def {name}():\n{''.join(body)}\n"


def by_person(answer, key="lines"):
    return {row["person"]: row[key] for row in answer.rows}


PARSE, RENDER = function("parse", 120), function("render", 60)
FIXED = PARSE.replace("compute_parse(7, ", "compute_parse(7 + offset, ")


@pytest.fixture
def split(engram, repository):
    """Ada and Cy each write a function, Dee moves Cy's to a new file, and Ben mends one line years later."""
    repository.commit({"src/app.py": PARSE}, "Parse", on="2018-01-01")
    repository.commit({"src/app.py": PARSE + RENDER}, f"Render\n\nReviewed-by: {ADA}", by=CY, on="2023-06-01")
    repository.commit({"src/app.py": PARSE, "src/view.py": RENDER}, "Split", by=DEE, on="2024-01-01")
    repository.commit({"src/app.py": FIXED}, "Mend the offset", by=BEN, on="2024-09-01")
    engram.build([repository], offline=True)
    return engram


def test_old_substantial_work_outweighs_a_new_one_liner_and_a_move_earns_nothing(split):
    answer = split.who("src/app.py")
    assert column(answer)[0] == "ada"
    assert by_person(answer) == {"ada": 119, "cy": 0, "ben": 1}
    assert by_person(answer, "score")["ben"] < 0.1
    assert answer.summary.startswith("ada (inactive since 2023-06) knows src/app.py best")
    assert by_person(answer, "inactive_since")["ben"] is None


def test_a_split_file_takes_its_history_along(split):
    answer = split.who("src/view.py")
    assert [(row["person"], row["lines"], row["authored"], row["reviewed"]) for row in answer.rows] == [
        ("cy", 60, 1, 0),
        ("ada", 0, 0, 1),
    ]
    assert "Render" in str(answer.path["nodes"])


@pytest.mark.parametrize("as_of", [None, "2023-12-01"])
def test_modules_are_scored_as_who_scores_them(split, as_of):
    scores = {
        person: score
        for module, scores in module_scores(split.query_context(as_of)).items()
        if "app" in module
        for person, score in scores.items()
    }
    assert scores == pytest.approx(by_person(split.who("src/app.py", as_of=as_of), "score"), abs=1e-4)


def test_lines_ranges_and_symbols(split):
    assert by_person(split.who("src/app.py:9")) == {"ben": 1, "ada": 0}
    assert column(split.who("src/app.py:9")) == ["ben", "ada"]
    assert list(by_person(split.who("src/app.py:6-12")).items()) == [("ada", 6), ("ben", 1)]
    assert by_person(split.who("src/app.py:9", as_of="2024-02-01")) == {"ada": 1}
    for name in ("render", "src/view.py::render"):
        answer = split.who(name)
        assert (answer.totals["path"], by_person(answer)) == ("src/view.py::render", {"cy": 59, "ada": 0})
    assert split.who("view").totals["path"] == "src/view.py"
    assert split.who("renderr").totals["near_matches"] == ["render"]
    assert split.who("src/app.py::missing").status == "no_evidence"


def test_a_removed_function_is_still_known(engram, repository):
    repository.commit({"old.py": function("parse_header", 30), "README": "Hello\n"})
    repository.commit({"old.py": None}, by=BEN)
    engram.build([repository], offline=True)
    answer = engram.who("parse_header")
    assert by_person(answer) == {"ada": 0}
    assert any("was removed" in note for note in answer.notes)


def test_reformatting_sweeps_and_pasted_headers_earn_next_to_nothing(engram, repository):
    header = "".join(f"# Clause {number} of the terms under which this file may be used.\n" for number in range(12))
    repository.commit({"first.py": header + RENDER}, by=DEE)
    files = {f"lib/core/deep/part{number}.py": header + function(f"part{number}", 80) for number in range(20)}
    repository.commit(files)
    files = {path: text.replace("'", '"').replace("    ", "\t") for path, text in files.items()}
    repository.commit(files, "Improve things", by=BEN)
    repository.commit({path: text + "VERSION = 2\n" for path, text in files.items()}, by=CY)
    engram.build([repository], offline=True)
    answer = engram.who("lib/core/deep")
    assert by_person(answer) == {"ada": 20 * 92, "cy": 20}
    assert by_person(answer, "score")["cy"] < 0.1


def test_whoever_adds_a_line_to_a_pull_request_earns_less_than_its_author(engram, repository):
    repository.commit("README.md", by=DEE)
    repository.git("checkout", "-q", "-b", "topic")
    repository.commit({"app.py": PARSE})
    repository.commit({"app.py": FIXED}, by=BEN)
    repository.git("checkout", "-q", "main")
    repository.git("merge", "-q", "--no-ff", "-m", "Merge pull request #1 from acme/topic", "topic", by=DEE)
    engram.build([repository], offline=True)
    answer = engram.who("app.py")
    assert by_person(answer) == {"ada": 119, "ben": 1}
    assert by_person(answer, "score")["ben"] == 0.5


def test_files_without_lines_are_scored_by_their_changes_alone(engram, repository):
    repository.commit({"logo.png": b"\0one"}, f"Draw\n\nCo-authored-by: {BEN}")
    engram.build([repository], offline=True)
    assert by_person(engram.who("logo.png"), "score") == {"ada": 1, "ben": 1}


def test_as_of_and_a_grown_store_agree_with_builds_of_each_day(engram, tmp_path):
    """Random edits, moves between files, renames and merged branches."""
    chance, repository = random.Random(3), Repository(tmp_path / "random")
    files, seen = {"a.py": [], "b.py": []}, {}
    for step in range(24):
        source, target = chance.sample(sorted(files), 2)
        if step % 4 == 1:
            files[target] += files[source][-1:]
            del files[source][-1:]
        elif step % 4 == 2:
            del files[source][:1]
        elif step % 8 == 7:
            files[f"file{step}.py"] = files.pop(source)
        if step % 4 != 1:
            files[target].insert(0, function(f"{chance.choice('klmnop') * 5}{step}", chance.randint(3, 40)))
        written = {path.name: None for path in repository.folder.glob("*.py")}
        written |= {path: f"# {path[0] == 'a'}\n" + "".join(parts) for path, parts in files.items()}
        if step % 3 == 2:
            repository.merge_pull(step, written, by=chance.choice([ADA, BEN, CY]))
        else:
            repository.commit(written, by=chance.choice([ADA, BEN, CY]))
        if step % 3 == 0 or step == 23:
            engram.build([repository], offline=True)
            for path in (".", *files):
                seen[repository.now.isoformat(), path] = engram.who(path).rows
            assert sum(column(engram.who("."), "lines")) == sum(text.count("\n") for text in written.values() if text)
    for (day, path), rows in seen.items():
        assert engram.who(path, as_of=day).rows == rows
    with Engram(db=tmp_path / "fresh.db") as fresh:
        fresh.build([repository], offline=True)
        assert contents(fresh.query_context().graph) == contents(engram.query_context().graph)


def test_a_copy_with_only_the_graph_has_the_same_scores(split, repository, tmp_path, monkeypatch):
    expected = split.who("src/app.py").rows
    with Server(tmp_path / "server") as server:
        monkeypatch.setenv("FALKORDB_URL", f"falkor://:{quote(PASSWORD, safe='')}@127.0.0.1:{server.port}")
        with Engram(db=tmp_path / "builder.db") as builder:
            builder.build([repository], offline=True)
        with Engram(db=tmp_path / "none.db", project="shop") as copy:
            assert copy.who("src/app.py").rows == expected
            answer = copy.who("src/app.py:9")
    assert answer.rows == expected
    assert any("whole file" in note for note in answer.notes)
