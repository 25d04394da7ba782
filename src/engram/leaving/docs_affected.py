"""The docs that reversing a decision would make wrong."""

from engram.core.answer import Row
from engram.graph.inquiry import Inquiry
from engram.leaving.difference import difference

_WRITTEN_WITH_IT = """
MATCH (decision:Decision {id: $id})-[:DECIDED_IN]->(change:Change) WITH change
MATCH (change)-[touch:TOUCHES]->(file:File) WHERE file.kind = 'doc' AND NOT file.hub AND touch.weight > 0
  AND file.valid_from <= $as_of AND $as_of < file.valid_to
RETURN file.name AS path, change.name AS change ORDER BY path"""


def docs_affected(inquiry: Inquiry, supposed: Inquiry, decision: Row) -> list[Row]:
    return [
        difference("doc", row["path"], f"written with it, in {row['change']}", "current", "stale")
        for row in inquiry.rows(_WRITTEN_WITH_IT, id=decision["id"])
    ]
