"""Which docs describe which code, and when they have fallen behind."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engram.decisions.docs.indexing import headings_of, mentioned_paths, subjects
from engram.decisions.docs.staleness import described_modules

ROUNDING = "Change invoice rounding to half-even because banks require it"
ABOUT = "# Invoice rounding\n\n" + "Each invoice gets rounding to whole cents when it is issued. " * 5
NAMING = f"{ABOUT}\nIt happens in `src/billing.py`.\n"


def stale(engram, repository, **options):
    engram.build([repository], offline=True)
    return {row["path"]: row for row in engram.stale_docs(**options).rows}


def test_only_a_real_doc_on_that_code_and_topic_goes_stale(repository, engram):
    docs = {
        "docs/money.md": NAMING,
        "docs/elsewhere.md": ABOUT,
        "docs/deploying.md": "# Deploying\n\n" + "Copy `src/billing.py` to the server and restart. " * 6,
        "docs/stub.md": "# Invoice rounding\n\nInvoice rounding is in src/billing.py",
        "CHANGELOG.md": NAMING,
        "docs/RelNotes/spring.md": NAMING,
        "docs/notes/2.26.0.md": NAMING,
        "docs/versions.md": f"## 1.0.2\n## 1.0.1\n## 1.0.0\n{NAMING}",
    }
    repository.commit({"src/billing.py": "a\n", "src/login.py": "b\n", **docs})
    assert stale(engram, repository) == {}
    repository.commit("src/billing.py", ROUNDING, on="2024-03-01")
    found = stale(engram, repository)
    assert list(found) == ["docs/money.md"]
    assert [each["statement"] for each in found["docs/money.md"]["missed"]] == [ROUNDING]
    assert found["docs/money.md"]["newer_decisions"] == 1
    assert {(row["doc"], row["stale"]) for row in described_modules(engram.query_context())} == {
        ("docs/money.md", True),
        ("docs/deploying.md", False),
    }
    assert engram.stale_docs("src/billing.py").rows == engram.stale_docs("docs").rows == list(found.values())
    assert engram.stale_docs("src/login.py").rows == engram.stale_docs(as_of="2024-02-01").rows == []
    engram.decisions_reject(found["docs/money.md"]["missed"][0]["id"])
    assert engram.stale_docs().status == "no_evidence"


def test_only_a_real_edit_makes_it_current(repository, engram):
    repository.commit({"src/billing.py": "a\n", "docs/money.md": NAMING})
    repository.commit("src/billing.py", ROUNDING)
    repository.move("docs/money.md", "docs/cash.md")
    repository.commit("docs/cash.md", "Fix a typo")
    repository.commit(["docs/cash.md", *(f"src/part{number}.py" for number in range(35))], "New licence header")
    assert list(stale(engram, repository)) == ["docs/cash.md"]
    repository.commit("docs/cash.md", "Explain half-even")
    assert stale(engram, repository) == {}


@pytest.mark.parametrize(("together", "expected"), [(1, []), (3, ["docs/money.md"])])
def test_a_doc_describes_what_it_was_repeatedly_changed_with(repository, engram, together, expected):
    repository.commit({"docs/money.md": ABOUT})
    for _ in range(together):
        repository.commit(["src/billing.py", "docs/money.md"])
    repository.commit("src/billing.py", ROUNDING)
    assert list(stale(engram, repository)) == expected


def test_a_doc_that_names_a_moved_or_deleted_path(repository, engram):
    text = f"{ABOUT}See [it](../src/billing.py), src/tax.py, tools/old/ and src/login.py, or your own app/main.py."
    files = {name: f"{name}\n" * 5 for name in ("src/billing.py", "src/tax.py", "src/login.py", "tools/old/run.sh")}
    repository.commit({**files, "docs/money.md": text})
    repository.move("src/billing.py", "lib/billing.py", on="2024-02-01")
    repository.commit({"src/tax.py": None, "tools/old/run.sh": None}, on="2024-03-01")
    dead = stale(engram, repository)["docs/money.md"]["dead_paths"]
    assert [(each["path"], each["now"]) for each in dead] == [
        ("src/billing.py", "lib/billing.py"),
        ("src/tax.py", None),
        ("tools/old", None),
    ]
    assert len(engram.stale_docs(as_of="2024-02-15").rows[0]["dead_paths"]) == 1


SOURCE = """import os
RETRY_LIMIT = 3
parser.add_option("--fast-path")
def load_ledger(path, skip_rows=0):
    return os.path.expanduser_twice(path)
def drop_cache():
    return open(os.environ["SHOP_CACHE_DIR"])
def my_handler(): pass
"""
LATER = """import os
RETRY_LIMIT = 5
parser.add_option("--quick-path")
def read_ledger(path):
    return path
"""
GUIDE = """# Guide

Call `load_ledger` first.

Pass `skip_rows=2` for a header, and run with --fast-path.

Clear it with `drop_cache()`, which reads SHOP_CACHE_DIR. Paths go through `expanduser_twice`.

`RETRY_LIMIT` defaults to 3.

```python
def my_handler(): pass
register(my_handler)
```
"""


def test_a_doc_that_uses_what_the_code_has_changed(repository, engram):
    generated = f"<!-- Generated from the source. -->\n{GUIDE}"
    repository.commit({"shop.py": SOURCE, "docs/guide.md": GUIDE, "docs/reference.md": generated})
    assert stale(engram, repository) == {}
    repository.commit({"shop.py": LATER}, "Rework the ledger (#7)", on="2024-02-01")
    repository.commit({"docs/story.md": f"{ABOUT}\n\nIn the first version you called `drop_cache` by hand."})
    found = stale(engram, repository)
    assert list(found) == ["docs/guide.md"]
    outdated = found["docs/guide.md"]["outdated"]
    assert [(each["line"], each["kind"], each["name"], each["now"]) for each in outdated] == [
        (3, "function", "load_ledger", "read_ledger"),
        (5, "flag", "--fast-path", "--quick-path"),
        (5, "parameter", "skip_rows", None),
        (7, "setting", "SHOP_CACHE_DIR", None),
        (7, "function", "drop_cache", None),
        (9, "default", "RETRY_LIMIT", "5"),
    ]
    assert (outdated[0]["text"], outdated[0]["change"]) == ("Call `load_ledger` first.", "#7")
    assert engram.stale_docs("shop.py").rows == list(found.values())
    assert engram.stale_docs(as_of="2024-01-20").rows == []
    repository.commit("other.py")
    assert stale(engram, repository) == found
    repository.commit({"shop.py": SOURCE}, "Go back")
    assert stale(engram, repository) == {}


def test_a_name_that_is_only_spoken_of_is_gone_and_a_doc_about_the_past_is_not_stale(repository, engram):
    text = f"{ABOUT}\n\nClear it with `drop_cache()`.\n"
    docs = {
        "docs/guide.md": f"# Guide\n\n{text}",
        "docs/story.md": f"# shop-1.2: why there is a cache\n\n{text}",
        "docs/caching.md": f"# Caching\n\n## The previous design\n\n{text}",
        "docs/attic.md": f"# Guide\n\n{text}",
    }
    repository.commit({"shop.py": SOURCE, **docs})
    later = LATER + 'HINT = "there is no need to call drop_cache by hand"\n'
    repository.commit({"shop.py": later, "tests/test_shop.py": 'assert not hasattr(shop, "drop_cache")\n'})
    assert list(stale(engram, repository)) == ["docs/guide.md"]
    repository.commit({"shop.py": LATER + 'ALIASES = {"drop_cache": read_ledger}\n'})
    assert stale(engram, repository) == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_doc_is_read_however_it_was_saved(repository, engram, encoding):
    repository.commit(
        {"src/billing.py": "a\n", "docs/money.md": f"{NAMING}Café".replace("\n", "\r\n").encode(encoding)}
    )
    repository.commit("src/billing.py", ROUNDING)
    assert list(stale(engram, repository)) == ["docs/money.md"]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["](", ")", "`", "/", "..", "# ", "```", "\n", "http://"]) | st.text(max_size=3)))
def test_a_path_and_a_subject_are_found_after_any_text(pieces):
    text = "".join(pieces) + "\n\nsee src/billing.py ledger ledger ledger ledger"
    assert "src/billing.py" in mentioned_paths(text, "https://example.org/shop")
    assert "ledger" in subjects("a.md", text, headings_of("a.md", text))


def test_a_command_names_paths_and_its_output_does_not():
    session = "```console\n$ lint tools/run.py \\\n  src/app.py\nerror in src/example.py\n```"
    assert mentioned_paths(f"{session}\n```\nmake -C lib/core\n```\n", "") == ["lib/core", "src/app.py", "tools/run.py"]
