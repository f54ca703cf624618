"""Write a diagnosis problem: which gates of an array multiplier are stuck?

    python models/circuit.py [--bits 4] [--tests 12] [--faults 2] [--seed 1] [--out models/circuit]

Each gate is sound, or stuck at 0 or at 1. The same chip multiplies several pairs of numbers, and
we see the inputs and the product's bits. Every test is a copy of the circuit, and the copies share
the gates' health, which ties them into a graph far too wide for tables. But nearly all gates are
sound, so a few minterms hold almost all the mass.

It writes OUT.bif.gz, and the readings as OUT.json.
"""

import argparse
import itertools
import json
import operator
from pathlib import Path

import numpy as np

import procnet

HEALTH = ("sound", "stuck0", "stuck1")
FAULT_CHANCE = 1e-5
LOGIC = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}


def multiplier(bits):
    """The gates, each as (name, kind, two input wires), and the wires of the product."""
    gates = []

    def gate(kind, one, other):
        gates.append((f"{kind}{len(gates)}", kind, one, other))
        return gates[-1][0]

    def add(*wires):
        """A half or full adder: the sum and the carry."""
        total, carry = gate("xor", *wires[:2]), gate("and", *wires[:2])
        if len(wires) == 2:
            return total, carry
        return gate("xor", total, wires[2]), gate("or", carry, gate("and", total, wires[2]))

    columns = [[] for _ in range(2 * bits + 1)]
    for i, j in itertools.product(range(bits), repeat=2):
        columns[i + j].append(gate("and", f"a{i}", f"b{j}"))
    for column, following in itertools.pairwise(columns):
        while len(column) > 1:
            total, carry = add(*column[:3])
            column[:] = [*column[3:], total]
            following.append(carry)
    return gates, [column[0] for column in columns if column]


def gate_table(kind):
    """P(output | health, two inputs)."""
    table = np.zeros((3, 2, 2, 2))
    for one, other in itertools.product(range(2), repeat=2):
        table[0, one, other, LOGIC[kind](one, other)] = 1
    table[1, ..., 0] = table[2, ..., 1] = 1
    return table


def diagnosis(bits, tests, faults, seed):
    """The network, the readings, and the faults that really caused them."""
    rng = np.random.default_rng(seed)
    gates, product = multiplier(bits)
    prior = [1 - 2 * FAULT_CHANCE, FAULT_CHANCE, FAULT_CHANCE]
    nodes = [procnet.Node(name, HEALTH, prior) for name, *_ in gates]
    stuck = {gates[at][0]: int(rng.integers(2)) for at in rng.choice(len(gates), faults, False)}
    readings = {}
    for test in range(tests):
        inputs = [f"{side}{bit}" for side in "ab" for bit in range(bits)]
        values = {wire: int(rng.integers(2)) for wire in inputs}
        nodes += [procnet.Node(f"t{test}_{wire}", 2, [0.5, 0.5]) for wire in inputs]
        for name, kind, one, other in gates:
            values[name] = stuck.get(name, LOGIC[kind](values[one], values[other]))
            parents = [name, f"t{test}_{one}", f"t{test}_{other}"]
            nodes.append(procnet.Node(f"t{test}_{name}", 2, gate_table(kind), parents))
        readings |= {f"t{test}_{wire}": str(values[wire]) for wire in inputs + product}
    return procnet.BayesianNetwork(nodes, "circuit"), readings, stuck


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"bits": 4, "tests": 12, "faults": 2, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--out", default=Path(__file__).with_suffix(""))
    given = parser.parse_args()
    network, readings, stuck = diagnosis(given.bits, given.tests, given.faults, given.seed)
    procnet.save(network, f"{given.out}.bif.gz")
    Path(f"{given.out}.json").write_text(json.dumps(readings) + "\n")
    print("Really stuck:", ", ".join(f"{name} at {value}" for name, value in stuck.items()))


if __name__ == "__main__":
    main()
