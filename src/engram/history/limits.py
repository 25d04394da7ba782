"""Notes on what the history at hand cannot show."""

from engram.graph.inquiry import Inquiry

_ANY_REVIEW = "MATCH (:Person)-[act:REVIEWED]->(:Change) WHERE act.at <= $as_of RETURN act.at AS at LIMIT 1"


def note_limits(inquiry: Inquiry) -> None:
    for repository in inquiry.repositories:
        if repository["shallow"]:
            inquiry.note(
                f"{repository['name']} is a shallow clone, so older work is missing: "
                "run `git fetch --unshallow` there and build again."
            )
    if inquiry.rows(_ANY_REVIEW):
        inquiry.note("Built from git alone: only reviews named in commit messages are counted.")
    else:
        inquiry.note("No review data: built from git alone.")
