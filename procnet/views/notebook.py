"""How networks and answers display themselves in a notebook."""

import math
from html import escape
from typing import Any

from procnet.model.network import Network
from procnet.views.layout import Layout, lay_out
from procnet.views.markup import as_html, inert
from procnet.views.sheet import Sheet, sheet
from procnet.views.terminal import REPR_ROWS
from procnet.views.text import printable, shortened

_MOST_DRAWN, _MOST_TABLES, _MOST_LISTED = 100, 1000, 20
_COLUMN, _ROW, _HALF_WIDTH, _HALF_HEIGHT = 124, 64, 54, 13
_HEAD = (
    '<marker id="procnet-head" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7"'
    ' markerHeight="7" orient="auto"><path d="M0 0L8 4L0 8z" fill="#888"/></marker>'
)


def answer_html(answer: Any) -> str:
    return as_html(sheet(answer, REPR_ROWS))


def network_html(network: Network) -> str:
    """A drawing or, where that would be a tangle, a list of the first variables."""
    title, variables = printable(repr(network)[1:-1]), network.variables
    if len(variables) <= _MOST_DRAWN and network.graph.table_count <= _MOST_TABLES:
        return inert(f"<p><b>{escape(title)}</b></p>{_drawing(network, lay_out(network))}")
    listed = variables[:_MOST_LISTED]
    rows = [[printable(at.name), shortened(printable(", ".join(at.states)), 80)] for at in listed]
    more = len(variables) - len(listed)
    footer = [f"... and {more:,} more. procnet.report(network, 'page.html') shows them all."]
    return as_html(Sheet(title, ["variable", "states"], [*rows], footer if more else []))


def _drawing(network: Network, layout: Layout) -> str:
    centres = [((column + 0.5) * _COLUMN, (row + 0.5) * _ROW) for column, row in layout.spots]
    parts = [_edge(centres[one], centres[other], False) for one, other in layout.ties]
    parts += [_edge(centres[parent], centres[child], True) for parent, child in layout.arcs]
    for variable, (x, y) in zip(network.variables, centres, strict=False):
        name, states = printable(variable.name), printable(", ".join(variable.states))
        parts.append(
            f"<g><title>{escape(name)}: {escape(shortened(states, 200))}</title>"
            f'<rect x="{x - _HALF_WIDTH}" y="{y - _HALF_HEIGHT}" width="{2 * _HALF_WIDTH}"'
            f' height="{2 * _HALF_HEIGHT}" rx="12" fill="#e7effc" stroke="#2a6fdb"/>'
            f'<text x="{x}" y="{y + 4}" fill="#16202e">{escape(shortened(name, 14))}</text></g>'
        )
    for x, y in centres[len(network.variables) :]:
        parts.append(f'<rect x="{x - 5}" y="{y - 5}" width="10" height="10" fill="#888"/>')
    width = max((x for x, _ in centres), default=0) + _COLUMN / 2
    height = max((y for _, y in centres), default=0) + _ROW / 2
    return (
        f'<svg viewBox="0 0 {width} {height}" width="{width}" style="max-width:100%" font-size="12"'
        f' font-family="sans-serif" text-anchor="middle">{_HEAD}{"".join(parts)}</svg>'
    )


def _edge(start: tuple[float, float], end: tuple[float, float], directed: bool) -> str:
    """An edge to a node that is not next door bows, to miss those between."""
    (x1, y1), (x2, y2) = start, end
    y2 -= _HALF_HEIGHT * directed
    far = y2 - y1 > _ROW or y1 - y2 > _ROW or (y1 == y2 and abs(x2 - x1) > _COLUMN)
    bow = (_ROW if y1 == y2 else _COLUMN) * far / max(math.dist(start, end), 1)
    control = (x1 + x2) / 2 + (y2 - y1) * bow, (y1 + y2) / 2 - (x2 - x1) * bow
    head = ' marker-end="url(#procnet-head)"' * directed
    path = f"M{x1} {y1}Q{control[0]:.0f} {control[1]:.0f} {x2} {y2}"
    return f'<path d="{path}" fill="none" stroke="#888"{head}/>'
