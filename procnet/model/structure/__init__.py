"""Questions about a network's graph. NetworkX loads only when a graph is asked for."""

from procnet.model.structure.graphs import (
    directed_graph,
    equivalence_class,
    factor_graph,
    junction_tree,
    moral_graph,
    triangulated_graph,
)
from procnet.model.structure.maps import is_imap, is_perfect_map, minimal_imap
from procnet.model.structure.separation import independencies, independent, markov_blanket

__all__ = [
    "directed_graph",
    "equivalence_class",
    "factor_graph",
    "independencies",
    "independent",
    "is_imap",
    "is_perfect_map",
    "junction_tree",
    "markov_blanket",
    "minimal_imap",
    "moral_graph",
    "triangulated_graph",
]
