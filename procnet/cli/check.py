"""`procnet check`: the model checker."""

import json
import sys
from pathlib import Path
from typing import Any

import click

from procnet.cli import common, output

FAILED = 1


@click.command("check")
@common.model_argument
@common.evidence_options
@click.option("--wiring", metavar="NAME", help="Only classic, or only guided.")
@click.option(
    "--max-states", type=int, metavar="N", help="Give up past so many.  [default: 100000]"
)
@click.option("--emit", type=click.Choice(["promela"]), help="Print a model for SPIN instead.")
@output.json_option
def command(
    model: Path,
    wiring: str | None,
    max_states: int | None,
    emit: str | None,
    as_json: bool,
    **findings: Any,
) -> None:
    """Model-check the protocol on this network, through every interleaving."""
    from procnet.check.checking import MOST_STATES, check, promela

    if emit and (as_json or max_states is not None or wiring not in (None, "classic")):
        raise click.UsageError("--emit prints the classic wiring, and takes only evidence options")
    request = common.read_request(model, findings)
    keywords = {name: value for name, value in request.keywords.items() if name != "time"}
    if emit:
        click.echo(promela(request.network, **keywords), nl=False)
        return
    limit = MOST_STATES if max_states is None else max_states
    report = check(request.network, wiring=wiring, max_states=limit, **keywords)
    click.echo(json.dumps(report.to_dict()) if as_json else str(report))
    if not report.ok:
        if as_json:
            click.echo(report.explanation, err=True)
        sys.exit(FAILED)
