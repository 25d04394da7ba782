"""Draws the memories to label: `ENGRAM_DATA=DIR python evaluations/memories/sample.py OUT.json`.

The file holds other people's text, so it stays out of the project. Only ids and labels go into `labels.json`.
"""

import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path

from engram import Engram

SEED = 20261225
SIZE = 50

_MEMORIES = """
    SELECT 'm' || id AS id, type, text,
        (SELECT quote FROM memory_sources WHERE memory_id = memories.id ORDER BY exchange_id) AS quote
    FROM memories WHERE status = 'active' ORDER BY memories.id"""


def draw(engram, transcripts):
    engram.ingest([transcripts])
    started, spent = time.perf_counter(), time.process_time()
    print(engram.dream([transcripts]).summary)
    print(f"{time.perf_counter() - started:.1f} s, {time.process_time() - spent:.1f} s of CPU")
    print(engram.dream([transcripts]).summary)
    found = [dict(each) for each in engram.store.records(_MEMORIES)]
    print(f"{len(found)} active memories. {engram.conflicts().summary}")
    return random.Random(SEED).sample(found, min(SIZE, len(found)))


if __name__ == "__main__":
    os.environ["ENGRAM_LLM"] = ""
    entire = Path(os.environ["ENGRAM_DATA"]) / "transcripts/claude-code/entire"
    with tempfile.TemporaryDirectory() as scratch, Engram(db=Path(scratch) / "engram.db") as opened:
        sample = draw(opened.for_project("entire"), entire)
    Path(sys.argv[1]).write_text(json.dumps(sample, indent=1, ensure_ascii=False))
