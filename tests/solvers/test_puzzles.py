"""Listing the solutions of puzzles, against enumeration and known counts."""

import itertools
import math

import numpy as np
import pytest
from oracle import Truth, check_interval, check_run

import procnet
from procnet import AllDifferent, Clause, Factor, MarkovNetwork
from procnet.core import costs
from procnet.core.policy import Policy
from procnet.core.workers import Workers
from procnet.queries.posing import pose
from procnet.solvers.puzzles.listing import Listing
from procnet.solvers.puzzles.options import puzzle_of
from procnet.solvers.reduction import reduce

ALONE = {"method": "puzzle", "policy": Policy(direct=False, cheap_plan=math.inf), "tol": 0}


def pairwise(seed, spread):
    """Any zeros on pairs of variables, and a group of Booleans. And the same in tables."""
    rng = np.random.default_rng(seed)
    cards = {f"x{at}": int(rng.choice([2, 3, 4])) for at in range(6)}
    group = [f"g{at}" for at in range(4)]
    cards |= dict.fromkeys(group, 2)
    factors = [Factor([name], spread * rng.normal(size=at), True) for name, at in cards.items()]
    for _ in range(rng.integers(4, 14)):
        scope = rng.permutation(list(cards))[:2].tolist()
        allowed = np.ones([cards[name] for name in scope])
        allowed[tuple(rng.integers(allowed.shape))] = 0
        factors.append(Factor(scope, allowed))
    factors += [Factor(pair, [[1, 1], [1, 0]]) for pair in itertools.combinations(group, 2)]
    factors.append(Factor(group, np.indices([2] * 4).any(axis=0)))
    return MarkovNetwork(cards, factors)


@pytest.mark.parametrize("seed", range(90))
def test_every_stop_is_sound_and_the_last_is_exact(seed, monkeypatch):
    monkeypatch.setattr(costs, "PUZZLE_WORD", [1e-6, 1e-3][seed < 30])  # Up to every node.
    network = pairwise(seed, [1, 30, 2000][seed % 3])
    evidence, options = {"x0": "1"} if seed % 4 == 0 else {}, {"threads": 1 + seed % 5, "time": 100}
    truth = Truth(network, evidence)
    run = procnet.start_probability(network, None, evidence, **options, **ALONE)
    assert check_run(run, truth).exact
    if truth.possible:
        targets = list(network.names[:: 1 + seed % 2])
        assert check_run(procnet.start(network, targets, evidence, **options, **ALONE), truth).exact


def test_the_lower_bound_counts_no_solution_twice(monkeypatch):
    monkeypatch.setattr(costs, "PUZZLE_WORD", 1e-3)
    listing = Listing(puzzle_of(reduce(pose(queens(6), None, None, None, None)).problem, 1, 1e9), 1)
    counts = [0]
    while not listing.bounds().exact:
        listing.advance(Workers())
        counts.append(round(2 ** listing.bounds().lower))
    assert counts == sorted(counts) and set(counts) == {0, 1, 2, 3, 4}


def queens(size):
    """A Boolean for each square."""
    squares = {f"{row},{at}": (row, at) for row, at in np.ndindex(size, size)}
    rules = [Clause({f"{row},{at}": 1 for at in range(size)}) for row in range(size)]
    for (one, here), (two, there) in itertools.combinations(squares.items(), 2):
        across, down = np.abs(np.subtract(here, there))
        if across == down or not across or not down:
            rules.append(Clause({one: 0, two: 0}))
    return MarkovNetwork(dict.fromkeys(squares, 2), []).constrained(*rules)


def test_auto_counts_twelve_queens_on_three_threads():
    answer = procnet.query(queens(12), threads=3, time=100, tol=0)
    assert answer.exact and answer.method == "puzzle"
    check_interval(answer.log10_evidence, math.log10(14200))
    check_interval(answer["0,0"]["1"], 500 / 14200)


def test_latin_squares_of_variables_with_many_states():
    cells = np.array([f"c{at}" for at in range(25)]).reshape(5, 5)
    lines = [AllDifferent(line.tolist()) for line in (*cells, *cells.T)]
    network = MarkovNetwork(dict.fromkeys(cells.flat, 5), []).constrained(*lines)
    answer = procnet.probability(network, **ALONE)
    assert answer.exact
    check_interval(answer.log10, math.log10(161280))


def test_a_model_of_another_kind_is_refused():
    with pytest.raises(procnet.InputError, match="constraints on pairs"):
        procnet.probability(procnet.load("models/four_cycle.toml"), **ALONE)
