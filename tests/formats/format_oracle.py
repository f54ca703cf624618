"""Brute force over a small model, and models of every shape to write and read."""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from procnet.model.bayesian import BayesianNetwork, Node
from procnet.model.decisions import Decision, InfluenceDiagram, Utility
from procnet.model.markov import Factor, MarkovNetwork
from procnet.model.noisy import NoisyMax

SAMPLES = Path(__file__).parent / "samples"

WHOLE = np.array([[0.9, 0.7], [0.8, 0.4], [0.6, 0.1]])
KILN = np.einsum("c,h,chp->chp", [0.5, 0.3, 0.2], [0.6, 0.4], np.stack([WHOLE, 1 - WHOLE], -1))
"""The joint distribution of Clay, Heat and Pot that every kiln sample holds."""

AWKWARD = ["table", "node", "default", "<5", ">=7.5", "a b", "a_b", "1", "1.0", "*", ";", "None"]
AWKWARD += [
    "(0, 1]",
    "50%",
    "a//b",
    "/*",
    '"',
    "\\",
    "\\n",
    "é",
    "=1+1",
    "{x}",
    "&lt;",
    "x1",
    "A",
    "a",
]


def sample(name):
    return (SAMPLES / name).read_text()


def joint(network):
    """The weight of every world, with hidden variables summed out."""
    graph = network.graph
    operands = [np.ones(graph.cards), range(len(graph.cards))]
    for table in range(graph.table_count):
        operands += [np.exp(graph.log_table(table)), graph.scope(table).tolist()]
    return np.einsum(*operands, range(len(network.variables)))


def best_utility(diagram):
    """The best expected utility, by trying every policy over what each decision lists as known."""
    weights, axes = joint(diagram), range(len(diagram.names))
    total = sum(
        np.einsum(
            np.ones(weights.shape), axes, each.table, [*map(diagram.index, each.parents)], axes
        )
        for each in diagram.utilities
    )
    states, choices = np.indices(weights.shape), []
    for decision in diagram.decisions:
        known = [diagram.index(name) for name in decision.known]
        shape = [weights.shape[place] for place in known]
        rules = product(range(len(decision.states)), repeat=int(np.prod(shape)))
        taken = states[diagram.index(decision.name)]
        choices.append([np.reshape(rule, shape)[tuple(states[known])] == taken for rule in rules])
    return max((weights * total * np.prod(policy, 0)).sum() for policy in product(*choices))


def described(network):
    """Everything that a network holds, as plain data."""
    parts = [type(network), network.name, network.variables, network.constraints]
    for node in getattr(network, "nodes", ()):
        table = node.table.expanded() if isinstance(node.table, NoisyMax) else node.table
        parts.append((node.name, node.parents, table.tolist()))
    parts += [(each.name, each.known) for each in getattr(network, "decisions", ())]
    for each in getattr(network, "utilities", ()):
        parts.append((each.name, each.parents, each.table.tolist()))
    for each in getattr(network, "factors", ()):
        parts.append((each.variables, each.in_logs, each.table.tolist()))
    return parts


_letters = st.characters(exclude_categories=["Cs", "Cc", "Cn"], max_codepoint=sys.maxunicode)
_inner = st.text(_letters | st.sampled_from("\n\r\t"), max_size=4).map(lambda text: f"a{text}z")
awkward_names = st.sampled_from(AWKWARD) | _inner
plain_names = st.sampled_from([letter + digit for letter in "abcd" for digit in "123"])


@st.composite
def networks(draw, kind="bayes", names=awkward_names, least_states=1):
    """A Bayesian network, a diagram or a Markov network, with its nodes in no particular order."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    labels = draw(st.lists(names, min_size=6, max_size=6, unique=True))
    count = int(rng.integers(2, 6))
    sizes = {label: int(rng.integers(least_states, 5)) for label in labels[:count]}
    states = {
        label: draw(st.lists(names, min_size=size, max_size=size, unique=True))
        for label, size in sizes.items()
    }

    def some(among):
        return [among[at] for at in rng.permutation(len(among))[: rng.integers(4)]]

    def table(scope):
        return rng.random([sizes[label] for label in scope]) ** 20

    if kind == "markov":
        scopes = [some(labels[:count]) or labels[:1] for _ in range(4)]
        return MarkovNetwork(states, [Factor(each, table(each)) for each in scopes], draw(names))
    nodes, decisions = [], []
    for place in rng.permutation(count):
        label, parents = labels[place], some(labels[:place])
        rows = table([*parents, label])
        if kind == "diagram" and rng.random() < 0.4:
            decisions.append(Decision(label, states[label], parents))
        else:
            nodes.append(Node(label, states[label], rows / rows.sum(-1, keepdims=True), parents))
    if kind == "bayes":
        return BayesianNetwork(nodes, draw(names))
    scope = some(labels[:count])
    utility = Utility(labels[-1], scope, table(scope) - 0.5)
    return InfluenceDiagram(nodes, decisions, [utility], draw(names))
