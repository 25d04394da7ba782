"""How much of a repository's history its stored threads cover, for the notes in `limits`."""

from typing import Any

from engram.store.database import Store

_COVERAGE = """
WITH pulls AS (
    SELECT at, id IN (SELECT change_id FROM thread_changes) AS joined FROM changes
    WHERE repository_id = :id AND number NOT NULL
), last AS (SELECT coalesce(max(at), 0) AS at FROM pulls WHERE joined)
SELECT (SELECT count(*) FROM pulls WHERE joined) AS joined,
       (SELECT at FROM last) AS until,
       (SELECT count(*) FROM pulls, last WHERE NOT joined AND pulls.at <= last.at) AS missing,
       (SELECT count(*) FROM pulls, last WHERE pulls.at > last.at) AS later,
       EXISTS (SELECT 1 FROM thread_changes CROSS JOIN posts USING (thread_id)
               WHERE repository_id = :id AND kind = 'review') AS verdicts,
       EXISTS (SELECT 1 FROM fetches WHERE repository_id = :id AND NOT synced_at) AS unfinished,
       (SELECT coalesce(sum(json_array_length(gaps)), 0) FROM fetches WHERE repository_id = :id) AS gaps"""


def thread_coverage(store: Store, repository_id: int) -> dict[str, Any]:
    """Of the pull requests that git shows: how many are `joined` to a thread, the time of the last such (`until`),
    and how many are `missing` before it or came `later`. Also whether the threads have any review `verdicts`,
    whether their first fetch is `unfinished`, and the number of its `gaps`.
    """
    return store.records(_COVERAGE, {"id": repository_id})[0]
