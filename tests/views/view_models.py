"""Models that are awkward to show."""

import numpy as np

from procnet import BayesianNetwork, Factor, MarkovNetwork, Node, Variable

HOSTILE = (
    "<script>window.broken=1</script>",
    "</script><img src=x onerror=window.broken=1>",
    "[bold red]x[/]",
    "\x1b[2J\x07\nbell\u202e",
    '<!-- "$title" & :smile:',
    "変数",
)


def hostile():
    """A chain whose variables, states and title all have names that want to be obeyed."""
    states = HOSTILE[1], HOSTILE[3]
    nodes = [Node(HOSTILE[0], states, [0.25, 0.75])]
    for name in HOSTILE[1:]:
        nodes.append(Node(name, states, [[0.9, 0.1], [0.2, 0.8]], [nodes[-1].name]))
    return BayesianNetwork(nodes, name=HOSTILE[1])


def chain(length):
    nodes = [Node("v0", ["on", "off"], [0.25, 0.75])]
    for at in range(1, length):
        nodes.append(Node(f"v{at}", ["on", "off"], [[0.9, 0.1], [0.2, 0.8]], [f"v{at - 1}"]))
    return BayesianNetwork(nodes)


def tangle(count=200, edges=1500):
    """A Markov network that nothing solves, so that a run on it lasts as long as it is let."""
    rng = np.random.default_rng(0)
    variables = [Variable(f"v{at}", 2) for at in range(count)]
    scopes = [[f"v{at}" for at in rng.choice(count, 2, replace=False)] for _ in range(edges)]
    return MarkovNetwork(variables, [Factor(at, rng.uniform(0.2, 1, (2, 2))) for at in scopes])
