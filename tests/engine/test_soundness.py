"""Enumeration lies inside every interval ever reported, at any budget, and a full run is exact."""

import numpy as np
import pytest
from oracle import Truth, check_run, random_case

import procnet

SEEDS = 100


def ask(case, rng, **options):
    """Start one of the questions at random: Z, all marginals, a few, or a joint table."""
    network, evidence, likelihood = case
    options |= {"likelihood": likelihood, "tol": 0, "seed": int(rng.integers(100))}
    question = rng.integers(4)
    if question == 0:
        return procnet.start_probability(network, None, evidence, **options)
    targets = None if question == 1 else list(rng.permutation(network.names)[:3])
    return procnet.start(network, targets, evidence, joint=question == 3, **options)


def follow(run, truth):
    """The run's last answer, or None if it rightly found the evidence impossible."""
    try:
        return check_run(run, truth)
    except procnet.ImpossibleEvidence:
        assert not truth.possible
        return None


@pytest.mark.parametrize("block", range(10))
def test_a_run_to_the_end_is_exact(block):
    for seed in range(block * SEEDS, (block + 1) * SEEDS):
        case, rng = random_case(seed), np.random.default_rng(seed)
        choices = [{}, {"method": "exact", "memory": 100}, {"method": "minterms"}]
        choices += [{"guide": guide} for guide in (1, 1, 2, 4, 9, 30)]
        options = choices[rng.integers(len(choices))]
        answer = follow(ask(case, rng, max_minterms=10**7, **options), Truth(*case))
        assert answer is None or answer.exact, (seed, options)


@pytest.mark.parametrize("block", range(10, 30))
def test_a_run_that_is_stopped_and_refined_is_sound(block):
    for seed in range(block * SEEDS, (block + 1) * SEEDS):
        case, rng = random_case(seed, most_variables=9), np.random.default_rng(seed)
        work, truth = int(2 ** rng.uniform(0, 8)), Truth(*case)
        guide, memory = int(rng.choice([1, 1, 1, 3, 6, 16])), int(2 ** rng.uniform(7, 17))
        run = ask(case, rng, guide=guide, max_minterms=work, memory=memory)
        if (first := follow(run, truth)) is None:
            continue
        assert first.minterms <= work, seed
        run.extend(max_minterms=4 * work)
        if (second := follow(run, truth)) is not None:
            check_run([first, second], truth)
