"""The Python API: every tool as a method of one class."""

from engram.tools.build_tools import BuildTools
from engram.tools.people_tools import PeopleTools
from engram.tools.project_tools import ProjectTools


class Engram(BuildTools, ProjectTools, PeopleTools):
    """A store and one of its projects. Each tool returns an `Answer`.

    with Engram(project="black") as engram:
        print(engram.who("src/black/linegen.py").summary)
    """
