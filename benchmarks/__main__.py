"""Runs the benchmarks named, or all, and prints one Markdown table.

A benchmark is a module here with a `measure` function that yields figures.
"""

import compileall
import importlib
import pkgutil
import sys
from pathlib import Path

import engram
from benchmarks.harness import Figure, MissingData, fresh_home


def row(figure: Figure) -> str:
    measured = f"{figure.measured:,.{2 if figure.measured < 10 else 0}f} {figure.unit}"
    target = "" if figure.target is None else f"{'≥' if figure.at_least else '≤'} {figure.target:,g} {figure.unit}"
    return f"| {figure.work} | {measured} | {target}{'' if figure.met else ', **missed**'} | {figure.detail} |"


def main(names: list[str]) -> None:
    modules = [each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.name != "__main__"]
    loaded = {name: importlib.import_module(f"benchmarks.{name}") for name in modules if name in names or not names}
    benchmarks = {name: module.measure for name, module in loaded.items() if hasattr(module, "measure")}
    if unknown := set(names) - set(benchmarks):
        sys.exit(f"no such benchmark: {', '.join(sorted(unknown))}")
    # As pip does on installing; otherwise every command may pay for compiling.
    compileall.compile_dir(Path(engram.__file__).parent, quiet=1)
    print("| work | measured | target | detail |\n|---|---|---|---|")
    for name, measure in benchmarks.items():
        try:
            with fresh_home():
                for figure in measure():
                    print(row(figure), flush=True)
        except MissingData as missing:
            print(f"skipped {name}: {missing}", file=sys.stderr)


main(sys.argv[1:])
