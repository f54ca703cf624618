"""`procnet info`: size, structure and price."""

from pathlib import Path
from typing import Any

import click

from procnet.cli import common, output
from procnet.cli.limits import within


@click.command("info")
@common.model_argument
@click.argument("targets", metavar="[VAR]...", nargs=-1)
@common.evidence_options
@click.option("--time", type=float, default=1.0, metavar="SECONDS", help="To search for an order.")
@common.memory_limit
@output.json_option
def command(model: Path, targets: tuple[str, ...], **options: Any) -> None:
    """Size, structure, and the price of an exact answer."""
    from procnet.queries.info import info

    display = output.Display.taken_from(options)
    with within(memory=options.pop("memory")):
        request = common.read_request(model, options)
        answer = info(request.network, request.named(targets), **request.keywords)
    display.show(answer)
