"""Random mixed networks: a belief part (N, K, R, P) and a constraint part (C, S, t).

Usage: python models/random_mixed.py N K R P C S t OUT [--seed SEED]
"""

import argparse
from itertools import product
from math import prod

import numpy as np

import procnet
from procnet import Allowed, BayesianNetwork, InputError, Network, Node

MOST_ENTRIES = 2**24


def random_mixed(
    variables: int,
    states: int,
    roots: int,
    parents: int,
    constraints: int,
    scope: int,
    allowed: float,
    seed: int = 0,
) -> BayesianNetwork:
    """Each variable after the roots has `parents` earlier ones, or all if there are fewer."""
    if not (1 <= roots <= variables and states >= 1 and parents >= 0):
        raise InputError("a random network needs 1 <= R <= N, K >= 1 and P >= 0")
    if variables * states ** (min(parents, variables - 1) + 1) > MOST_ENTRIES:
        raise InputError(f"the tables would have more than {MOST_ENTRIES:,} entries")
    rng = np.random.default_rng(seed)
    nodes = []
    for child in range(variables):
        count = 0 if child < roots else min(parents, child)
        names = [f"x{parent}" for parent in sorted(rng.choice(child, count, replace=False))]
        table = rng.dirichlet(np.ones(states), [states] * count)
        nodes.append(Node(f"x{child}", states, table, names))
    network = BayesianNetwork(nodes, "random")
    return network.constrained(*random_constraints(network, constraints, scope, allowed, rng))


def random_constraints(
    network: Network, count: int, scope: int, allowed: float, rng: np.random.Generator
) -> list[Allowed]:
    """Each is on `scope` random variables, and allows that share of their tuples, at least one."""
    if not (count >= 0 and 1 <= scope <= len(network.names) and 0 < allowed <= 1):
        raise InputError("random constraints need C >= 0, 1 <= S <= N and 0 < t <= 1")
    rules = []
    for _ in range(count):
        places = sorted(rng.choice(len(network.names), scope, replace=False))
        domains = [network.variables[place].states for place in places]
        size = prod(map(len, domains))
        if count * size > MOST_ENTRIES:
            raise InputError(f"the constraints would have more than {MOST_ENTRIES:,} tuples")
        kept = rng.permutation(size) < max(1, round(allowed * size))
        rows = (row for row, keep in zip(product(*domains), kept, strict=True) if keep)
        rules.append(Allowed([network.names[place] for place in places], rows))
    return rules


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a random mixed network.")
    counts = {
        "N": "variables",
        "K": "states of each",
        "R": "roots",
        "P": "parents of the others",
        "C": "constraints",
        "S": "variables in each",
    }
    for letter, meaning in counts.items():
        parser.add_argument(letter, type=int, help=meaning)
    parser.add_argument("t", type=float, help="the share of tuples that a constraint allows")
    parser.add_argument("out", help="the file to write")
    parser.add_argument("--seed", type=int, default=0)
    options = vars(parser.parse_args())
    out = options.pop("out")
    try:
        procnet.save(random_mixed(*options.values()), out)
    except procnet.ProcnetError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
