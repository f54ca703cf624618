"""Seeded random models, and brute-force answers that share no code with the model layer."""

from itertools import product

import numpy as np
from hypothesis import strategies as st

from procnet import BayesianNetwork, Clause, Factor, Forbidden, MarkovNetwork, Node, NoisyMax

seeds = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def worlds(network):
    """Every joint state as a dict, in the order of a joint table's entries."""
    domains = [variable.states for variable in network.variables]
    return [dict(zip(network.names, states, strict=True)) for states in product(*domains)]


def pick(rng, items, count):
    return [items[place] for place in rng.permutation(len(items))[:count]]


def weights(graph, keep):
    """The product of a graph's tables, with all but its first `keep` variables summed out."""
    tables = [([each], np.ones(card)) for each, card in enumerate(graph.cards)]
    tables += [
        (graph.scope(table).tolist(), np.exp(graph.log_table(table)))
        for table in range(graph.table_count)
    ]

    def contracted(parts, gone):
        scope = sorted({each for variables, _ in parts for each in variables})
        axes, total = list(range(len(scope))), np.ones(graph.cards[scope])
        for variables, table in parts:
            total = np.einsum(total, axes, table, [scope.index(each) for each in variables], axes)
        kept = [each for each in scope if each != gone]
        return kept, np.einsum(total, axes, [scope.index(each) for each in kept])

    for gone in range(keep, len(graph.cards)):
        parts = [table for table in tables if gone in table[0]]
        tables = [table for table in tables if gone not in table[0]] + [contracted(parts, gone)]
    return contracted(tables, None)[1]


def joint(network, keep=None):
    table = weights(network.graph, len(network.names) if keep is None else keep)
    return table / table.sum()


def holds(table, x, y, given):
    """Whether the axes x are independent of the axes y in a joint table."""

    def marginal(*kept):
        return table.sum(tuple(set(range(table.ndim)) - {*kept, *given}), keepdims=True)

    return np.allclose(marginal(*x, *y) * marginal(), marginal(*x) * marginal(*y), 1e-10, 0)


def random_network(rng, count=5, *, awkward=False):
    """Bayesian or Markov. An awkward one has zeros, one-state variables and noisy nodes."""
    names = [f"v{place}" for place in range(count)]
    cards = {name: int(rng.integers(1 if awkward else 2, 4)) for name in names}

    def table(scope):
        values = rng.uniform(0.1, 1, [cards[name] for name in scope])
        if awkward and scope:
            values[..., 1:] *= rng.random(values[..., 1:].shape) > 0.25
        return values

    def rows(scope):
        values = table(scope)
        return values / values.sum(-1, keepdims=True)

    if rng.random() < 0.5:
        scopes = [pick(rng, names, rng.integers(0, 4)) for _ in range(rng.integers(count + 2))]
        logs = [Factor(scope, np.log(table(scope) + 0.1), True) for scope in scopes[:1]]
        return MarkovNetwork(cards, logs + [Factor(scope, table(scope)) for scope in scopes[1:]])
    nodes = []
    for place, name in enumerate(names):
        parents = pick(rng, names[:place], rng.integers(4 if awkward else 3))
        if awkward and rng.random() < 0.3:
            given = NoisyMax([rows([parent, name]) for parent in parents], rows([name]))
        else:
            given = rows([*parents, name])
        nodes.append(Node(name, cards[name], given, parents))
    return BayesianNetwork(pick(rng, nodes, count))


def with_constraints(rng, network):
    """Adds up to two constraints that leave the world of all first states alone."""
    rules = []
    for _ in range(rng.integers(3)):
        scope = pick(rng, network.names, rng.integers(2, len(network.names) + 1))
        last = [network[name].states[-1] for name in scope]
        if rng.random() < 0.5:
            rules.append(Clause(dict.fromkeys(scope, "0")))
        elif set(last) != {"0"}:
            rules.append(Forbidden(scope, [last]))
    return network.constrained(*rules)
