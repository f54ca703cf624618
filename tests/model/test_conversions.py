"""Each form of a network has the distribution of the original."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from model_oracle import joint, random_network, seeds, weights, with_constraints, worlds

from procnet import (
    BayesianNetwork,
    Clause,
    Decision,
    Factor,
    Formula,
    ImpossibleEvidence,
    InfluenceDiagram,
    InputError,
    MarkovNetwork,
    Node,
    convert,
    log_linear,
)
from procnet.model.conversions import auxiliary
from procnet.model.structure import moral_graph


def mixed(rng):
    return with_constraints(rng, random_network(rng, 6, awkward=True))


@pytest.mark.parametrize("form", ["markov", "pairwise", "chordal"])
@settings(max_examples=50)
@given(seeds)
def test_markov_forms_keep_every_weight(form, rng):
    network = mixed(rng)
    result = convert(network, form)
    assert isinstance(result, MarkovNetwork) and not result.constraints
    assert result.variables[:6] == network.variables
    np.testing.assert_allclose(weights(result.graph, 6), weights(network.graph, 6))
    if form == "pairwise":
        assert all(len(factor.variables) <= 2 for factor in result.factors)
    if form == "chordal":
        graph = moral_graph(result)
        scopes = [frozenset(factor.variables) for factor in result.factors if factor.variables]
        assert nx.is_chordal(graph) and set(scopes) == set(map(frozenset, nx.find_cliques(graph)))


@given(seeds)
def test_the_bayesian_form_keeps_the_distribution(rng):
    network = mixed(rng)
    result = convert(network, "bayes")
    assert isinstance(result, BayesianNetwork) and not result.constraints
    np.testing.assert_allclose(weights(result.graph, 6), joint(network))


@given(seeds)
def test_the_auxiliary_network_keeps_every_weight_under_its_evidence(rng):
    network = mixed(rng)
    plain, evidence = auxiliary(network)
    assert type(plain) is type(network) and not plain.constraints
    assert len(evidence) == len(network.constraints)
    observed = plain.constrained(*(Clause([finding]) for finding in evidence.items()))
    np.testing.assert_allclose(weights(observed.graph, 6), weights(network.graph, 6))
    np.testing.assert_allclose(weights(plain.graph, 6), weights(network.unconstrained_graph, 6))


def test_added_names_are_fresh():
    network = MarkovNetwork({"constraint_1": 2}).constrained(Formula("constraint_1 = 1"))
    assert convert(network, "auxiliary").names == ("constraint_1", "constraint_2")


def test_rows_kept_as_written_are_normalised_as_a_whole():
    nodes = [Node("a", 2, [0.5, 0.5]), Node("b", 2, [[0.5, 0.495], [0.5, 0.505]], ["a"])]
    network = BayesianNetwork(nodes, as_written=True)
    assert convert(network, "bayes").nodes[0].table == pytest.approx([0.4975, 0.5025])


def test_log_linear_weights():
    variables = {f"x{place}": 2 for place in range(8)}
    features = [
        (1.5, "x0 = x1"),
        (-0.7, Clause(dict.fromkeys(variables, 1))),
        (2, Factor(["x3", "x2"], [[0, -1], [2, 0.5]])),
    ]
    expected = [
        1.5 * (w["x0"] == w["x1"])
        - 0.7 * ("1" in w.values())
        + 2 * [[0, -1], [2, 0.5]][int(w["x3"])][int(w["x2"])]
        for w in worlds(MarkovNetwork(variables))
    ]
    found = weights(log_linear(variables, features).graph, 8)
    np.testing.assert_allclose(found.ravel(), np.exp(expected))


def test_weights_too_large_to_exponentiate():
    variables = {"a": 2, "b": 2, "c": 2}
    network = log_linear(variables, [(5000, "a=1 & b=1 | c=1"), (-4999, "c=1 | b=1 & a=1")])
    expected = joint(log_linear(variables, [(1, "a=1 & b=1 | c=1")]))
    np.testing.assert_allclose(joint(convert(network, "bayes")), expected)
    np.testing.assert_allclose(joint(convert(network, "chordal")), expected)
    assert convert(network, "pairwise").graph.values.max() == 5000
    with pytest.raises(InputError, match="round a probability of 'a' to zero"):
        convert(log_linear(variables, [(5000, "a=1")]), "bayes")


@pytest.mark.parametrize("feature", [(np.nan, "a=1"), ("1", "a=1"), (1e308, Factor("a", [0, 9]))])
def test_a_weight_must_be_finite(feature):
    with pytest.raises(InputError, match="finite"):
        log_linear({"a": 2}, [feature])


def test_refusals():
    names = [f"x{place}" for place in range(70)]
    pairs = [Factor(pair, np.ones((2, 2))) for pair in combinations(names, 2)]
    dense = MarkovNetwork(dict.fromkeys(names, 2), pairs)
    for form in "bayes", "chordal":
        with pytest.raises(InputError, match="table entries"):
            convert(dense, form)
    wide = MarkovNetwork(dict.fromkeys("abc", 90), [Factor(list("abc"), np.ones(90**3))])
    with pytest.raises(InputError, match="table entries"):
        convert(wide, "pairwise")
    with pytest.raises(InputError, match="The forms are"):
        convert(dense, "markow")
    with pytest.raises(InputError, match="keeps its decisions"):
        convert(InfluenceDiagram([], [Decision("go", 2)]), "markov")
    with pytest.raises(ImpossibleEvidence):
        convert(MarkovNetwork({"a": 2}).constrained(Formula("a=0 & a=1")), "bayes")
