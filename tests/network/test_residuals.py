"""Minterms that merge whenever they leave the same problem: fewer of them, and the same sums."""

import numpy as np
import pytest
from logic_models import circuit
from oracle import Truth, check_interval, check_run, random_case

import procnet
from procnet import Clause, Factor, MarkovNetwork

WAVES = {"method": "minterms", "tol": 0}


@pytest.fixture
def merges(monkeypatch):
    """Even the narrowest wave, on any model."""
    monkeypatch.setattr("procnet.solvers.guided.waves._LEAST_MERGED", 0)
    monkeypatch.setattr("procnet.solvers.guided.sums._MOSTLY_RULES", -1)


def test_every_stop_is_sound(merges):
    for seed in range(120):
        network, evidence, likelihood = case = random_case(seed, most_variables=9)
        options = {"guide": [1, 4][seed % 2], "max_minterms": [30, 10**6][seed % 3 > 0]}
        run = procnet.start_probability(
            network, None, evidence, likelihood=likelihood, **options, **WAVES
        )
        check_run(run, Truth(*case))


def clauses(seed):
    rng, names = np.random.default_rng(seed), [f"x{at}" for at in range(20)]
    weights = [Factor([name], rng.uniform(0.1, 1, 2)) for name in names]
    rules = [
        Clause({name: rng.integers(2) for name in rng.permutation(names)[:4]}) for _ in range(20)
    ]
    return MarkovNetwork(dict.fromkeys(names, 2), weights).constrained(*rules)


@pytest.mark.parametrize("guide", [1, 16])
@pytest.mark.parametrize("seed", range(3))
def test_clauses_that_hold_let_minterms_merge(seed, guide, monkeypatch):
    network, answers = clauses(seed), []
    truth = procnet.probability(network, method="exact").log10.estimate
    for least in (np.inf, 0):
        monkeypatch.setattr("procnet.solvers.guided.waves._LEAST_MERGED", least)
        for answer in procnet.start_probability(network, guide=guide, max_minterms=10**8, **WAVES):
            check_interval(answer.log10, truth)
        assert answer.exact
        answers.append(answer)
    assert answers[1].minterms < 0.7 * answers[0].minterms


@pytest.mark.parametrize("seed", range(60))
def test_every_stop_has_sound_marginals(seed, merges):
    network, plain = circuit(seed)
    if (truth := Truth(plain)).possible:
        targets = list(network.names[:: [1, 2, 5][seed % 3]])
        options = {"guide": [1, 4, 16, 8][seed % 4], "max_minterms": [300, 10**6][seed % 5 > 1]}
        check_run(procnet.start(network, targets, joint=seed % 6 == 2, **options, **WAVES), truth)


@pytest.mark.parametrize("guide", [1, 16])
@pytest.mark.parametrize("seed", range(3))
def test_merged_minterms_give_all_marginals(seed, guide, monkeypatch):
    network, answers = clauses(seed), []
    truth = procnet.query(network, method="exact")
    for least in (np.inf, 0):
        monkeypatch.setattr("procnet.solvers.guided.waves._LEAST_MERGED", least)
        for answer in procnet.start(network, guide=guide, max_minterms=10**8, **WAVES):
            for name in network.names:
                check_interval(answer[name]["1"], truth[name]["1"].estimate)
        assert answer.exact
        answers.append(answer)
    assert answers[1].minterms < 0.9 * answers[0].minterms
