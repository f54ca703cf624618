"""`procnet query`: posteriors."""

from pathlib import Path
from typing import Any

import click

from procnet.cli import common, output


@click.command("query")
@common.model_argument
@click.argument("targets", metavar="[VAR]...", nargs=-1)
@click.option("--joint", is_flag=True, help="One table over all the VARs.")
@common.evidence_options
@common.budget_options
@common.method_options
@common.save_option
@common.cluster_option
@output.options
def command(
    model: Path,
    targets: tuple[str, ...],
    joint: bool,
    **options: Any,
) -> None:
    """The posterior of each VAR, or of all unobserved variables."""
    from procnet.queries.query import start

    display = output.Display.taken_from(options)
    request = common.read_request(model, options)
    run = start(request.network, request.named(targets), joint=joint, **request.keywords)
    run.backdate(request.seconds)
    display.follow(run)
