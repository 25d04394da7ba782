"""A graph's whole content, in a form that compares equal whatever the order of loading."""

_NODES = "MATCH (n) RETURN labels(n)[0] AS label, properties(n) AS properties"
_EDGES = "MATCH (a)-[e]->(b) RETURN a.id AS source, type(e) AS type, b.id AS target, properties(e) AS properties"


def contents(graph):
    rows = graph.read(_NODES) + graph.read(_EDGES)
    for row in rows:
        properties = row["properties"].items()
        row["properties"] = sorted((key, round(each, 6) if type(each) is float else each) for key, each in properties)
    return sorted(map(repr, rows))
