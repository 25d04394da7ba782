"""The Python API: every tool as a method of one class."""

from engram.evaluation.tools import EvaluationTools
from engram.tools.agent_tools import AgentTools
from engram.tools.ask_tools import AskTools
from engram.tools.brief_tools import BriefTools
from engram.tools.build_tools import BuildTools
from engram.tools.decision_tools import DecisionTools
from engram.tools.dream_tools import DreamTools
from engram.tools.governance_tools import GovernanceTools
from engram.tools.leaving_tools import LeavingTools
from engram.tools.memory_tools import MemoryTools
from engram.tools.people_tools import PeopleTools
from engram.tools.project_tools import ProjectTools
from engram.tools.ranking_tools import RankingTools
from engram.tools.sharing_tools import SharingTools
from engram.tools.upkeep_tools import UpkeepTools


class Engram(
    BuildTools,
    AskTools,
    ProjectTools,
    DecisionTools,
    GovernanceTools,
    RankingTools,
    LeavingTools,
    BriefTools,
    MemoryTools,
    SharingTools,
    DreamTools,
    AgentTools,
    PeopleTools,
    UpkeepTools,
    EvaluationTools,
):
    """A store and one of its projects. Each tool returns an `Answer`.

    with Engram(project="black") as engram:
        print(engram.who("src/black/linegen.py").summary)
    """
