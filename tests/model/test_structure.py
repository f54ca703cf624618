"""Answers read from graphs, against the numbers, NetworkX and enumeration."""

import json
from itertools import combinations, pairwise, permutations
from pathlib import Path

import networkx as nx
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from model_oracle import holds, joint, pick, random_network, seeds, with_constraints

from procnet import Allowed, Clause, Formula, InputError, MarkovNetwork, load
from procnet.cli.independent import command
from procnet.model import structure

MODELS = Path(__file__).parents[2] / "models"


def random_dag(rng, count, density):
    names = pick(rng, [f"v{place}" for place in range(count)], count)
    dag = nx.empty_graph(sorted(names), nx.DiGraph)
    dag.add_edges_from(pair for pair in combinations(names, 2) if rng.random() < density)
    return dag


def true_in(network, table, *groups):
    return holds(table, *([network.index(name) for name in group] for group in groups))


@given(seeds)
def test_separation_is_sound_and_complete_on_generic_numbers(rng):
    network = random_network(rng)
    table = joint(network)
    for _ in range(10):
        x, y, *observed = pick(rng, network.names, rng.integers(2, 6))
        answer = structure.independent(network, x, y, observed)
        assert bool(answer) == true_in(network, table, [x], [y], observed)


@settings(max_examples=60)
@given(seeds)
def test_every_stated_independency_holds_in_a_mixed_network(rng):
    network = with_constraints(rng, random_network(rng, awkward=rng.random() < 0.5))
    table = joint(network)
    for kind in "local", "pairwise", "global":
        for statement in structure.independencies(network, kind):
            assert true_in(network, table, *statement)
            assert structure.independent(network, *statement)
    for name in network.names:
        blanket = structure.markov_blanket(network, name)
        assert set(blanket) == set(structure.moral_graph(network)[name])
        assert true_in(network, table, [name], set(network.names) - {name, *blanket}, blanket)


@settings(max_examples=200)
@given(seeds)
def test_the_trail_is_active_and_networkx_agrees(rng):
    dag = random_dag(rng, 10, 0.25)
    x, other, y, *observed = pick(rng, list(dag), rng.integers(3, 8))
    answer = structure.independent(dag, [x, other], y, observed)
    assert bool(answer) == nx.is_d_separator(dag, {x, other}, y, set(observed))
    if not answer:
        trail, arrows = answer.trail, answer.arrows
        assert trail[0] in (x, other) and trail[-1] == y and len(set(trail)) == len(trail)
        for pair, arrow in zip(pairwise(trail), arrows, strict=True):
            assert dag.has_edge(*(pair if arrow == "->" else pair[::-1]))
        for node, turn in zip(trail[1:], pairwise(arrows), strict=False):
            below = {node, *nx.descendants(dag, node)}
            assert below & set(observed) if turn == ("->", "<-") else node not in observed


def test_each_part_of_a_constraint_ties_its_own_variables():
    network = MarkovNetwork({f"x{place}": 2 for place in range(3000)})
    network = network.constrained(
        Clause(dict.fromkeys(network.names[:2997], 1)), Formula("x2996 = x2997 & x2998 = x2999")
    )
    assert "x0 -- x2996 -- x2997" in str(structure.independent(network, "x0", "x2997"))
    assert structure.independent(network, "x0", "x2997", "x2996")
    assert structure.independent(network, "x2997", "x2998")
    assert sorted(structure.factor_graph(network).degree(n) for n in range(3)) == [2, 2, 2997]


@settings(max_examples=30)
@given(seeds)
def test_the_equivalence_class_is_the_union_of_equivalent_graphs(rng):
    dag = random_dag(rng, 6, 0.45)

    def immoralities(arcs):
        return {
            (a, b, child)
            for a, child in arcs
            for b, other in arcs
            if other == child and a < b and (a, b) not in arcs and (b, a) not in arcs
        }

    turned = {
        frozenset(tuple(sorted(arc, key=order.index)) for arc in dag.edges)
        for order in permutations(dag)
    }
    own = immoralities(set(dag.edges))
    expected = {arc for arcs in turned if immoralities(arcs) == own for arc in arcs}
    assert set(structure.equivalence_class(dag).edges) == expected


@settings(max_examples=50)
@given(seeds)
def test_triangulation_and_the_junction_tree(rng):
    dag = random_dag(rng, 14, 0.17)
    moral, chordal = structure.moral_graph(dag), structure.triangulated_graph(dag)
    assert nx.utils.graphs_equal(moral, nx.moral_graph(dag))
    assert nx.is_chordal(chordal) and all(chordal.has_edge(*edge) for edge in moral.edges)
    assert nx.utils.graphs_equal(structure.triangulated_graph(chordal), chordal)
    tree = structure.junction_tree(dag)
    assert nx.is_forest(tree)
    assert set(map(frozenset, tree)) == set(map(frozenset, nx.find_cliques(chordal)))
    for name in dag:
        assert nx.is_connected(tree.subgraph(clique for clique in tree if name in clique))


@settings(max_examples=40)
@given(seeds)
def test_minimal_imaps_are_imaps_and_minimal(rng):
    network = with_constraints(rng, random_network(rng, 4, awkward=rng.random() < 0.5))
    table, order = joint(network), pick(rng, network.names, 4)

    def is_true(graph):
        claims = structure.independencies(graph, "global")
        expected = all(true_in(network, table, *claim) for claim in claims)
        assert structure.is_imap(graph, network) == expected
        return expected

    directed = structure.minimal_imap(network, order)
    assert all(order.index(a) < order.index(b) for a, b in directed.edges)
    for graph in directed, structure.minimal_imap(network):
        assert is_true(graph)
        assert not any(is_true(nx.restricted_view(graph, [], [edge])) for edge in graph.edges)


def test_with_zeros_the_pairwise_graph_is_not_enough():
    copies = MarkovNetwork(dict.fromkeys("abc", 2)).constrained(
        Allowed(list("abc"), [[0, 0, 0], [1, 1, 1]])
    )
    assert nx.is_tree(structure.minimal_imap(copies))


def test_no_bayesian_network_maps_the_four_cycle_perfectly():
    cycle = load(MODELS / "four_cycle.toml")
    assert structure.is_perfect_map(cycle, cycle)
    for order in permutations(cycle.names):
        assert not structure.is_perfect_map(structure.minimal_imap(cycle, order), cycle)


def test_no_markov_network_maps_the_student_perfectly():
    student = load(MODELS / "student.bif")
    assert structure.is_perfect_map(student, student)
    undirected = structure.minimal_imap(student)
    assert nx.utils.graphs_equal(undirected, structure.moral_graph(student))
    assert not structure.is_perfect_map(undirected, student)


def test_refusals():
    large, small = (MarkovNetwork({f"x{n}": 2 for n in range(count)}) for count in (40, 2))
    for ask, message in [
        (lambda: structure.independencies(large, "global"), "at most 10"),
        (lambda: structure.independencies(large, "all"), "local, pairwise or global"),
        (lambda: structure.minimal_imap(large), "65,536 joint states"),
        (lambda: structure.minimal_imap(small, ["x0", "x0"]), "each of 'x0', 'x1' once"),
        (lambda: structure.is_imap(nx.DiGraph(["ab", "ba"]), small), "cycle"),
        (lambda: structure.equivalence_class(small), "needs a Bayesian network"),
        (lambda: structure.independent(small, "x0", "xx1"), "Did you mean 'x1'"),
    ]:
        with pytest.raises(InputError, match=message):
            ask()


def test_the_command():
    def run(*options):
        arguments = [str(MODELS / "student.bif"), "difficulty", "intelligence", *options]
        return CliRunner().invoke(command, arguments).output

    assert json.loads(run("--json")) == {"independent": True}
    assert json.loads(run("--json", "--observed", "letter")) == {"independent": False}
    assert "difficulty -> grade <- intelligence" in run("--observed", "letter")
