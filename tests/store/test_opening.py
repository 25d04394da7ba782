import sqlite3
from contextlib import closing

import pytest

from engram import BadInput, Engram


def foreign_database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE recipes (name)")


def newer_store(path):
    with Engram(path) as engram:
        engram.store.execute("PRAGMA user_version = 9999")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (foreign_database, "not an Engram store"),
        (lambda path: path.write_text("shopping list\n" * 99), "not an Engram store"),
        (newer_store, "newer version"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_and_left_alone(repository, tmp_path, make, cause):
    repository.commit("app.py")
    path = tmp_path / "some.db"
    make(path)
    before = path.read_bytes()
    with Engram(path) as engram, pytest.raises(BadInput, match=cause):
        engram.build([repository])
    assert path.read_bytes() == before


def test_a_table_without_row_ids_begins_with_its_key(engram):
    """Otherwise SQLite 3.40's integrity check reports damage where there is none."""
    for (table,) in engram.store.rows("SELECT name FROM pragma_table_list WHERE wr AND type = 'table'"):
        in_key = [place > 0 for (place,) in engram.store.rows("SELECT pk FROM pragma_table_info(?)", (table,))]
        assert in_key == sorted(in_key, reverse=True), table
