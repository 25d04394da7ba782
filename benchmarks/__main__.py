"""Runs the benchmarks named, or all, and prints one Markdown table.

A benchmark is a module here with a `measure` function that yields figures. The table goes to standard output, and
how long each benchmark took to standard error.
"""

import compileall
import importlib
import os
import pkgutil
import platform
import re
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path

import engram
from benchmarks.harness import Figure, MissingData, fresh_home


def hardware() -> str:
    described = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", described.read_text()) if described.exists() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    git = subprocess.check_output(["git", "--version"], text=True).split()[2]
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GB, {platform.system()}, "
        f"Python {platform.python_version()}, git {git}. Load average at the start: {os.getloadavg()[0]:.1f}."
    )


def row(figure: Figure) -> str:
    decimals = 0 if isinstance(figure.measured, int) else (figure.measured < 10) + (figure.measured < 100)
    measured = f"{figure.measured:,.{decimals}f} {figure.unit}"
    target = "" if figure.target is None else f"{'≥' if figure.at_least else '≤'} {figure.target:,g} {figure.unit}"
    return f"| {figure.work} | {measured} | {target}{'' if figure.met else ', **missed**'} | {figure.detail} |"


def print_rows(name: str, measure: Callable[[], Iterator[Figure]]) -> bool:
    """False if it failed, which does not keep the others from running."""
    started = time.perf_counter()
    try:
        # Engram prefers the repository that it stands in.
        with fresh_home() as home, chdir(home):
            for figure in measure():
                print(row(figure), flush=True)
    except MissingData as missing:
        print(f"skipped {name}: {missing}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
        print(f"| {name} | **failed** | | |", flush=True)
        return False
    else:
        print(f"{name} took {time.perf_counter() - started:.0f} s", file=sys.stderr)
    return True


def main(names: list[str]) -> None:
    modules = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.name != "__main__"]
    loaded = {name: importlib.import_module(f"benchmarks.{name}") for name in modules if name in names or not names}
    benchmarks = {name: module.measure for name, module in loaded.items() if hasattr(module, "measure")}
    if unknown := set(names) - set(benchmarks):
        sys.exit(f"no such benchmark: {', '.join(sorted(unknown))}")
    # As pip does on installing; otherwise every command may pay for compiling.
    compileall.compile_dir(Path(engram.__file__).parent, quiet=1)
    if folder := os.environ.get("ENGRAM_DATA"):
        os.environ["ENGRAM_DATA"] = str(Path(folder).absolute())
    print(f"{hardware()}\n\n| work | measured | target | detail |\n|---|---|---|---|", flush=True)
    finished = [print_rows(name, benchmarks[name]) for name in names or benchmarks]
    sys.exit(0 if all(finished) else 1)


main(sys.argv[1:])
