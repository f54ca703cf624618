import csv
import itertools
import json

import numpy as np
import pytest
from click.testing import CliRunner
from oracle import Truth, random_case

import procnet
from procnet import BayesianNetwork, Factor, MarkovNetwork, Node
from procnet.cli.main import main
from procnet.core.policy import Policy
from procnet.solvers.sample import guided

ASIA, CYCLE = "models/asia.bif", "models/four_cycle.toml"


def frequencies(rows):
    table = np.zeros([len(variable.states) for variable in rows.variables])
    np.add.at(table, tuple(rows.codes.T), rows.weights)
    return table


def run(*arguments):
    return CliRunner().invoke(main, ["sample", *map(str, arguments)])


@pytest.mark.parametrize("seed", range(150))
def test_exact_rows_follow_the_joint_posterior(seed):
    network, evidence, likelihood = random_case(seed)
    truth, count = Truth(network, evidence, likelihood), 20000
    if not truth.possible:
        with pytest.raises(procnet.ImpossibleEvidence, match="impossible"):
            procnet.sample(network, count, evidence, likelihood=likelihood)
        return
    rows = procnet.sample(network, count, evidence, likelihood=likelihood, seed=seed)
    assert rows.exact and len(rows) == count and rows.log10_weights is None
    found, true = frequencies(rows), truth.joint(network.names)
    assert not found[true == 0].any()
    assert (abs(found - true) < 5 * np.sqrt(true / count) + 4 / count).all()


@pytest.mark.parametrize("seed", range(20))
def test_weighted_rows_follow_it_too(seed):
    rng, names = np.random.default_rng(seed), list("abcde")
    factors = [
        Factor(pair, rng.uniform(0.2, 1, (3, 3)) * (rng.random((3, 3)) > 0.08))
        for pair in itertools.combinations(names, 2)
    ]
    network = MarkovNetwork(dict.fromkeys(names, 3), factors)
    rows = procnet.sample(network, 50000, guide=9, seed=seed)
    effective, true = rows.notes["effective_samples"], Truth(network).joint(names)
    assert not rows.exact and len(rows) == 50000
    assert effective == pytest.approx(1 / (rows.weights**2).sum())
    assert (abs(frequencies(rows) - true) < 8 * np.sqrt(true / effective) + 1e-15).all()
    assert list(rows.to_pandas()) == [*names, "log10_weight"]
    with pytest.raises(procnet.InputError, match="do not fit"):
        procnet.sample(network, 5, guide=9, method="exact")


@pytest.mark.parametrize("width", [25, 1000])
@pytest.mark.parametrize("seed", range(6))
def test_a_shortlist_and_the_worlds_off_it_follow_it_too(seed, width, monkeypatch):
    """The narrow wave lists only part of the mass, and the wide one lists it all."""
    rng, names = np.random.default_rng(seed), list("abcde")
    nodes = [Node(name, 3, rng.dirichlet([5] * 3)) for name in names]
    for one, other in itertools.combinations(names, 2):
        chances = rng.uniform(0.3, 1, (3, 3)) * (rng.random((3, 3)) > 0.03)
        nodes.append(Node(one + other, 2, np.stack([chances, 1 - chances], -1), [one, other]))
    network, evidence = BayesianNetwork(nodes), {node.name: "0" for node in nodes[5:]}
    chosen, choose = [], guided.GuideChoice.choose
    monkeypatch.setattr(guided, "widest_wave", lambda *_: width)
    monkeypatch.setattr(guided, "_NARROWEST", 1)
    monkeypatch.setattr(guided, "_USEFUL", 0.9)
    monkeypatch.setattr(guided, "_TRUSTED", 0.9)
    monkeypatch.setattr(
        guided.GuideChoice, "choose", lambda at: chosen.append(choose(at)) or chosen[0]
    )
    rows = procnet.sample(network, 50000, evidence, variables=names, guide=2, max_minterms=10**5)
    assert rows.exact if width == 1000 else 0.05 < chosen[0].unlisted < 0.9
    found, true = frequencies(rows), Truth(network, evidence).joint(names)
    assert not found[true == 0].any()
    assert (abs(found - true) < 6 * np.sqrt(true * (rows.weights**2).sum()) + 2e-4).all()
    if not rows.exact:
        assert rows.notes["effective_samples"] < chosen[0].unlisted ** -2


def test_rare_faults_among_deterministic_gates_are_found():
    network = procnet.load("circuit")
    evidence = procnet.load_evidence("models/circuit.json", network)
    assert procnet.sample(network, 10, evidence, max_minterms=5 * 10**6).exact  # By logic.
    rows = procnet.sample(network, 4000, evidence, max_minterms=5 * 10**6, policy=Policy(logic=0))
    column = dict(zip(network.names, rows.codes.T, strict=True))
    for node in network.nodes:
        assert node.table[tuple(column[at] for at in (*node.parents, node.name))].all()
    assert all((rows[name] == state).all() for name, state in evidence.items())
    assert rows.notes["effective_samples"] > 300
    gates = [at.name for at in network.variables if "sound" in at.states]
    answer = procnet.query(network, gates, evidence, tol=0.02, max_minterms=10**8)
    for gate in gates:
        share, bound = rows.weights @ (rows[gate] == "sound"), answer[gate]["sound"]
        assert bound.lower - 0.04 < share < bound.upper + 0.04 < bound.lower + 0.1


def test_a_prior_is_exact_however_wide():
    rng = np.random.default_rng(0)
    nodes = [Node(f"x{at}", 2, [0.5, 0.5]) for at in range(100)]
    for at in range(2000):
        parents = [f"x{parent}" for parent in rng.choice(100, 2, replace=False)]
        nodes.append(Node(f"y{at}", 2, np.eye(2)[[0, 1, 1, 0]], parents))
    rows = procnet.sample(BayesianNetwork(nodes), 300)
    one, other = (rows[name] for name in nodes[-1].parents)
    assert rows.exact and ((one != other) == (rows["y1999"] == "1")).all()


def test_constraints_hold_in_every_row():
    network, rule = procnet.load(ASIA), "lung=yes | tub=yes | asia=yes | bronc=yes"
    frame = procnet.sample(network, 20000, given=rule).to_pandas()
    assert (frame[["lung", "tub", "asia", "bronc"]] == "yes").any(axis=1).all()
    true = procnet.query(network, "xray", given=rule)["xray"]["yes"].estimate
    assert (frame["xray"] == "yes").mean() == pytest.approx(true, abs=0.01)


def test_rows_depend_on_the_seed_alone():
    def codes(count, **options):
        return procnet.sample(procnet.load(ASIA), count, {"dysp": "yes"}, **options).codes

    first = codes(10000, threads=1)
    assert (first == codes(20000, threads=3)[:10000]).all()
    assert (first != codes(10000, seed=1)).any()


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [
        (-1, {}, "whole number"),
        (2.5, {}, "whole number"),
        (10**15, {}, "more than the memory"),
        (5, {"method": "gibbs"}, "auto or exact"),
        (5, {"variables": ["lungs"]}, "lung"),
    ],
)
def test_bad_requests_are_refused(count, options, message):
    with pytest.raises(procnet.InputError, match=message):
        procnet.sample(procnet.load(ASIA), count, **options)


def test_the_command_writes_the_same_rows(tmp_path):
    rows = procnet.sample(procnet.load(CYCLE), 5000, guide=2).to_dict()
    arguments = [CYCLE, "-n", 5000, "--guide", 2]
    assert json.loads(run(*arguments, "--json").stdout)["rows"] == rows["rows"]
    assert "log10_weight" in run(*arguments, "-o", tmp_path / "rows.csv").stderr
    header, *written = csv.reader((tmp_path / "rows.csv").read_text().splitlines())
    assert header == rows["columns"]
    assert [[*row[:-1], float(row[-1])] for row in written] == rows["rows"]
    assert run(ASIA, "xray", "lung", "-n", 0).stdout == "xray,lung\n"


def test_names_stay_text(tmp_path):
    procnet.save(BayesianNetwork([Node("=1+1", ["@a,b", "c"], [1, 0])]), tmp_path / "odd.toml")
    assert run(tmp_path / "odd.toml", "-n", 1).stdout == "'=1+1\n\"'@a,b\"\n"


def test_endless_dead_ends_are_an_error_that_leaves_the_old_file(tmp_path):
    names = [f"pigeon{at}" for at in range(6)]
    apart = [Factor(pair, 1 - np.eye(5)) for pair in itertools.combinations(names, 2)]
    procnet.save(MarkovNetwork(dict.fromkeys(names, 5), apart), tmp_path / "holes.uai")
    (out := tmp_path / "rows.csv").write_text("old")
    result = run(tmp_path / "holes.uai", "--guide", 25, "--time", 0, "-o", out)
    assert result.exit_code == 2 and "dead ends" in result.stderr
    assert run(tmp_path / "holes.uai", "--guide", 25, "--time", 0).stdout == ""
    assert run(tmp_path / "holes.uai", "-o", out).exit_code == 3
    assert out.read_text() == "old"
