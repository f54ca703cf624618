"""Driving a run, and printing its answers."""

import json
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from procnet.engine.run import Run


def show(answer: Any, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(answer.to_dict(), allow_nan=False))
    else:
        from procnet.views.terminal import as_text

        click.echo(as_text(answer))


def follow(run: "Run[Any]", as_json: bool, stream: bool) -> None:
    """Print the last answer, or each one. After Ctrl-C, print the answer so far and pass it on."""
    try:
        for answer in run if stream else [run.finish()]:
            show(answer, as_json)
    except KeyboardInterrupt:
        run.interrupt()
        show(run.answer, as_json)
        raise
