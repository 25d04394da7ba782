import pytest

from engram import Engram
from tests.support.repository import Repository
from tests.support.threads import Threads, review


@pytest.fixture(scope="session")
def _shop(tmp_path_factory):
    """ben approves the API and cy the web pages; gus, who is listed too, stopped two years ago."""
    folder = tmp_path_factory.mktemp("governed")
    repository = Repository(folder / "shop")
    threads = Threads(repository)
    files = {
        "OWNERS": "approvers:\n  - leads\n  - gus\n",
        "OWNERS_ALIASES": "aliases:\n  leads:\n    - ada\n    - gus\n",
        "src/api/OWNERS": "options:\n  no_parent_owners: true\napprovers: [ben, gus]\nlabels: [sig/core]\n",
        "src/web/OWNERS": "options:\n  no_parent_owners: true\napprovers:\n- cy\n",
        "old/OWNERS": "options:\n  no_parent_owners: true\napprovers:\n- gus\n",
        "tools/OWNERS": "filters:\n  '\\.rb$':\n    approvers: [ben]\n",
        "cli/OWNERS": "labels: [sig/core]\n",
        "sigs.yaml": "sigs:\n- dir: sig-core\n  name: Core\n",
        "keps/7-carts/kep.yaml": "title: Carts\nstatus: implementable\n",
    }
    repository.commit(files, on="2022-01-01")
    threads.pull(1, ["src/api/a.py", "old/x.py"], posts=[review("gus")], on="2022-02-01")
    repository.commit("README.md", on="2024-03-01")
    for number in range(2, 6):
        threads.pull(number, "src/api/a.py", posts=[review("ben"), review("dee", "COMMENTED", "Why this way?")])
        threads.pull(number + 10, "src/web/w.py", by="ben", posts=[review("cy")])
    threads.pull(20, "cli/main.py", "Add carts for KEP-7", by="cy", posts=[review("ada")])
    with Engram(folder / "engram.db") as engram:
        engram.build([repository], threads=str(threads), offline=True)
        yield engram, repository


@pytest.fixture
def shop(_shop):
    return _shop[0]


@pytest.fixture
def shop_repository(_shop):
    yield _shop[1]
    _shop[1].git("checkout", "-q", ".")
