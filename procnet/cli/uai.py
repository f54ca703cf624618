"""`procnet uai`: the UAI competition's calling convention and result files."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from procnet.cli import common
from procnet.errors import InputError

if TYPE_CHECKING:
    from procnet.engine.run import Run

_FILE = click.Path(path_type=Path)
_TASKS = click.Choice(["PR", "MAR", "MPE", "MMAP"], case_sensitive=False)
_PATIENCE = 1.5
"""A newer solution is written once the run is so many times older, which keeps the file short."""


@click.command("uai")
@common.model_argument
@click.argument("evidence", metavar="EVID", type=_FILE)
@click.argument("query", type=_FILE)
@click.argument("task", metavar="TASK", type=_TASKS)
@click.option("-o", "--output", type=_FILE, help="[default: the model's file name and .TASK, here]")
@common.budget_options
def command(model: Path, query: Path, task: str, output: Path | None, **options: Any) -> None:
    """Write a result file for PR, MAR, MPE or MMAP. Only MMAP reads QUERY."""
    from procnet.formats.evidence import load_query
    from procnet.queries.competition import result_line, start_task

    request = common.read_request(model, options)
    network, task = request.network, task.upper()
    names = load_query(query, network) if task == "MMAP" else []
    if task == "MMAP" and not names:
        raise InputError(f"{query}: MMAP needs at least one query variable")
    run = start_task(task, network, names, **request.keywords)
    results = _Results(output or Path(f"{model.name.removesuffix('.gz')}.{task}"), task)
    try:
        _follow(run, lambda answer: results.add(result_line(task, network, names, answer)))
    finally:
        if results.last is not None:
            click.echo(f"{task}\n{results.last}")
    if results.last is None:
        click.echo(f"No assignment was found, so {results.path} was not written.", err=True)


def _follow(run: "Run[Any]", write: Callable[[Any], bool]) -> None:
    """Write now and then, so that a run which is killed still leaves its answer so far."""
    due = 0.0
    try:
        for answer in run:
            if (answer.seconds >= due or answer.stop != "running") and write(answer):
                due = _PATIENCE * answer.seconds + 0.1
    except KeyboardInterrupt:
        run.interrupt()
        write(run.answer)
        raise


class _Results:
    """Each newer solution follows a `-BEGIN-` line, and the last one counts."""

    def __init__(self, path: Path, task: str) -> None:
        self.path, self._task = path, task
        self.last: str | None = None

    def add(self, line: str | None) -> bool:
        """Whether the line was news. An older file stays until there is one."""
        if line is None or line == self.last:
            return False
        mode, opening = ("w", self._task) if self.last is None else ("a", "-BEGIN-")
        self.last = line
        try:
            with self.path.open(mode, encoding="ascii") as file:
                file.write(f"{opening}\n{line}\n")
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}") from None
        return True
