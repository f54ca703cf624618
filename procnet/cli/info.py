"""`procnet info`: size, structure and price."""

from pathlib import Path
from typing import Any

import click

from procnet.cli import common, output


@click.command("info")
@common.model_argument
@click.argument("targets", metavar="[VAR]...", nargs=-1)
@common.evidence_options
@click.option("--time", type=float, default=1.0, metavar="SECONDS", help="To search for an order.")
@common.json_option
def command(model: Path, targets: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Size, structure, and the price of an exact answer."""
    from procnet.queries.info import info

    request = common.read_request(model, options)
    output.show(info(request.network, targets, **request.keywords), as_json)
