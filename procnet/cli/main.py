"""The `procnet` command, and how each failure becomes a message and an exit status."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from procnet.errors import ImpossibleEvidence, ProcnetError
from procnet.views.text import printable

COMMANDS = (
    *("query", "prob", "explain", "predict", "decide", "solve", "sample", "independent"),
    *("advise", "info", "convert", "check", "resume", "uai"),
)
BAD_INPUT, IMPOSSIBLE, INTERRUPTED, BROKEN_PIPE = 2, 3, 130, 141

_EXPECTED = (ProcnetError, KeyboardInterrupt, OSError, MemoryError, ImportError)
_NO_KERNELS = {"convert", "independent", "--help", "-h"}
_EPILOG = """\b
MODEL is a file, or the name of an example. In a VAR, * is any text:
  procnet query asia lung -e xray=yes
  procnet query circuit 'xor*' --evidence circuit.json --tol 0.001"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"procnet.cli.{cmd_name}").command
        command.short_help = command.get_short_help_str(200)  # Wrap it, and do not cut it short.
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (args[0] in COMMANDS or args[0].startswith("-") or ctx.resilient_parsing):
            ctx.fail(f"No such command {args[0]!r}. The commands are {', '.join(COMMANDS)}.")
        if sys.stderr.isatty() and not (ctx.resilient_parsing or _NO_KERNELS & {*args}):
            from procnet.views.live import announce_compiling

            announce_compiling()
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        for name in ("stdout", "stderr"):
            if getattr(sys, name) is None:  # The shell has closed it.
                setattr(sys, name, ctx.with_resource(open(os.devnull, "w")))  # noqa: SIM115
        try:
            return super().invoke(ctx)
        except (*_EXPECTED, BaseExceptionGroup) as raised:
            error: BaseException = raised
            while isinstance(error, BaseExceptionGroup):  # It has come out of a nursery.
                error = error.exceptions[0]
            if not isinstance(error, _EXPECTED):
                raise
            _leave(error)


def _leave(error: BaseException) -> NoReturn:
    if isinstance(error, KeyboardInterrupt):
        sys.exit(INTERRUPTED)
    if not isinstance(error, BrokenPipeError):
        with suppress(OSError):
            click.echo("\n".join(map(printable, f"Error: {_cause(error)}".split("\n"))), err=True)
    if isinstance(error, OSError):
        _abandon_output()
    if isinstance(error, BrokenPipeError):
        sys.exit(BROKEN_PIPE)
    sys.exit(IMPOSSIBLE if isinstance(error, ImpossibleEvidence) else BAD_INPUT)


def _cause(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "the machine ran out of memory: give a smaller --memory"
    return str(error)


def _abandon_output() -> None:
    """Python flushes both streams on its way out, and would fail on them again, loudly."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@click.group(
    cls=_Commands, epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(package_name="procnet")
def main() -> None:
    """Ask about a Bayesian, Markov or mixed network, and get numbers with guaranteed bounds."""
    # Imports and readers make many objects and next to no garbage. Nor need any be swept at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
