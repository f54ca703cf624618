"""A network's graphs, as NetworkX objects whose nodes are the variables' names."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from procnet.errors import InputError
from procnet.model.bayesian import DirectedNetwork
from procnet.model.structure.cliques import Clique, clique_tree, eliminated
from procnet.model.structure.links import Links, Model

if TYPE_CHECKING:
    import networkx as nx

MOST_EDGES = 10**7
"""The most pairs of neighbours that moralising or triangulating may go through."""


def directed_graph(model: Model) -> "nx.DiGraph[str]":
    """The arcs of a Bayesian network. Its constraints are left out."""
    links = _arcs(model)
    return digraph(links.names, ((p, c) for c in links.variables for p in links.parents[c]))


def moral_graph(model: Model) -> "nx.Graph[str]":
    """Joins each two variables that share a table or a part of a constraint."""
    links = Links.of(model)
    pairs = ((a, b) for scope in _families(links) for a in scope for b in scope if a < b)
    return graph(links.names, pairs)


def triangulated_graph(model: Model) -> "nx.Graph[str]":
    """The moral graph, with chords added by the least-fill rule until it is chordal."""
    links = Links.of(model)
    return graph(links.names, ((v, other) for v, others in _cliques(links) for other in others))


def junction_tree(model: Model) -> "nx.Graph[tuple[str, ...]]":
    """The maximal cliques of the triangulated graph, with a tree for each component."""
    import networkx as nx

    links = Links.of(model)
    homes, edges = clique_tree(_cliques(links))
    tree: nx.Graph[tuple[str, ...]] = nx.Graph()
    tree.add_nodes_from(links.named(clique.scope) for clique in homes.values())
    for a, b in edges:
        shared = links.named(set(a.scope) & set(b.scope))
        tree.add_edge(links.named(a.scope), links.named(b.scope), separator=shared)
    return tree


def factor_graph(model: Model) -> "nx.Graph[str | int]":
    """The variables, joined to a numbered node for each table and each part of a constraint."""
    import networkx as nx

    links = Links.of(model)
    directed = isinstance(model, DirectedNetwork) or links.is_directed
    scopes = list(links.families())[0 if directed else len(links.names) :]
    found: nx.Graph[str | int] = nx.Graph()
    found.add_nodes_from(links.names, bipartite=0)
    found.add_nodes_from(range(len(scopes)), bipartite=1)
    found.add_edges_from((name, n) for n, scope in enumerate(scopes) for name in links.named(scope))
    return found


def equivalence_class(model: Model) -> "nx.DiGraph[str]":
    """The partially directed graph of all the acyclic graphs with the same independencies.

    An arc that some of them reverse is there in both directions.
    """
    links = _arcs(model)
    rank = {variable: place for place, variable in enumerate(links.order())}
    compelled: dict[int, set[int]] = {}
    arcs = []
    for child in rank:  # Chickering's rule: the latest parent settles all the arcs into a child.
        parents = set(links.parents[child])
        compelled[child] = set()
        if parents:
            latest = max(parents, key=rank.__getitem__)
            free = compelled[latest] <= parents <= {latest, *links.parents[latest]}
            compelled[child] = compelled[latest] if free else parents
        arcs += [(parent, child) for parent in sorted(parents)]
        arcs += [(child, parent) for parent in sorted(parents - compelled[child])]
    return digraph(links.names, arcs)


def graph(names: Sequence[str], pairs: Iterable[tuple[int, int]]) -> "nx.Graph[str]":
    import networkx as nx

    found: nx.Graph[str] = nx.Graph()
    _fill(found, names, pairs)
    return found


def digraph(names: Sequence[str], pairs: Iterable[tuple[int, int]]) -> "nx.DiGraph[str]":
    import networkx as nx

    found: nx.DiGraph[str] = nx.DiGraph()
    _fill(found, names, pairs)
    return found


def _fill(empty: "nx.Graph[str]", names: Sequence[str], pairs: Iterable[tuple[int, int]]) -> None:
    empty.add_nodes_from(names)
    empty.add_edges_from((names[first], names[second]) for first, second in pairs)


def _arcs(model: Model) -> Links:
    if isinstance(model, DirectedNetwork):
        return Links(model.names, model.parents)
    if not (links := Links.of(model)).is_directed:
        raise InputError("this needs a Bayesian network or a directed graph")
    return links


def _families(links: Links) -> list[Sequence[int]]:
    families = list(links.families())
    _afford_edges(sum(len(scope) * (len(scope) - 1) // 2 for scope in families))
    return families


def _cliques(links: Links) -> list[Clique]:
    cliques, edges = [], 0
    for clique in eliminated(len(links.names), _families(links)):
        _afford_edges(edges := edges + len(clique.neighbours))
        cliques.append(clique)
    return cliques


def _afford_edges(count: int) -> None:
    if count > MOST_EDGES:
        raise InputError(f"the graph would have more than {MOST_EDGES:,} edges")
