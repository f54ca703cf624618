"""Time the readers: beside pyAgrum on the same files, and on large generated UAI files.

python scripts/bench_formats.py [NETWORK ...]
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyagrum
from harness import DATA

from procnet.formats import load, save
from procnet.model.bayesian import BayesianNetwork, Node


def seconds(action: Callable[..., object], *arguments: object) -> float:
    """The CPU time of one call, without that of freeing its result."""
    start = time.process_time()
    _kept = action(*arguments)
    return time.process_time() - start


def load_whole(path: Path) -> object:
    """A model with its variables, which pyAgrum always makes and procnet may put off."""
    network = load(path)
    return network, network.variables, network.places, network.graph


def beside_pyagrum(folder: Path, names: list[str]) -> None:
    """Both read the same file, by turns, for half a second. Each is given its best time.

    pyAgrum takes the parents of a UAI or XDSL table in another order, which is the same work.
    """
    print(f"{'file':<20}{'kB':>8}{'procnet ms':>12}{'pyAgrum ms':>12}{'ratio':>8}")
    for name in names:
        network = load(DATA / "bnlearn" / f"{name}.bif.gz")
        for kind in ("bif", "net", "bifxml", "xdsl", "uai"):
            save(network, path := folder / f"{name}.{kind}")
            turns, end = [], time.process_time() + 0.5
            while len(turns) < 3 or time.process_time() < end:
                turns.append((seconds(load_whole, path), seconds(pyagrum.loadBN, str(path))))
            (ours, theirs), size = np.min(turns, axis=0) * 1e3, path.stat().st_size / 1e3
            print(f"{path.name:<20}{size:>8.0f}{ours:>12.2f}{theirs:>12.2f}{theirs / ours:>8.2f}")


def chain(kind: str, states: int, digits: int, megabytes: float) -> str:
    """A UAI file of about this size, in which each variable depends on the one before."""
    rows = np.random.default_rng(0).dirichlet(np.ones(states), states)
    table = f"{states**2}\n{' '.join(f'{x:.{digits}f}' for x in rows.ravel())}\n"
    count = int(megabytes * 1e6 / (len(table) + 18))
    scopes = "".join(f"2 {place - 1} {place}\n" for place in range(1, count))
    root = f"{states}\n1{' 0' * (states - 1)}\n"
    cards = f"{states} " * count
    return f"{kind}\n{count}\n{cards}\n{count}\n1 0\n{scopes}{root}{table * (count - 1)}"


def large_files(folder: Path) -> None:
    print(f"\n{'UAI chain':<32}{'5 MB s':>8}{'50 MB s':>9}{'tables':>10}")
    path = folder / "chain.uai"
    for kind, states, digits in [
        ("MARKOV", 100, 17),
        ("MARKOV", 100, 6),
        ("MARKOV", 100, 0),
        ("MARKOV", 2, 6),
        ("BAYES", 2, 6),
        ("BAYES", 2, 2),
    ]:
        times = []
        for megabytes in (5, 50):
            path.write_text(chain(kind, states, digits, megabytes))
            times.append(seconds(load, path))
        label, tables = f"{kind}, {states} states, {digits} digits", load(path).graph.table_count
        print(f"{label:<32}{times[0]:>8.2f}{times[1]:>9.2f}{tables:>10,}")


def built_in_code(count: int) -> BayesianNetwork:
    table, states = [[0.9, 0.1], [0.2, 0.8]], ["yes", "no"]
    later = [Node(f"x{place}", states, table, [f"x{place - 1}"]) for place in range(1, count)]
    return BayesianNetwork([Node("x0", states, table[0]), *later])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        beside_pyagrum(Path(scratch), sys.argv[1:] or ["asia", "alarm", "andes", "link", "munin"])
        large_files(Path(scratch))
    print(f"\nmunin.bif.gz: {seconds(load, DATA / 'bnlearn' / 'munin.bif.gz'):.3f} s")
    print(f"100,000 nodes built in code: {seconds(built_in_code, 100_000):.2f} s")
