"""Models and settings that make small problems take the paths of long runs."""

import itertools

import numpy as np

from procnet import Factor, MarkovNetwork

FINISHED = ("exact", "tolerance")
"""Even a tolerance of 0 is met, where every target has one possible state."""


def grid(side, seed=0):
    """Flat enough that only exact elimination closes it."""
    rng, cells = np.random.default_rng(seed), [*itertools.product(range(side), repeat=2)]
    factors = [
        Factor([f"{row}_{column}", f"{row + down}_{column + right}"], rng.uniform(0.05, 1, (2, 2)))
        for row, column in cells
        for down, right in ((0, 1), (1, 0))
        if max(row + down, column + right) < side
    ]
    return MarkovNetwork({f"{row}_{column}": 2 for row, column in cells}, factors)


def take_no_short_cuts(monkeypatch):
    monkeypatch.setattr("procnet.engine.auto.solve_directly", lambda *_: None)


def agree(one, other):
    """Two true intervals overlap, and two exact ones are as good as equal."""
    assert np.all(one.lower <= other.upper) and np.all(other.lower <= one.upper)
    assert np.allclose(one.estimate, other.estimate, rtol=0, atol=1e-9)
