"""A run stops when it is told to or can do no more, and goes on when it is given more."""

import numpy as np
import pytest

import procnet
from procnet import Factor, MarkovNetwork
from procnet.runtime.budget import Budget


def ring(count, reach):
    rng, names = np.random.default_rng(0), [f"v{at}" for at in range(count)]
    pairs = [(names[at], names[at - step]) for at in range(count) for step in reach]
    factors = [Factor(pair, rng.uniform(0.1, 1, (2, 2))) for pair in pairs]
    return MarkovNetwork(dict.fromkeys(names, 2), factors)


@pytest.mark.parametrize("start", [procnet.start, procnet.start_probability])
def test_more_memory_lifts_a_stop_for_memory(start):
    run = start(ring(16, (1, 4)), guide=2, memory=2000, max_minterms=10**4, tol=0)
    assert run.finish().stop == "memory"
    assert run.refine(max_minterms=10**4).stop == "memory"
    assert run.refine(memory="100MB", max_minterms=10**7).exact


@pytest.mark.parametrize("work", [500, 1000, 3000])
def test_more_work_lifts_a_stop_for_work(work):
    run = procnet.start_probability(ring(40, (1, 4)), guide=2, max_minterms=work, tol=0)
    assert run.finish().stop == "work"
    assert run.refine(max_minterms=10**7).exact


def test_an_interruption_between_two_answers_stops_the_loop():
    run = procnet.start_probability(ring(40, (1, 4)), guide=2, max_minterms=10**7, tol=0)
    stops = []
    for answer in run:
        stops.append(answer.stop)
        run.interrupt()
    assert stops == ["running", "interrupted"]
    assert run.finish().exact


def test_a_budget_of_work_ends_where_no_wave_gets_through():
    run = procnet.start_probability(ring(5000, (1, 2)), guide=1, max_minterms=1000)
    budget, idle = Budget(None, 1000, 1 << 28, 1), 0
    while not (budget.stop or run.solver.verdict(0)):
        before = budget.now
        run.solver.step(budget)
        idle = idle + 1 if budget.now == before else 0
        assert idle < 20
