import math
import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from engram.people.expertise.knows import module_scores
from tests.support.command import column
from tests.support.repository import ADA, BEN, CY, DEE

HANDLES = {"Ada Park": "ada", "Ben Okafor": "ben", "Cy Lindgren": "cy", "Dee Marsh": "dee"}
FILES = ["src/shop/cart/add.py", "src/shop/cart/drop.py", "src/shop/pay/card.py", "src/shop/pay/cash.py", "setup.py"]


def scores_from_git_log(repository, until):
    """KNOWS by its definition, from nothing but `git log`. Each commit adds a line to its files."""
    recent, standing, lengths = Counter(), Counter(), Counter()
    form = "--format=%x01%ct|%an|%(trailers:key=Reviewed-by,valueonly)%x02"
    for entry in repository.git("log", "--reverse", "--name-only", form).split("\x01")[1:]:
        header, paths = entry.split("\x02")
        at, author, reviewer = header.strip().split("|")
        years, substance = (until - int(at)) / (365 * 86_400), Counter()
        for path in paths.split() if years >= 0 else ():
            module = "/".join(path.split("/")[:3])
            lengths[path] += 1
            substance[module] = max(substance[module], round(max(lengths[path] - 15, 1) ** -0.75, 3))
            standing[HANDLES[author], module] += 0.5 ** (years / 10) / len(paths.split())
        for module, worth in substance.items():
            recent[HANDLES[author], module] += worth * math.exp(-years)
            if reviewer:
                recent[HANDLES[reviewer.partition(" <")[0]], module] += 0.5 * worth * math.exp(-years)
    scores = {key: score + math.log(1 + max(standing[key] - 5, 0) / 50) for key, score in recent.items()}
    return {key: score for key, score in scores.items() if score > 0.05}


@pytest.mark.parametrize("as_of", [None, "2019-06-01T00:00:00Z"])
def test_knows_agrees_with_plain_git_log(engram, repository, as_of):
    chance = random.Random(7)
    for month in range(70):
        author, reviewer = chance.sample([ADA, BEN, CY, DEE] if month < 12 else [ADA, BEN, CY], 2)
        message = f"Edit\n\nReviewed-by: {reviewer}" if chance.random() < 0.6 else "Edit"
        on = f"{2016 + month // 12}-{month % 12 + 1:02}-15"
        repository.commit(chance.sample(FILES, chance.randint(1, 3)), message, by=author, on=on)
    engram.build([repository], offline=True)
    until = int((datetime.fromisoformat(as_of) if as_of else repository.now.astimezone(UTC)).timestamp())
    expected = scores_from_git_log(repository, until)

    stored = {
        (person, module.split(":")[1]): score
        for module, scores in module_scores(engram.query_context(as_of)).items()
        for person, score in scores.items()
    }
    assert stored == pytest.approx(expected, abs=1e-4)
    asked = {
        row["person"]: row["score"] for row in engram.who("src/shop/cart", as_of=as_of).rows if row["score"] > 0.05
    }
    cart = {person: score for (person, module), score in expected.items() if module == "src/shop/cart"}
    assert asked == pytest.approx(cart, abs=1e-4)
    assert ("dee" in asked) == bool(as_of)


def test_history_follows_a_rename_which_earns_nothing(engram, repository):
    repository.commit("old.py")
    repository.move("old.py", "src/new.py", by=BEN)
    engram.build([repository])
    assert column(engram.who("src/new.py")) == ["ada"]
    assert engram.who("old.py").totals["path"] == "src/new.py"
    assert engram.who("old.py", as_of="2024-01-02").totals["path"] == "old.py"


def test_listed_reformatting_earns_nothing(engram, repository):
    repository.commit("app.py")
    reformat = repository.commit("app.py", by=BEN)
    repository.commit({".git-blame-ignore-revs": f"\ufeff# style\r\n{reformat}\r\n"})
    engram.build([repository])
    assert column(engram.who("app.py")) == ["ada"]


def test_a_sweep_earns_little(engram, repository):
    paths = [f"lib/part{number}.py" for number in range(100)]
    repository.commit(paths, by=CY)
    repository.commit(paths[0])
    repository.commit(paths, by=BEN)
    engram.build([repository])
    scores = {row["person"]: row["score"] for row in engram.who(paths[0]).rows}
    assert scores["ben"] < 0.1 < 0.9 < scores["ada"]


def test_co_authors_and_reviewers_earn_half_and_assistants_earn_nothing(engram, repository):
    trailers = f"Co-authored-by: {BEN}\nCo-authored-by: Claude <noreply@anthropic.com>\nAcked-by: {CY}"
    repository.commit("app.py", f"Add the app (#4)\n\n{trailers}")
    repository.commit("app.py", by="dependabot[bot] <1+dependabot[bot]@users.noreply.github.com>", on="2024-01-02")
    engram.build([repository])
    assert {row["person"]: row["score"] for row in engram.who("app.py").rows} == {"ada": 1, "ben": 0.5, "cy": 0.5}


def test_bors_names_the_reviewer(engram, repository):
    repository.commit("app.py", by=BEN)
    repository.git("checkout", "-q", "-b", "topic")
    repository.commit("lib.py")
    repository.git("checkout", "-q", "main")
    message = "Auto merge of #12 - ada:topic, r=ben\n\nAdd a library"
    repository.git("merge", "--no-ff", "-m", message, "topic", by="bors <bors@rust-lang.org>")
    engram.build([repository])
    assert {row["person"]: row["score"] for row in engram.who("lib.py").rows} == {"ada": 1, "ben": 0.5}
