"""Writing and reading back, refusing what a format would lose, and `procnet convert`."""

import numpy as np
import pytest
from click.testing import CliRunner
from format_oracle import KILN, SAMPLES, described, joint, networks
from hypothesis import given, settings
from numpy.testing import assert_allclose

from procnet.cli.convert import command
from procnet.errors import InputError
from procnet.formats import limits, load, read_model, save, write_model
from procnet.formats.text import decode
from procnet.model.bayesian import BayesianNetwork, Node
from procnet.model.constraints import Clause, Predicate
from procnet.model.markov import Factor, MarkovNetwork
from procnet.model.noisy import NoisyMax, NoisyOr

DIRECTED = ["bif", "net", "toml", "xdsl", "xmlbif"]


def again(network, kind):
    return read_model(decode("".join(write_model(network, kind)).encode()), kind)


def noisy(count, states=("yes", "no")):
    causes = [Node(f"c{place}", ["yes", "no"], [0.3, 0.7]) for place in range(count)]
    gate = NoisyOr(np.linspace(0.2, 0.9, count), leak=0.1)
    return BayesianNetwork([*causes, Node("e", states, gate, [each.name for each in causes])])


@given(networks())
def test_a_bayesian_network_comes_back_the_same(network):
    for kind in DIRECTED:
        assert described(again(network, kind)) == described(network), kind
    back = again(network, "uai")
    assert back.parents == network.parents
    assert back.graph.values.tolist() == network.graph.values.tolist()


@settings(max_examples=50)
@given(networks("diagram"))
def test_a_diagram_comes_back_the_same(diagram):
    for kind in DIRECTED[1:]:
        assert described(again(diagram, kind)) == described(diagram), kind


@settings(max_examples=50)
@given(networks("markov"))
def test_a_markov_network_comes_back_the_same(network):
    assert described(again(network, "toml")) == described(network)
    assert all(map(np.array_equal, again(network, "uai").graph, network.graph))


@pytest.mark.parametrize("name", ["roof_v1.toml", "seats_v1.toml", "roof.xdsl"])
def test_our_format_holds_everything(name):
    network = load(SAMPLES / name)
    assert described(again(network, "toml")) == described(network)


def test_clauses_and_predicates_are_saved_as_formulas():
    rules = Clause({"Heat": "low"}, {"Pot": "whole"}), Predicate(["Clay"], lambda clay: "e" in clay)
    network = load(SAMPLES / "kiln.bif").constrained(*rules)
    assert_allclose(joint(again(network, "toml")), joint(network))
    assert joint(again(load(SAMPLES / "gate.cnf"), "toml")).sum() == pytest.approx(4)


def test_rows_kept_as_written_stay_so():
    network = read_model("BAYES 1 2 1 1 0 2 0.5 0.495")
    for kind in ("toml", "uai"):
        assert joint(again(network, kind)).sum() == pytest.approx(0.995)


@pytest.mark.parametrize("kind", [*DIRECTED, "uai"])
@pytest.mark.parametrize("states", [("yes", "no"), ("no", "yes")])
def test_a_noisy_node_keeps_its_distribution(kind, states):
    assert_allclose(joint(again(noisy(3, states), kind)), joint(noisy(3, states)))


def test_a_wide_noisy_node_is_never_expanded():
    for kind in ("toml", "xdsl"):
        assert isinstance(again(noisy(30), kind).nodes[-1].table, NoisyMax)
    with pytest.raises(InputError, match=r"full table of 'e'.*limit"):
        again(noisy(30), "bif")


def test_logarithms_become_weights_only_if_they_fit():
    def network(power):
        return MarkovNetwork({"a": 2}, [Factor("a", [-np.inf, power], in_logs=True)])

    assert_allclose(joint(again(network(2), "uai")), [0, np.e**2])
    with pytest.raises(InputError, match="logarithms"):
        again(network(-900), "uai")


@pytest.mark.parametrize(
    ("source", "target", "cause"),
    [
        ("roof.net", "out.bif", "decisions"),
        ("roof.net", "out.uai", "decisions"),
        ("roof_v1.toml", "out.xdsl", "constraints"),
        ("gate.cnf", "out.uai", "constraints"),
        ("kiln.fg", "out.net", "Markov network"),
        ("kiln.bif", "out.dne", "must end in"),
    ],
)
def test_a_refusal_leaves_the_old_file(tmp_path, source, target, cause):
    (path := tmp_path / target).write_text("precious")
    with pytest.raises(InputError, match=cause):
        save(load(SAMPLES / source), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize("name", [" padded", "bell\a"])
def test_a_failure_half_way_leaves_the_old_file(tmp_path, name):
    (path := tmp_path / "out.xml").write_text("precious")
    with pytest.raises(InputError, match="cannot hold"):
        save(BayesianNetwork([Node("fine", 1, [1]), Node(name, 1, [1])]), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["precious"]


def test_a_file_too_large_to_load_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        save(noisy(8), tmp_path / "out.bif")
    assert not any(tmp_path.iterdir())


def test_saving_keeps_links_and_permissions(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link.BIF.GZ").symlink_to(real)
    save(load(SAMPLES / "kiln.net"), link)
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o600
    assert real.read_bytes()[:2] == b"\x1f\x8b"
    assert_allclose(joint(load(link)), KILN)


def convert(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).output


def test_convert_changes_the_format_and_the_form(tmp_path):
    convert(SAMPLES / "kiln.fg", tmp_path / "out.bif", "--as", "bayes")
    assert_allclose(joint(load(tmp_path / "out.bif")), KILN)


def test_convert_names_the_evidence_that_stands_for_the_constraints(tmp_path):
    (rules := tmp_path / "rules.txt").write_text("Heat=low | Pot=whole")
    out = tmp_path / "out.uai"
    said = convert(SAMPLES / "kiln.bif", out, "--constraints", rules, "--as", "auxiliary")
    assert said.endswith("-e 3=1\n")
    assert_allclose(joint(load(out))[..., 1], KILN * [[1, 1], [1, 0]])
