"""`procnet independent`: does the graph separate two variables?"""

import json
from pathlib import Path

import click


@click.command("independent")
@click.argument("model", type=click.Path(path_type=Path))
@click.argument("x")
@click.argument("y")
@click.option("--observed", metavar="VAR", multiple=True, help="A known variable. Repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
def command(model: Path, x: str, y: str, observed: tuple[str, ...], as_json: bool) -> None:
    """Is X independent of Y? If not, show a trail that links them."""
    from procnet.formats import load
    from procnet.model.structure import independent

    answer = independent(load(model), x, y, observed)
    click.echo(json.dumps(answer.to_dict()) if as_json else str(answer))
