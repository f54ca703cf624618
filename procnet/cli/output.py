"""Driving a run, and printing its answers."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from procnet.cli.common import all_of

if TYPE_CHECKING:
    from procnet.engine.run import Run

json_option = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")

options = all_of(
    json_option,
    click.option("--stream", is_flag=True, help="Print every improvement."),
    click.option("--trace", is_flag=True, help="Show each message as it is sent."),
)


@dataclass
class Display:
    as_json: bool = False
    stream: bool = False
    trace: bool = False

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> "Display":
        """Take the output options out of a command's, and put in those that they imply."""
        return cls(given.pop("as_json"), given.pop("stream", False), given.pop("trace", False))

    def show(self, answer: Any) -> None:
        if self.as_json:
            click.echo(json.dumps(answer.to_dict(), allow_nan=False))
        else:
            from procnet.views.terminal import as_text

            click.echo(as_text(answer, command=True))

    def follow(self, run: "Run[Any]") -> None:
        """Print the last answer, or each one. After Ctrl-C, print the answer so far."""
        try:
            for answer in run if self.stream else [run.finish()]:
                self.show(answer)
        except KeyboardInterrupt:
            run.interrupt()
            self.show(run.answer)
            raise
