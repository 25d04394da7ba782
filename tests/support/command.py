"""The `engram` command as a real process, and what answers hold."""

import json
import subprocess
import sys

ENGRAM = [sys.executable, "-m", "engram"]


def run(*words, **options):
    return subprocess.run([*ENGRAM, *map(str, words)], capture_output=True, text=True, **options)


def run_json(*words, **options):
    done = run(*words, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def column(answer, key="person"):
    return [row[key] for row in answer.rows]
