"""Seeded models that are mostly logic."""

import itertools

import numpy as np

from procnet import Clause, Factor, MarkovNetwork

GATES = [np.all, np.any, lambda bits: sum(bits) % 2, lambda bits: bits[bits[0] - 1], lambda b: b[0]]


def circuit(seed, count=12):
    """Gates, with some clauses, weights and tables of other kinds. And the same in tables."""
    rng = np.random.default_rng(seed)
    names = [f"x{at}" for at in rng.permutation(count)]
    factors, clauses, plain = [], [], []
    for at in range(int(rng.integers(2, 7)), count):
        inputs = rng.permutation(at)[: rng.choice([1, 2, 2, 2, 3, 7])]
        gate, signs = GATES[rng.integers(len(GATES))], rng.integers(2, size=len(inputs) + 1)
        table = np.zeros([2] * (len(inputs) + 1))
        for row in itertools.product((0, 1), repeat=len(inputs)):
            table[(*row, int(gate(np.array(row) ^ signs[:-1])) ^ signs[-1])] = [1, 1, 3][seed % 3]
        factors.append(Factor([names[each] for each in [*inputs, at]], table))
    for _ in range(rng.integers(6)):
        scope = rng.permutation(names)[: rng.choice([2, 2, 3, 4, 8, 10])].tolist()
        states, table = rng.integers(2, size=len(scope)), np.ones([2] * len(scope))
        table[tuple(1 - states)] = 0
        clauses.append(Clause(dict(zip(scope, states, strict=True))))
        plain.append(Factor(scope, table))
    cards = dict.fromkeys(sorted(names), 2) | {"many": 4}
    for _ in range(rng.integers(6)):
        scope = rng.permutation(list(cards))[: rng.choice([1, 1, 2, 3])].tolist()
        shape, in_logs = [cards[name] for name in scope], rng.random() < 0.2
        table = rng.random(shape) * (rng.random(shape) < rng.choice([0.7, 1, 1]))
        with np.errstate(divide="ignore"):
            factors.append(Factor(scope, np.log(table) if in_logs else table, in_logs))
    return MarkovNetwork(cards, factors).constrained(*clauses), MarkovNetwork(
        cards, factors + plain
    )


def miter(bits, seed=0):
    """Two copies of a wide random circuit on the same inputs, which must agree on their outputs."""
    rng, factors = np.random.default_rng(seed), []
    table = np.array([[[1, 0], [1, 0]], [[1, 0], [0, 1]]])
    nodes = {copy: [f"in{at}" for at in range(bits)] for copy in "ab"}
    for at in range(12 * bits):
        inputs, flips = rng.permutation(bits + at)[:2], np.flatnonzero(rng.integers(2, size=3))
        for copy, names in nodes.items():
            scope = [names[inputs[0]], names[inputs[1]], f"{copy}{at}"]
            factors.append(Factor(scope, np.flip(table, flips)))
            names.append(scope[-1])
    factors += [Factor([f"a{at}", f"b{at}"], np.eye(2)) for at in range(12 * bits)]
    return MarkovNetwork(dict.fromkeys(nodes["a"] + nodes["b"], 2), factors)


def planted(seed, count=150, ratio=4):
    """Random clauses that one hidden world meets, with a weight on each variable."""
    rng, clauses = np.random.default_rng(seed), []
    hidden = rng.integers(2, size=count)
    while len(clauses) < ratio * count:
        scope, states = rng.permutation(count)[:3], rng.integers(2, size=3)
        if (hidden[scope] == states).any():
            clauses.append({f"x{at}": str(state) for at, state in zip(scope, states, strict=True)})
    cards = {f"x{at}": 2 for at in range(count)}
    network = MarkovNetwork(cards, [Factor(name, rng.random(2)) for name in cards])
    return network.constrained(*map(Clause, clauses)), clauses


def meets(assignment, clauses):
    return all(clause.items() & assignment.items() for clause in clauses)


def refuted_circuit():
    """Two copies of a circuit whose last outputs must differ, which no propagation sees."""
    factors = miter(30).factors
    names = dict.fromkeys(name for factor in factors for name in factor.variables)
    odd = np.indices([2] * 4).sum(0) % 2
    gates = [factor for factor in factors if len(factor.variables) == 3]
    return MarkovNetwork(dict.fromkeys(names, 2), [*gates, Factor(OUTPUTS, odd)])


OUTPUTS = ["a358", "a359", "b358", "b359"]
