"""Who tagged each release: the build step that reads the clone's tags, and their layer of the graph."""

import re
from collections.abc import Iterator

from engram.history import topics as history
from engram.history.build import Build, Step, isolated
from engram.history.people.resolving import counted_people
from engram.sources.git.program import git_text
from engram.store.database import Changed, Store
from engram.store.graph.layer import Edges, Layer, Nodes, Table
from engram.store.projects import Project

_TOPIC = "release tags"
_FORMAT = "--format=%(refname:strip=2) %(taggerdate:unix) %(taggername)"
# A lightweight tag has no date or tagger, and does not match.
_RELEASE = re.compile(r"(?m)^\S*\d+\.\d+\S* (\d{1,11}) (.+)$")
_SIGNATURE = "SELECT id FROM signatures WHERE project_id = ? AND name = ? ORDER BY last_seen DESC, id LIMIT 1"
_STORED = """
SELECT name, at, tagger_id FROM release_tags JOIN repositories ON id = repository_id WHERE project_id = ?"""


def _read_tags(build: Build, _: Changed) -> None:
    store, project_id = build.store, build.project.id
    for repository, checkout in build.checkouts:
        tags = None
        with isolated(repository.source, build.failed):
            tags = _RELEASE.findall(git_text(checkout.folder, "for-each-ref", _FORMAT, "refs/tags"))
        if tags is None:
            continue
        taggers = {name: store.value(_SIGNATURE, (project_id, name)) for name in {name for _, name in tags}}
        by_time = {int(at): taggers[name] for at, name in tags if taggers[name]}
        rows = [(repository.id, *each) for each in by_time.items()]
        with store.writing():
            if store.replace_rows("release_tags", "repository_id", repository.id, rows, ["repository_id", "at"]):
                store.mark_changed(project_id, _TOPIC)


def _tag_tables(store: Store, project: Project) -> Iterator[Table]:
    stored = store.rows(_STORED, (project.id,))
    person_of = counted_people(store, project.id) if stored else {}
    tags = [(f"{name} {at}", name, at, person_of[tagger]) for name, at, tagger in stored if tagger in person_of]
    yield Nodes("Release", ("repository", "at"), [tag[:-1] for tag in tags])
    yield Edges("Person", "TAGGED", "Release", (), [(person, key) for key, *_, person in tags])


# It runs in every build, since a tag can come without a commit.
RELEASE_TAGS = Step("release tags", _read_tags)
TAG_LAYER = Layer("release tags", (_TOPIC, history.IDENTITY), _tag_tables)
