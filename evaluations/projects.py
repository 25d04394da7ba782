"""The public projects that the ranker is measured on, built from `ENGRAM_DATA` into a store of their own."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from benchmarks.harness import data
from engram import Engram

RESULTS = Path(__file__).with_name("results")
WITH_THREADS = ("kueue", "secp256k1", "nvim-lspconfig")
MAIN = ("golang-tools", "kueue", "secp256k1", "black", "pytest")
WITH_CODE = (*MAIN, "nvim-lspconfig", "govuk-aws")
EVERY = (*WITH_CODE, "k8s-enhancements", "k8s-community")


def store_from_arguments(description: str | None) -> str:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("db", help="A store to build the projects into, and to reuse next time.")
    return str(parser.parse_args().db)


def built(db: str, names: Iterable[str]) -> Iterator[tuple[str, Engram]]:
    for name in names:
        threads = str(data(f"{name}-threads")) if name in WITH_THREADS else None
        with Engram(db, name) as engram:
            engram.build([str(data(name))], threads=threads, offline=True)
            yield name, engram
