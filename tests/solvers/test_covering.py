"""Parts that must satisfy a few long clauses, against enumeration and a closed form."""

import math

import numpy as np
import pytest
from oracle import Truth, check_interval, check_run

import procnet
from procnet import Clause, Factor, MarkovNetwork
from procnet.core.policy import Policy

ALONE = {"method": "covering", "policy": Policy(direct=False, cheap_plan=math.inf), "tol": 0}


def tied_parts(seed, spread=1.0):
    """Six parts of two variables, with any tables. And the same with the clauses as tables."""
    rng = np.random.default_rng(seed)
    cards = {f"{side}{at}": int(rng.choice([2, 2, 2, 3])) for at in range(6) for side in "ab"}
    factors, clauses, tables = [], [], []
    for at in range(6):
        logs = spread * rng.normal(size=(cards[f"a{at}"], cards[f"b{at}"]))
        logs[0, 0] = -np.inf if rng.random() < 0.5 else logs[0, 0]
        factors.append(Factor([f"a{at}", f"b{at}"], logs, True))
    for _ in range(rng.integers(2, 9)):
        scope = rng.permutation(list(cards))[: rng.integers(6, 10)].tolist()
        states = {name: int(rng.integers(cards[name])) for name in scope}
        grid = np.indices([cards[name] for name in scope])
        clauses.append(Clause(states))
        tables.append(Factor(scope, (list(states.values()) == grid.T).T.any(axis=0)))
    network = MarkovNetwork(cards, factors)
    return network.constrained(*clauses), MarkovNetwork(cards, factors + tables)


@pytest.mark.parametrize("seed", range(40))
def test_z_and_every_marginal(seed):
    network, plain = tied_parts(seed)
    truth = Truth(plain)
    assert check_run(procnet.start_probability(network, **ALONE), truth).exact
    assert check_run(procnet.start(network, **ALONE), truth).exact


@pytest.mark.parametrize("spread", [100, 300, 3000])
@pytest.mark.parametrize("seed", range(12))
def test_chances_that_underflow_leave_true_bounds(seed, spread):
    network, plain = tied_parts(seed, spread)
    truth = Truth(plain)
    check_run(procnet.start_probability(network, **ALONE), truth)
    check_run(procnet.start(network, **ALONE), truth)


def rota(people, jobs):
    """Each person takes one job or none, and each job needs somebody."""
    cards = {f"p{at}": jobs + 1 for at in range(people)}
    needs = [Clause(dict.fromkeys(cards, job)) for job in range(jobs)]
    return MarkovNetwork(cards, []).constrained(*needs)


def test_auto_counts_the_rotas_that_tables_cannot():
    people, jobs = 24, 20
    ways = sum((-1) ** k * math.comb(jobs, k) * (jobs + 1 - k) ** people for k in range(jobs + 1))
    answer = procnet.probability(rota(people, jobs), max_minterms=10**8, tol=0)
    assert answer.exact and answer.method == "covering"
    check_interval(answer.log10, math.log10(ways))


def test_too_few_people_is_impossible():
    answer = procnet.probability(rota(9, 10), **ALONE)
    assert answer.exact and answer.log10.upper == -math.inf


def test_sets_that_outgrow_the_memory_wait_for_more():
    run = procnet.start_probability(rota(24, 20), memory="30MB", **ALONE)
    assert run.finish().stop == "memory"
    assert run.refine(memory="2GB", max_minterms=10**8).exact


def test_a_model_of_another_kind_is_refused():
    with pytest.raises(procnet.InputError, match="few long clauses"):
        procnet.probability(procnet.load("models/four_cycle.toml"), **ALONE)
