"""Tools that look after the store."""

import importlib
from pathlib import Path
from typing import Literal

from engram.app.catalogue import tool
from engram.app.session import Session
from engram.core.answer import Answer
from engram.core.errors import BadInput
from engram.core.text import count, listing
from engram.store.projects import all_projects

_COLUMNS = ("task", "slice", "method", "n", "hit@1", "hit@2", "hit@3", "hit@5", "mrr", "lead", "caveat")
_ON_EXAMPLES = ("recall", "conflicts", "questions", "why")


class UpkeepTools(Session):
    """Upkeep"""

    @tool(private=True, local=True, graph=False)
    def doctor(self, *, offline: bool = False, download: bool = False) -> Answer:
        """Check the store, the engine, the models and the GitHub token, and say how to fix each.

        The command exits with 1 if a check failed.

        Args:
            offline: Contact no server.
            download: First download the local embedder (23 MB), which improves `why`, `ask` and `recall`.
        """
        from engram.app.doctor import run_checks

        return run_checks(self, offline=offline, download=download)

    @tool(private=True, local=True, graph=False)
    def export(self, file: str, *, replace: bool = False) -> Answer:
        """Write the whole store, with every project and your conversations, to a file.

        Args:
            file: The JSON Lines file to write. A name that ends in .gz is compressed.
            replace: Overwrite the file if it exists.
        """
        from engram.store.transfer import write_export

        path = Path(file).expanduser().absolute()
        if not self.store.exists():
            raise BadInput(f"there is no store at {self.store.path}: check --db")
        if path.is_dir() or not path.parent.is_dir() or path.resolve() == self.store.path.resolve():
            raise BadInput(f"cannot export to {path}: name a file of its own in a folder that exists")
        if path.exists() and not replace:
            raise BadInput(f"{path} exists: choose another name, or add --replace")
        return self._transferred(f"Exported {{}} to {path}.", write_export(self.store, path))

    @tool(command="import", effect="destroy", private=True, local=True, graph=False)
    def import_(self, file: str, *, replace: bool = False) -> Answer:
        """Fill a new store from an export.

        Args:
            file: What `export` wrote.
            replace: Discard everything that the store holds now.
        """
        from engram.store.transfer import read_export

        path = Path(file).expanduser()
        if not path.is_file():
            raise BadInput(f"{path} is not a file: name one that `engram export` wrote")
        if (held := all_projects(self.store)) and not replace:
            raise BadInput(
                f"{self.store.path} already holds {listing([project.name for project in held])}: "
                "import into a new store with --db, or add --replace"
            )
        self.graphs.close()
        return self._transferred(f"Imported {{}} into {self.store.path}.", read_export(path, self.store))

    @tool(command="remove project", effect="destroy", private=True, local=True, graph=False)
    def remove_project(self, name: str, *, yes: bool = False) -> Answer:
        """Delete a project for good, with its conversations, answers, graph and clones.

        Args:
            name: The project.
            yes: Really do it. Without this, it only says what would go.
        """
        from engram.app.removal import remove_project

        return remove_project(self, self.for_project(name).current_project(), confirmed=yes)

    @tool(command="remove repository", effect="destroy", private=True, local=True, graph=False)
    def remove_repository(self, name: str, *, yes: bool = False) -> Answer:
        """Delete one of a project's several repositories, with its threads and decisions.

        Args:
            name: The repository.
            yes: Really do it. Without this, it only says what would go.
        """
        from engram.app.removal import remove_repository

        return remove_repository(self, name, confirmed=yes)

    @tool(command="remove person", effect="destroy", private=True, local=True)
    def remove_person(self, person: str, *, yes: bool = False) -> Answer:
        """Erase someone's names, posts and answers from a project, now and in every later build.

        Their commits stay, under no name and counted for nobody. Your own conversations are left as they are.

        Args:
            person: Their handle or name.
            yes: Really do it. Without this, it only says what would go.
        """
        from engram.app.removal import remove_person

        return remove_person(self, person, confirmed=yes)

    def _transferred(self, sentence: str, rows: int) -> Answer:
        names = [project.name for project in all_projects(self.store)]
        summary = sentence.replace("{}", f"{count(len(names), 'project')} ({count(rows, 'row')})", 1)
        return Answer(
            summary=summary, rows=[{"project": name} for name in names], totals={"projects": len(names), "rows": rows}
        )

    @tool(effect="write", local=True, graph=False, columns=_COLUMNS)
    def eval(
        self,
        name: Literal[
            "all", "reviewers", "approvers", "authors", "heirs", "routing", "brief",
            "recall", "conflicts", "questions", "why",
        ],
        *,
        data: str | None = None,
        output: str | None = None,
        as_of: str | None = None,
    ) -> Answer:  # fmt: skip
        """Measure Engram's answers against baselines.

        Args:
            name: What to measure. The last four run on labelled examples; the others replay the project's own
                past, and `all` is those before `brief`.
            data: The file of labelled examples, for the evaluations that take one.
            output: Also write the result to this JSON file.
            as_of: Replay the past only up to this date. Such a result is not kept.
        """
        from engram.app.evaluation.results import check_output, write

        file = check_output(output, self.store.path) if output is not None else None
        if name in _ON_EXAMPLES:
            if as_of is not None:
                raise BadInput(f"{name} is measured on labelled examples, which have no date: leave out --as-of")
            answer: Answer = importlib.import_module(f"engram.app.evaluation.{name}").evaluate(self, data)
        elif data is not None:
            raise BadInput(f"{name} is measured on the project's own past: leave out --data")
        elif name == "brief":
            from engram.app.evaluation.brief import evaluate

            answer = evaluate(self, as_of)
        else:
            from engram.app.evaluation.backtests import backtest

            answer = backtest(self, name, as_of)
        if file:
            write(answer, file)
        return answer

    @tool(columns=_COLUMNS)
    def evaluations(self, *, every_slice: bool = False) -> Answer:
        """The results of the last `eval` of this project.

        Args:
            every_slice: Also the last year, the frozen cut-offs and the hard cases.
        """
        from engram.app.evaluation.results import stored_results

        return stored_results(self.query_context(), every_slice=every_slice)
