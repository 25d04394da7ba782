"""The fourth phase: topics, the entities that bridge them, and patterns."""

from engram.memory.dream.phase import Phase
from engram.memory.knowledge.links import LIVE
from engram.memory.memories import digest
from engram.store.database import Store

_SMALLEST_TOPIC = 3
_BRIDGES_A_TOPIC = 2
# Betweenness is estimated from this many entities where there are more.
_MOST_PIVOTS = 200
_SEED = 1
_CONVERSATIONS_FOR_A_PATTERN = 3

# A stated relationship counts for more than two files that were once edited together.
_EDGES = f"""
    SELECT min(subject, object), max(subject, object), sum(iif(type IN ('changed_with', 'named_with'), 1, 3))
    FROM entities CROSS JOIN relations ON subject = id WHERE project_id = ? AND {LIVE} GROUP BY 1, 2 ORDER BY 1, 2"""
# A fork or a resumed session repeats a prompt at the same moment, which is no recurrence.
_PROMOTE = """
    UPDATE memories SET type = 'pattern' WHERE project_id = ? AND status = 'active' AND type != 'pattern'
    AND origin != 'person' AND (
        SELECT min(count(DISTINCT conversation_id), count(DISTINCT at))
        FROM memory_sources JOIN exchanges ON exchanges.id = exchange_id WHERE memory_id = memories.id
    ) >= ? RETURNING id"""


def reflect(phase: Phase) -> None:
    store = phase.store
    phase.counts.update(topics=0, bridges=0, patterns=0)
    for project_id in phase.projects:
        edges = store.rows(_EDGES, (project_id,))
        key, stamp = f"topics:{project_id}", str(digest(edges)) if edges else ""
        if store.meta(key) != stamp:
            placed = _cluster(edges)
            with store.writing():
                _store(store, project_id, placed)
                store.execute("REPLACE INTO meta VALUES (?, ?)", (key, stamp))
            phase.counts["topics"] += len({topic for topic, _ in placed.values()})
            phase.counts["bridges"] += sum(bridge > 0 for _, bridge in placed.values())
        phase.counts["patterns"] += len(store.rows(_PROMOTE, (project_id, _CONVERSATIONS_FOR_A_PATTERN)))


def _cluster(edges: list[tuple[int, int, int]]) -> dict[int, tuple[int, float]]:
    """The topic of each entity that has one, largest topic first, and its betweenness if it is a bridge."""
    import networkx

    graph: networkx.Graph[int] = networkx.Graph()
    graph.add_weighted_edges_from(edges)
    clusters = [
        each for each in networkx.community.louvain_communities(graph, seed=_SEED) if len(each) >= _SMALLEST_TOPIC
    ]
    clusters.sort(key=lambda members: (-len(members), min(members)))
    topics = {entity: topic for topic, members in enumerate(clusters, 1) for entity in members}
    pivots = _MOST_PIVOTS if len(graph) > _MOST_PIVOTS else None
    betweenness = networkx.betweenness_centrality(graph, pivots, seed=_SEED)
    bridges = set()
    for topic, members in enumerate(clusters, 1):
        crossing = [each for each in members if any(topics.get(other, topic) != topic for other in graph[each])]
        bridges.update(sorted(crossing, key=lambda each: (-betweenness[each], each))[:_BRIDGES_A_TOPIC])
    return {entity: (topic, betweenness[entity] if entity in bridges else 0) for entity, topic in topics.items()}


def _store(store: Store, project_id: int, placed: dict[int, tuple[int, float]]) -> None:
    store.execute("UPDATE entities SET topic = NULL, bridge = 0 WHERE project_id = ?", (project_id,))
    rows = [(topic, bridge, entity) for entity, (topic, bridge) in placed.items()]
    store.execute_many("UPDATE entities SET topic = ?, bridge = ? WHERE id = ?", rows)
