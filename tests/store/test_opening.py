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
