"""Explanations against enumeration."""

import itertools
import json
import math

import numpy as np
import pytest
from oracle import check_interval, log_weights, random_case

import procnet
from procnet import BayesianNetwork, Factor, MarkovNetwork, Node, NoisyOr
from procnet.queries.explain import start_explain

WAYS = [{}, {"guide": 1}, {"guide": 4}, {"method": "minterms"}]


def log10_weights(network, names, logs):
    """The weight of each joint state of the named variables."""
    axes = [network.index(name) for name in names]
    rest = [axis for axis in range(logs.ndim) if axis not in axes]
    shape = [logs.shape[axis] for axis in axes]
    summed = np.logaddexp.reduce(logs.transpose(axes + rest).reshape(*shape, -1), axis=-1)
    return np.asarray(summed / np.log(np.longdouble(10)), float)


def check(run, network, names, logs, top):
    """Every answer of the run is true, and the last is complete."""
    truth = log10_weights(network, names, logs)
    ranked = np.sort(truth[truth > -np.inf])[::-1]
    if not len(ranked):
        with pytest.raises(procnet.ImpossibleEvidence):
            run.finish()
        return
    upper, lower = math.inf, -math.inf
    for answer in run:
        assert ranked[0] <= answer.log10_upper <= upper
        upper = answer.log10_upper
        places = [tuple(network[at].index(each.assignment[at]) for at in names) for each in answer]
        assert len(set(places)) == len(places)
        for rank, (place, each) in enumerate(zip(places, answer, strict=True)):
            check_interval(each.log10, truth[place])
            if rank < answer.proved:
                assert truth[place] == pytest.approx(ranked[rank], abs=1e-7)
        if places:
            assert answer[0].log10.lower >= lower
            lower = answer[0].log10.lower
    assert answer.exact
    assert answer.proved == len(answer) == min(top, len(ranked))
    assert upper - lower < 1e-6
    json.dumps([answer.to_dict(), answer.rows()], allow_nan=False)


def some_names(network, evidence, rng):
    """All that are unobserved, or a few of any."""
    named = [name for name in rng.permutation(network.names).tolist() if rng.random() < 0.5]
    if named and rng.random() < 0.6:
        return named, named
    return None, [name for name in network.names if name not in evidence]


@pytest.mark.parametrize("seed", range(150))
def test_random_networks(seed):
    network, evidence, likelihood = random_case(seed)
    rng, logs = np.random.default_rng(seed), log_weights(network, evidence, likelihood)
    targets, names = some_names(network, evidence, rng)
    for way, top in itertools.product(WAYS, [1, int(rng.choice([2, 5, 10_000]))]):
        if top > 5 and way.get("guide") and math.prod(logs.shape) > 50:
            top = 20
        run = start_explain(
            network, targets, evidence, top=top, likelihood=likelihood, tol=0, time=60, **way
        )
        check(run, network, names, logs, top)
