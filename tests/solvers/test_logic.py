"""Simplification by logic keeps every answer, and the SAT solver finds worlds or refutes them."""

import itertools

import numpy as np
import pytest
from logic_models import circuit, meets, miter, planted, refuted_circuit
from oracle import Truth, check_run, log_weights, random_case

import procnet
from procnet import MarkovNetwork
from procnet._native.sat import SatSolver
from procnet.core.policy import Policy
from procnet.engine import maximisation
from procnet.formats.saved import read_run
from procnet.model.factor_graph import ragged
from procnet.queries.posing import pose
from procnet.solvers import planning
from procnet.solvers.andor.descent import Descent
from procnet.solvers.logic import cones
from procnet.solvers.logic.encoding import Clauses, encode
from procnet.solvers.logic.simplification import LogicSimplifier
from procnet.solvers.logic.walk import RandomWalk
from procnet.solvers.reduction import reduce

ALWAYS = {"policy": Policy(direct=False, cheap_plan=0), "tol": 0}


@pytest.fixture
def always_logical(monkeypatch):
    """Simplify by logic however cheap the model, and prefer what that yields."""
    monkeypatch.setattr(planning, "_preferred", lambda plain, logical, cheap: logical)
    return ALWAYS


@pytest.mark.parametrize("seed", range(150))
def test_circuits_keep_their_weight_and_marginals(seed, always_logical):
    network, plain = circuit(seed)
    truth = Truth(plain)
    assert check_run(procnet.start_probability(network, **always_logical), truth).exact
    if truth.possible:
        targets = list(network.names[:: [1, 3, 5][seed % 3]])
        run = procnet.start(network, targets, joint=seed % 6 == 2, **always_logical)
        assert check_run(run, truth).exact


@pytest.mark.parametrize("seed", range(80))
def test_any_model_keeps_its_answers(seed, always_logical):
    network, evidence, likelihood = random_case(seed)
    run = procnet.start_probability(network, None, evidence, likelihood=likelihood, **ALWAYS)
    assert check_run(run, Truth(network, evidence, likelihood)).exact


@pytest.mark.parametrize("seed", range(40))
def test_the_solutions_of_an_encoding_are_the_worlds_that_have_weight(seed):
    from pysat.solvers import Minisat22

    network = random_case(seed, "markov", 5).network
    graph = network.graph
    encoding = encode(graph)
    codes = ((encoding.clauses.variables >> 1) + 1) * (2 * (encoding.clauses.variables & 1) - 1)
    solver = Minisat22()
    for start, end in itertools.pairwise(encoding.clauses.starts):
        solver.add_clause(codes[start:end].tolist())
    firsts = np.cumsum(graph.cards) - graph.cards
    for world, weight in np.ndenumerate(log_weights(network)):
        literals = encoding.states[firsts + world]
        assumed = ((literals >> 1) + 1) * (2 * (literals & 1) - 1)
        assert solver.solve(assumed.tolist()) == (weight > -np.inf)


def test_a_wide_circuit_shrinks_to_nothing():
    run = procnet.start_probability(miter(60), max_minterms=10**6, tol=0)
    assert run.finish().log10.estimate == pytest.approx(60 * np.log10(2), abs=1e-9)
    assert run.solver.sides[0].summation.workspace.problem.graph.table_count <= 60


@pytest.mark.parametrize("seconds", np.geomspace(2e-4, 2e-3, 16))
def test_logic_that_runs_out_of_time_in_a_pass_keeps_the_count(seconds, always_logical):
    policy = Policy(direct=False, cheap_plan=0, logic=seconds / 100)
    answer = procnet.probability(miter(8), time=100, tol=0, policy=policy)
    assert answer.log10.estimate == pytest.approx(8 * np.log10(2), abs=1e-9)


def test_a_failure_while_planning_does_not_pass_for_impossible_evidence(monkeypatch):
    run = procnet.start_probability(miter(60), max_minterms=10**6)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(planning, "is_mostly_rules", lambda _: 1 / 0)
        run.finish()
    assert run.refine(max_minterms=10**6).log10.estimate == pytest.approx(60 * np.log10(2))


@pytest.mark.parametrize("seed", range(3))
def test_the_first_world_of_a_tight_problem(seed):
    network, clauses = planted(seed)
    solution = procnet.solve(network)
    assert solution.exact and meets(solution.assignment, clauses)
    run = procnet.start_explain(network, max_minterms=10**6)
    assert meets(next(answer for answer in run if len(answer))[0].assignment, clauses)
    run = procnet.start_probability(network, max_minterms=10**6)
    assert any(answer.log10.lower > -np.inf for answer in run)


def test_impossible_evidence_is_proved_for_every_question():
    network, budget = refuted_circuit(), {"max_minterms": 10**6}
    assert procnet.solve(network, **budget).satisfiable is False
    assert procnet.probability(network, **budget).upper == 0
    for question in procnet.query, procnet.explain:
        with pytest.raises(procnet.ImpossibleEvidence):
            question(network, **budget)
    with pytest.raises(procnet.ImpossibleEvidence):
        list(procnet.sample(network, 5))


def test_local_search_alone_proves_it_too():
    answer = procnet.probability(refuted_circuit(), method="best-world", policy=Policy(logic=0))
    assert answer.upper == 0


def test_a_hopeless_search_heeds_its_budget():
    holes = {f"pigeon{at}": 25 for at in range(26)}
    network = MarkovNetwork(holes).constrained(procnet.AllDifferent(holes))
    solution = procnet.solve(network, time=0.2)
    assert solution.satisfiable is None and solution.stop == "time"


@pytest.mark.parametrize("seed", range(20))
def test_a_walk_ends_in_a_solution(seed):
    clauses = encode(planted(seed, 40, 3)[0].graph).clauses
    walk = RandomWalk(clauses, np.zeros(40, bool))
    walk.go_on(10**6, np.random.default_rng(seed))
    holds = walk.solution[clauses.variables >> 1] == clauses.variables & 1
    assert holds.reshape(-1, 3).any(axis=1).all()


@pytest.mark.parametrize("seed", range(12))
def test_marginals_a_group_at_a_time(seed, monkeypatch):
    monkeypatch.setattr(cones, "_FEWEST_TARGETS", 1)
    monkeypatch.setattr(cones, "_FIRST_GROUPS", 4)
    monkeypatch.setattr(cones, "is_mostly_rules", lambda _: True)
    network, plain = circuit(seed)
    if (truth := Truth(plain)).possible:
        assert check_run(procnet.start(network, method="cones", tol=0), truth).exact


@pytest.mark.parametrize("seed", range(40))
def test_explanations_after_logic(seed, monkeypatch):
    monkeypatch.setattr(maximisation, "invites_logic", lambda *_: True)
    monkeypatch.setattr(maximisation, "is_worth_changing", lambda *_: True)
    network, plain = circuit(seed)
    if (truth := Truth(plain)).possible:
        targets = list(network.names[:: 1 + seed % 2])
        joint = truth.joint(targets)
        answer = procnet.explain(network, targets, top=3, tol=0)
        found = [joint[tuple(int(each.assignment[name]) for name in targets)] for each in answer]
        assert answer.exact and found == pytest.approx(np.sort(joint[joint > 0])[::-1][:3])
        assert answer[0].log10.estimate == pytest.approx(truth.log10 + np.log10(found[0]))


@pytest.mark.parametrize("seed", range(10))
def test_the_graph_is_good_wherever_the_time_runs_out(seed):
    network, plain = circuit(seed)
    if (reduction := reduce(pose(network, None, None, None, None))) is None:
        return
    logic = LogicSimplifier(reduction.problem.graph, reduction.wanted, 1.0)
    truth = Truth(plain).log10
    for _ in logic.steps():
        graph = logic.graph()
        variables = [procnet.Variable(str(at), int(card)) for at, card in enumerate(graph.cards)]
        answer = procnet.probability(MarkovNetwork.from_graph(variables, graph))
        assert answer.log10.estimate == pytest.approx(truth, abs=1e-9)


def test_a_resumed_run_comes_to_the_same_graph_whatever_its_time(tmp_path, caplog):
    network, path = planted(0, 250, 3)[0], tmp_path / "run.pn"
    first = procnet.probability(network, max_minterms=20_000, save=path)
    later = procnet.resume(path, max_minterms=200_000)
    assert later.log10.lower >= first.log10.lower > -np.inf
    assert read_run(path)["sums"][0]["logic"] == pytest.approx(0.25, rel=0.01)
    assert not caplog.records


@pytest.mark.parametrize("seed", range(30))
def test_a_descent_agrees_with_the_sat_solver(seed):
    rng = np.random.default_rng(seed)
    rows = [rng.permutation(50)[: rng.choice([1] + [2] * 3 + [3] * 200)] + 3 for _ in range(205)]
    clauses = Clauses(*ragged([2 * row + rng.integers(2, size=len(row)) for row in rows]))
    descent = Descent(clauses, np.ones(60, bool))
    while not descent.is_refuted and descent.solution is None:
        descent.go_on(1e-5)
    solver = SatSolver(60, np.unique(clauses.variables >> 1))
    list(solver.load(*clauses))
    assert solver.solve() is not descent.is_refuted
    if not descent.is_refuted:
        holds = descent.solution[clauses.variables >> 1] == clauses.variables & 1
        assert np.logical_or.reduceat(holds, clauses.starts[:-1]).all()
        assert descent.solution[:3].all()
