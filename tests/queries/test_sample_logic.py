"""Rows of a model that is mostly logic follow its posterior, from every source."""

import itertools

import numpy as np
import pytest
from logic_models import circuit, miter, planted
from oracle import Truth, random_case

import procnet
from procnet import Clause, Factor, MarkovNetwork
from procnet.core.policy import Policy
from procnet.solvers.sample import choice, searched
from procnet.solvers.sample.guided import GuideChoice

EAGER = {"policy": Policy(cheap_plan=0), "max_minterms": 10**8}


@pytest.fixture(params=["tables", "trace", "dives"])
def way(request, monkeypatch):
    """Simplify by logic however cheap the model, and then draw in this way."""
    prices = itertools.count(1)
    monkeypatch.setattr(GuideChoice, "price", property(lambda _: next(prices) ** -1))
    monkeypatch.setattr(GuideChoice, "is_dear", request.param != "tables")
    monkeypatch.setattr(choice, "is_directed", lambda _: False)
    monkeypatch.setattr(choice, "part_of_logic", lambda _: 1.0)
    if request.param == "dives":
        monkeypatch.setattr(searched, "traced", lambda *_: None)
        monkeypatch.setattr(GuideChoice, "finds_worlds", lambda *_: False)
    return request.param


def check_rows(rows, truth):
    """Every row is possible, and every pair of neighbouring columns has the right shares."""
    assert truth.posterior[tuple(rows.codes.T)].all()
    names, noise = [at.name for at in rows.variables], np.sqrt((rows.weights**2).sum())
    for place in range(len(names)):
        true = truth.joint(names[place : place + 2])
        found = np.zeros_like(true)
        np.add.at(found, tuple(rows.codes.T[place : place + 2]), rows.weights)
        assert (abs(found - true) <= 3 * noise).all()


@pytest.mark.parametrize("seed", range(30))
def test_circuits(seed, way):
    network, plain = circuit(seed)
    if not (truth := Truth(plain)).possible:
        with pytest.raises(procnet.ImpossibleEvidence):
            procnet.sample(network, 1, **EAGER)
        return
    rows = procnet.sample(network, 1500 if way == "dives" else 30000, seed=seed, **EAGER)
    assert rows.exact or way == "dives"
    check_rows(rows, truth)


@pytest.mark.parametrize("seed", range(30))
def test_any_model(seed, way):
    network, evidence, likelihood = random_case(seed)
    if (truth := Truth(network, evidence, likelihood)).possible:
        count = 1000 if way == "dives" else 30000
        check_rows(procnet.sample(network, count, evidence, likelihood=likelihood, **EAGER), truth)


@pytest.mark.parametrize("way", ["dives"], indirect=True)
@pytest.mark.parametrize("seed", range(4))
def test_the_mean_weight_of_dives_is_the_total(seed, way):
    network = planted(seed, 40, 3)[0]
    rows = procnet.sample(network, 3000, **EAGER)
    weights = 10 ** (rows.log10_weights - procnet.probability(network).log10.estimate)
    assert weights.mean() == pytest.approx(1, abs=4 * weights.std() / 3000**0.5)
    assert weights.std() < 10  # Untuned, it is up to 60.


def queens(size):
    names = [f"row{at}" for at in range(size)]
    apart = abs(np.subtract.outer(range(size), range(size)))
    factors = [
        Factor([names[one], names[two]], (apart != 0) & (apart != two - one))
        for one, two in itertools.combinations(range(size), 2)
    ]
    return MarkovNetwork(dict.fromkeys(names, size), factors)


def test_the_724_ways_to_place_ten_queens_are_equally_likely():
    rows = procnet.sample(queens(10), 72400, max_minterms=10**7)
    counts = np.unique(rows.codes, axis=0, return_counts=True)[1]
    assert rows.exact and len(counts) == 724
    assert ((counts - 100) ** 2 / 100).sum() < 724 + 5 * (2 * 724) ** 0.5


def test_rows_from_a_search_depend_on_the_seed_alone():
    def codes(count, **options):
        return procnet.sample(queens(10), count, max_minterms=10**7, **options).codes

    first = codes(5000, threads=1)
    assert (first == codes(9000, threads=3)[:5000]).all()
    assert (first != codes(5000, seed=1)).any()


def test_the_gates_that_logic_removed_are_drawn_too():
    network = miter(60)
    rows = procnet.sample(network, 2000, max_minterms=10**6)
    column = dict(zip(network.names, rows.codes.T, strict=True))
    assert rows.exact and all(abs(column[f"in{at}"].mean() - 0.5) < 0.06 for at in range(60))
    assert all(
        at.table[tuple(column[name] for name in at.variables)].all() for at in network.factors
    )


@pytest.mark.parametrize("way", ["trace"], indirect=True)
def test_a_trace_that_outgrows_the_memory_gives_way_to_weighted_rows(way, monkeypatch):
    monkeypatch.setattr(searched, "_MEMORY_PART", 1e-5)
    monkeypatch.setattr(GuideChoice, "finds_worlds", lambda *_: False)
    rows = procnet.sample(queens(9), 20, memory="1GB", **EAGER)
    assert not rows.exact and all(len(set(row)) == 9 for row in rows.codes)


@pytest.mark.parametrize("way", ["dives"], indirect=True)
def test_dives_that_run_out_of_time_are_an_error(way):
    names = [f"x{at}" for at in range(30)]
    network = MarkovNetwork(dict.fromkeys(names, 2), [])
    network = network.constrained(
        *(Clause(dict.fromkeys(at, 1)) for at in itertools.pairwise(names))
    )
    with pytest.raises(procnet.InputError, match="of 1,000,000 rows were found in time"):
        procnet.sample(network, 10**6, policy=EAGER["policy"], max_minterms=0)


def multiplier(bits):
    """The lower half of a product, in gates. Its middle is far too wide for tables."""
    factors, names = [], [f"{side}{at}" for side in "ab" for at in range(bits)]

    def gate(rule, *inputs):
        names.append(f"g{len(names)}")
        table = np.eye(2)[rule(np.indices([2] * len(inputs)).sum(axis=0)).astype(int)]
        factors.append(Factor([*inputs, names[-1]], table))
        return names[-1]

    sums = [gate(lambda on: on == 2, "a0", f"b{at}") for at in range(bits)]
    for row in range(1, bits):
        carry = []
        for at in range(row, bits):
            terms = [sums[at], gate(lambda on: on == 2, f"a{row}", f"b{at - row}"), *carry]
            sums[at], carry = gate(lambda on: on % 2, *terms), [gate(lambda on: on > 1, *terms)]
    return MarkovNetwork(dict.fromkeys(names, 2), factors), sums


def test_exact_draws_narrow_the_marginals_of_a_circuit_whose_count_is_easy():
    network, product = multiplier(24)
    answer = procnet.query(network, confidence=0.999999, tol=0.03, max_minterms=10**8)
    assert answer.stop == "tolerance" and answer.notes["estimated_by"] == "draws"
    for place, name in enumerate(product):
        bound, true = answer[name]["1"], 0.5 - 0.5 ** (place + 2)
        assert bound.lower <= true <= bound.upper and abs(bound.estimate - true) < 0.01


@pytest.mark.parametrize("way", ["dives"], indirect=True)
def test_dives_follow_the_weights_of_many_states(way):
    cards = {f"x{at}": 4 for at in range(40)}
    factors = [Factor([name], [0.1, 0.6, 0.1, 0.2]) for name in cards]
    network = MarkovNetwork(cards, factors).constrained(Clause({"x0": 1, "x1": 1}))
    rows = procnet.sample(network, 500, **EAGER)
    assert not rows.exact and rows.notes["effective_samples"] > 300


@pytest.mark.parametrize("way", ["dives"], indirect=True)
@pytest.mark.parametrize("heavy", "ab")
def test_dives_try_a_light_value_that_a_constraint_rewards(way, heavy):
    factors = [Factor([name], [1, 1e20 if name == heavy else 1e12]) for name in "ab"]
    network = MarkovNetwork({"a": 2, "b": 2}, factors).constrained(Clause({"a": 0, "b": 0}))
    rows = procnet.sample(network, 500, **EAGER)
    assert rows.weights @ (rows[heavy] == "1") > 0.999


def test_cones_stop_when_the_work_runs_out_in_the_middle_of_a_turn(monkeypatch):
    """A sum that is told to stop charges nothing, so a clock of prices would never end the turn."""
    monkeypatch.setattr("procnet.solvers.logic.cones.TURN_SECONDS", 1e6)
    answer = procnet.query(multiplier(24)[0], method="cones", max_minterms=1)
    assert answer.stop == "work" and not answer.exact
