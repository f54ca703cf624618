"""The `procnet` command, and how each failure becomes a message and an exit status."""

import sys
from importlib import import_module

import click

from procnet.errors import ImpossibleEvidence, ProcnetError

COMMANDS = (
    *("query", "prob", "explain", "predict", "decide", "solve", "sample", "independent"),
    *("advise", "info", "convert", "check", "resume", "uai"),
)
BAD_INPUT, IMPOSSIBLE, INTERRUPTED = 2, 3, 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"procnet.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ProcnetError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(IMPOSSIBLE if isinstance(error, ImpossibleEvidence) else BAD_INPUT)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="procnet")
def main() -> None:
    """Ask about a Bayesian, Markov or mixed network, and get numbers with guaranteed bounds."""
