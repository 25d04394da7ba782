"""Three years of a project, long enough to fit a ranker to and to replay.

Ada writes billing and Ben reviews it; Cy writes search and Dee reviews it. Fay writes the exports until she
goes quiet in the first year, and Eve takes them over. Every fourth change fixes a labelled issue.
"""

import random
from datetime import date, timedelta

import pytest

from engram import Engram
from tests.support.repository import Repository
from tests.support.threads import Threads, review

CHANGES = 150
AREAS = {
    "billing": ("ada", "ben", ["invoice", "refund", "coupon"]),
    "search": ("cy", "dee", ["query", "facet", "synonym"]),
    "export": ("fay", "ben", ["spreadsheet", "archive", "feed"]),
}
_OWNERS = {
    "OWNERS": "approvers: [ben, dee]\n",
    "src/billing/OWNERS": "approvers: [ben]\nreviewers: [ada]\n",
    "src/search/OWNERS": "approvers: [dee]\n",
}


def write_history(folder, changes=CHANGES):
    repository = Repository(folder / "shop")
    threads, chance = Threads(repository), random.Random(1)
    repository.commit(_OWNERS, "Name the owners", on="2021-01-01")
    for step in range(1, changes):
        area = list(AREAS)[step % 3]
        author, reviewer, things = AREAS[area]
        author = "eve" if author == "fay" and step > 50 else author
        thing, verb = chance.choice(things), chance.choice(["Round", "Cache", "Validate", "Sort"])
        body = ""
        if step % 4 == 0:
            threads.issue(
                1000 + step, f"The {thing} total is wrong", f"Seen on the {area} page.", labels=[area, "stale"]
            )
            body = f"Fixes #{1000 + step}"
        day = (date(2021, 1, 1) + timedelta(weeks=step)).isoformat()
        files = [f"src/{area}/{thing}.py"]
        threads.pull(step, files, f"{verb} each {thing}", body, by=author, on=day, posts=[review(reviewer)])
    return repository, threads


@pytest.fixture(scope="session")
def busy_shop(tmp_path_factory):
    """Shared by every test, so nothing but evaluations may be written to it."""
    folder = tmp_path_factory.getbasetemp() / "busy-shop"
    with Engram(db=folder / "engram.db") as engram:
        if not folder.exists():
            repository, threads = write_history(folder)
            engram.build([repository], threads=str(threads), offline=True)
        yield engram
