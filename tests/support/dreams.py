"""What dreams leave behind."""


def texts(engram, status="active"):
    return sorted(row["text"] for row in engram.memories(status=status, limit=1000).rows)


def phase(answer, name):
    return next(row for row in answer.rows if row["phase"] == name)


def contents(engram):
    """All that the store holds, except the reports of dreams."""
    lines = engram.store.connection.iterdump()
    return [line for line in lines if not line.startswith('INSERT INTO "dreams"') and "'dreams'" not in line]


def extraction(*memories, entities=(), relationships=()):
    """A language model's answer, from (text, quote) pairs."""
    return {
        "memories": [{"text": text, "quote": quote, "type": "decision", "importance": 4} for text, quote in memories],
        "entities": [{"name": name, "kind": "service"} for name in entities],
        "relationships": [dict(zip(("subject", "type", "object"), each, strict=True)) for each in relationships],
    }
