"""AND/OR search: sound at every stop, exact at the end, and pruning as its options say."""

import itertools

import numpy as np
import pytest
from mixed_oracle import random_mixed
from oracle import Truth, check_interval, check_run, random_case

import procnet
from procnet import AllDifferent, BayesianNetwork, Clause, Factor, MarkovNetwork, Node
from procnet.core import costs
from procnet.core.options import PROPAGATIONS
from procnet.core.policy import Policy

ANDOR = {"method": "andor", "max_minterms": 10**9, "tol": 0}
NO_TABLES = Policy(patience=np.inf)


@pytest.fixture
def short_calls(monkeypatch):
    """The kernel pauses every few nodes, so that small models fork, report and meet tables."""
    monkeypatch.setattr(costs, "SEARCH_EFFORT", 2e-6)
    monkeypatch.setattr("procnet.solvers.andor.counter._LEDGER_PART", np.inf)


def ask(case, rng, **options):
    network, evidence, likelihood = case
    options |= {"likelihood": likelihood, "tol": 0, "method": "andor"}
    options |= {"propagation": str(rng.choice(PROPAGATIONS)), "caching": rng.random() < 0.6}
    options |= {"guide": int(rng.choice([1, 4, 1000])), "memory": int(2 ** rng.uniform(7, 17))}
    question = rng.integers(4)
    if question == 0:
        return procnet.start_probability(network, None, evidence, **options)
    targets = None if question == 1 else list(rng.permutation(network.names)[:3])
    return procnet.start(network, targets, evidence, joint=question == 3, **options)


@pytest.mark.parametrize("block", range(4))
def test_every_stop_is_sound_and_the_last_is_exact(block, monkeypatch):
    monkeypatch.setattr(costs, "SEARCH_EFFORT", [1e-9, 2e-5][block % 2])
    for seed in range(40 * block, 40 * block + 40):
        case, rng = random_case(seed, most_variables=9), np.random.default_rng(seed)
        truth, work, answers = Truth(*case), 1, []
        run = ask(case, rng, max_minterms=work)
        try:
            while not answers or answers[-1].stop == "work":
                before = answers[-1].minterms if answers else 0
                answers += run
                assert answers[-1].minterms - before <= work < 10**9, seed
                work += int(rng.integers(3 * work + 1))
                run.extend(max_minterms=work)
        except procnet.ImpossibleEvidence:
            assert not truth.possible, seed
        else:
            assert check_run(answers, truth).stop in ("exact", "tolerance"), seed


def check_marginals(answer, expected):
    check_interval(answer.log10_evidence, expected.log10_evidence.estimate)
    for name in expected:
        check_interval(answer[name], expected[name].estimate)


@pytest.mark.parametrize("seed", range(8))
def test_larger_networks_agree_with_elimination_whatever_the_cache_holds(seed):
    network = random_mixed(22, 3, 2, 2, 10, 3, 0.6, seed)
    expected = procnet.query(network, method="exact")
    options = {"propagation": PROPAGATIONS[seed % 4], "memory": [10**8, 200_000, 50_000][seed % 3]}
    run = procnet.start(network, method="andor", max_minterms=300, tol=0, guide=9, **options)
    for answer in (run.finish(), run.refine(max_minterms=3000), run.refine(max_minterms=10**9)):
        check_marginals(answer, expected)
    assert answer.exact


def random_cnf(count, ratio, seed):
    """Weighted variables, and clauses of three of them or, now and then, of seven."""
    rng, names = np.random.default_rng(seed), [f"x{at}" for at in range(count)]
    weights = [Factor([name], rng.uniform(0.1, 1, 2)) for name in names]
    clauses = [
        Clause(
            {
                names[at]: rng.integers(2)
                for at in rng.permutation(count)[: rng.choice([3] * 9 + [7])]
            }
        )
        for _ in range(int(ratio * count))
    ]
    return MarkovNetwork(dict.fromkeys(names, 2), weights).constrained(*clauses)


@pytest.mark.parametrize("seed", range(2))
def test_learning_changes_no_count(seed):
    network = random_cnf(70, 3.7, seed)
    learnt, plain = (
        procnet.query(network, propagation=level, policy=NO_TABLES, **ANDOR)
        for level in ("arc", "forward")
    )
    assert learnt.exact and learnt.notes["conflicts"] > 50 and not plain.notes["conflicts"]
    assert learnt.notes["dead_ends"] == 0 < plain.notes["dead_ends"]
    check_marginals(learnt, plain)


def test_clauses_are_forgotten_on_the_way_to_a_refutation():
    names = [f"pigeon{at}" for at in range(9)]
    pigeons = MarkovNetwork(dict.fromkeys(names, 8)).constrained(AllDifferent(names))
    answer = procnet.probability(pigeons, memory="1MB", **ANDOR)
    assert answer.exact and answer.upper == 0 and answer.notes["conflicts"] > 5000


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("policy", [NO_TABLES, Policy()], ids=["alone", "tables"])
def test_threads_share_a_search_and_its_ledger(seed, policy, short_calls):
    network = random_cnf(26, 2, seed) if seed % 2 else random_mixed(14, 3, 2, 2, 8, 3, 0.7, seed)
    expected = procnet.query(network, method="exact")
    options = {"method": "andor", "time": 100, "tol": 0, "threads": 4, "policy": policy}
    for answer in procnet.start(network, **options):
        check_marginals(answer, expected)
    assert answer.exact


@pytest.mark.parametrize("cards", [2, 3])
def test_narrow_components_go_to_tables(cards):
    """A grid is narrow, and has no logic to help a search."""
    rng, side = np.random.default_rng(cards), {2: 13, 3: 9}[cards]
    names = np.arange(side * side).astype(str).reshape(side, side)
    pairs = [pair for line in (*names, *names.T) for pair in itertools.pairwise(line)]
    links = [Factor(pair, rng.uniform(0.1, 1, (cards, cards))) for pair in pairs]
    grid = MarkovNetwork(dict.fromkeys(names.ravel(), cards), links)
    answer = procnet.query(grid, **ANDOR)
    assert answer.exact and answer.notes["tables"] > 0
    check_marginals(answer, procnet.query(grid, method="exact"))


@pytest.mark.parametrize("seed", range(2))
def test_looking_ahead_changes_no_count(seed, monkeypatch):
    network = random_cnf(70, 3.9, seed)
    expected = procnet.query(network, propagation="forward", **ANDOR)
    monkeypatch.setattr("procnet.solvers.andor.counter._HEAD_START", 0)
    monkeypatch.setattr("procnet.solvers.andor.counter._TRIAL", np.inf)
    answer = procnet.query(network, method="andor", time=100, tol=0, threads=2)
    assert answer.exact and not answer.notes["conflicts"]
    check_marginals(answer, expected)


def test_auto_counts_a_wide_formula():
    network = random_cnf(130, 4, seed=3)
    answer = procnet.probability(network, max_minterms=10**8, tol=0)
    assert answer.exact and answer.method == "andor" and answer.lower > 0
    check_interval(answer.log10, procnet.probability(network, **ANDOR).log10.estimate)


def test_a_search_that_stops_early_has_finite_bounds_and_repeats():
    options = {"method": "andor", "max_minterms": 3000, "threads": 2}
    first, second = (procnet.probability(random_cnf(150, 2, seed=0), **options) for _ in range(2))
    assert first.stop == "work" and -np.inf < first.log10.lower < first.log10.upper < np.inf
    assert first.log10 == second.log10


def test_stronger_propagation_visits_fewer_nodes():
    network = random_mixed(24, 3, 2, 2, 22, 3, 0.5, seed=1)
    answers = [
        procnet.probability(network, propagation=level, caching=False, guide=1, **ANDOR)
        for level in ("check", "forward", "arc")
    ]
    check, forward, arc = (answer.notes for answer in answers)
    assert check["dead_ends"] > forward["dead_ends"] > arc["dead_ends"] == 0
    # Conflicts steer the branching, so the last two do not search the same tree.
    assert check["nodes"] > 3 * max(forward["nodes"], arc["nodes"])
    assert [answer.log10.estimate for answer in answers] == pytest.approx(
        [procnet.probability(network).log10.estimate] * 3
    )


@pytest.mark.parametrize("propagation", PROPAGATIONS)
def test_four_rivals_in_three_colours_are_a_dead_end(propagation):
    rivals = MarkovNetwork(dict.fromkeys("abcd", 3)).constrained(AllDifferent(list("abcd")))
    answer = procnet.probability(rivals, propagation=propagation, guide=1, **ANDOR)
    assert answer.exact and answer.upper == 0 and answer.notes["dead_ends"] > 0
    assert (answer.notes["nodes"] > 0) == (propagation in ("check", "forward"))


def chain(length):
    names = [f"x{at}" for at in range(length)]
    links = [Factor(names[at : at + 2], [[3, 1], [2, 5]]) for at in range(length - 1)]
    return MarkovNetwork(dict.fromkeys(names, 2), links)


def test_without_a_cache_a_chain_is_searched_on_a_balanced_tree():
    answer = procnet.probability(chain(500), caching=False, **ANDOR)
    assert answer.exact and answer.notes["depth"] <= 18 and answer.notes["cache_hits"] == 0
    check_interval(answer.log10, procnet.probability(chain(500)).log10.estimate)


def test_a_deep_stack_is_bounded_at_every_stop():
    truth = procnet.probability(chain(300)).log10.estimate
    run = procnet.start_probability(chain(300), method="andor", max_minterms=20, tol=0, guide=1)
    while not (answer := run.refine(max_minterms=20)).exact:
        check_interval(answer.log10, truth)
    assert answer.notes["depth"] > 100 and answer.notes["nodes"] < 4 * 300


@pytest.mark.parametrize("propagation", PROPAGATIONS)
@pytest.mark.parametrize("caching", [False, True])
def test_the_textbook_example(propagation, caching):
    def node(name, first, parents=""):
        return Node(name, 2, np.stack([first, np.subtract(1, first)], -1), list(parents))

    network = BayesianNetwork(
        [
            node("A", 0.6),
            node("B", [0.4, 0.1], "A"),
            node("C", [0.2, 0.1], "A"),
            node("D", [0.2, 0.1, 0.3, 0.5], "BC"),
            node("E", [0.4, 0.5, 0.7, 0.2], "AB"),
        ]
    )
    options = ANDOR | {"propagation": propagation, "caching": caching}
    answer = procnet.probability(network, evidence={"D": "1", "E": "0"}, **options)
    assert answer.exact and answer.method == "andor"
    assert answer.estimate == pytest.approx(0.24404, abs=1e-12)


@pytest.mark.parametrize("seed", range(30))
def test_clauses_and_functions_of_variables_with_many_states(seed, short_calls):
    """Their clauses assert states as well as deny them, and tables and guides must read both."""
    rng = np.random.default_rng(seed)
    cards = {f"x{at}": int(rng.integers(2, 5)) for at in range(9)}
    factors = [Factor([name], rng.uniform(0.1, 1, card)) for name, card in cards.items()]
    for _ in range(3):
        scope = rng.permutation(list(cards))[: rng.integers(2, 4)].tolist()
        *inputs, output = (cards[name] for name in scope)
        factors.append(Factor(scope, np.eye(output)[rng.integers(output, size=inputs)]))
    clauses, tables = [], []
    for _ in range(5):
        scope = rng.permutation(list(cards))[: rng.integers(2, 7)].tolist()
        states = {name: int(rng.integers(cards[name])) for name in scope}
        grid = np.indices([cards[name] for name in scope])
        clauses.append(Clause(states))
        tables.append(Factor(scope, (list(states.values()) == grid.T).T.any(axis=0)))
    truth = Truth(MarkovNetwork(cards, factors + tables))
    if truth.possible:
        network = MarkovNetwork(cards, factors).constrained(*clauses)
        options = {"propagation": PROPAGATIONS[seed % 4], "policy": Policy(patience=1e-4, logic=0)}
        assert check_run(procnet.start(network, **options, **ANDOR), truth).exact


def test_large_tables_are_summed_as_they_are():
    rng, names = np.random.default_rng(0), [f"x{at}" for at in range(12)]
    factors = [Factor(names[at : at + 3], rng.random((20, 20, 20))) for at in range(10)]
    network = MarkovNetwork(dict.fromkeys(names, 20), factors)
    answer = procnet.query(network, **ANDOR)
    assert answer.exact and answer.notes["tables"] == 1 and answer.notes["nodes"] == 0
    check_marginals(answer, procnet.query(network))
