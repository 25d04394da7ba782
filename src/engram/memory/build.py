"""The build step that joins conversations to the history, and checks memories against the new code."""

from engram.core.text import count
from engram.history.build import Build, Step
from engram.store.database import Changed


def _run(build: Build, _: Changed) -> None:
    if not build.store.value("SELECT 1 FROM exchanges UNION ALL SELECT 1 FROM memories LIMIT 1"):
        return
    from engram.memory.conversations.identity import match_projects
    from engram.memory.dream.checking import check_memories

    build.notes += match_projects(build.store)
    if outdated := check_memories(build.store, build.project.id):
        build.notes.append(
            f"{count(outdated, 'memory', 'memories')} now outdated: see `engram memories --status outdated`."
        )


CONVERSATIONS = Step("conversations", _run, lambda build: {str(each.id): clone.head for each, clone in build.checkouts})
