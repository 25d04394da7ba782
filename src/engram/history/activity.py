"""Who took part in each change, from git and from its pull request, with nothing counted twice."""

from engram.history.people import counted_among
from engram.history.slices import NOW, Span, in_span
from engram.store.database import Store

# A person has at most one of these in a change: the first that applies.
_ROLES = ("AUTHORED", "REVIEWED", "COMMENTED")

_FROM_GIT = f"SELECT role, signature_id, change_id FROM participation WHERE {in_span('participation')}"
_PULLS = f"""
SELECT author_id, merger_id, change_id, threads.number = changes.number
FROM thread_changes JOIN threads ON threads.id = thread_id JOIN changes ON changes.id = change_id
WHERE {in_span("changes", "id")}"""
_POSTED = f"""
SELECT role, signature_id, change_id, at FROM thread_changes JOIN thread_roles USING (thread_id)
WHERE role != 'ASSIGNED' AND {in_span("thread_changes")} ORDER BY at"""
_LANDED = f"SELECT id, at FROM changes WHERE {in_span('changes', 'id')}"

# Goes after `changes`, and binds `threads` to the pull request that each change is, if any.
OWN_THREAD = """
LEFT JOIN threads ON threads.repository_id = changes.repository_id AND threads.kind = 'pull'
    AND threads.number = changes.number
    AND changes.id = (SELECT change_id FROM thread_changes WHERE thread_id = threads.id)"""
_OPENED = f"""
SELECT changes.id, min(at, coalesce(opened_at, iif(first.committed_at > 0, first.committed_at, NULL))) AS opened
FROM changes {OWN_THREAD}
LEFT JOIN commits AS first ON changes.kind = 'merge' AND first.repository_id = changes.repository_id
    AND first.sha = substr(changes.commits, 1, length(changes.sha))
WHERE {in_span("changes", "id")} AND opened NOT NULL"""

type Act = tuple[int, int, int]


def opening_times(store: Store, span: Span) -> dict[int, int]:
    """By change id: when its pull request was opened, or else when its merged branch got its first commit."""
    return dict(store.rows(_OPENED, span))


def activity_by_role(store: Store, span: Span) -> dict[str, list[Act]]:
    """(person id, change id, time) for each role. The time is the change's, or that of a first post after it."""
    landed = dict(store.rows(_LANDED, span))
    pulls, from_git, posted = (store.rows(sql, span) for sql in (_PULLS, _FROM_GIT, _POSTED))
    met = {row[1] for row in (*from_git, *posted)} | {signature_id for row in pulls for signature_id in row[:2]}
    person_of = counted_among(store, met)
    now = store.value(NOW, (span.project_id,)) if posted else 0
    acts: dict[str, dict[tuple[int, int], int]] = {role: {} for role in (*_ROLES, "MERGED")}

    def add(role: str, signature_id: int, change_id: int, at: int = 0) -> None:
        if signature_id in person_of:
            acts[role].setdefault((person_of[signature_id], change_id), max(landed[change_id], min(at, now)))

    for author_id, merger_id, change_id, is_the_change in pulls:
        add("AUTHORED", author_id, change_id)
        if is_the_change:
            add("MERGED", merger_id, change_id)
    # A change has one merger, and the host knows better than a commit who that was.
    merged = {change_id for _, change_id in acts["MERGED"]}
    for role, signature_id, change_id in from_git:
        if role != "MERGED" or change_id not in merged:
            add(role, signature_id, change_id)
    for row in posted:
        add(*row)
    counted: set[tuple[int, int]] = set()
    for role in _ROLES:
        acts[role] = {pair: at for pair, at in acts[role].items() if pair not in counted}
        counted.update(acts[role])
    return {role: [(*pair, at) for pair, at in pairs.items()] for role, pairs in acts.items()}
