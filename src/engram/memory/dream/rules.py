from engram.memory.dream.findings import Candidate


def memories_in(prompt: str) -> list[Candidate]:
    return []
