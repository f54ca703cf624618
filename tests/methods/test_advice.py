import json

import numpy as np
import pytest
from click.testing import CliRunner
from oracle import Truth, check_interval, random_case

import procnet
from procnet.cli.main import main
from procnet.queries import advise

ASIA = "models/asia.bif"


def entropy(table):
    return -(table[table > 0] * np.log2(table[table > 0])).sum()


@pytest.mark.parametrize(
    "options",
    [{}, {"guide": 1, "max_minterms": 60}, {"method": "weighting", "max_minterms": 5000}],
)
def test_it_agrees_with_enumeration(options):
    checked = 0
    for seed in range(100):
        network, evidence, likelihood = random_case(seed)
        truth, target = Truth(network, evidence, likelihood), network.names[0]
        if target in evidence:
            continue
        try:
            advice = procnet.advise(network, target, evidence, likelihood=likelihood, **options)
        except procnet.ImpossibleEvidence:
            assert not truth.possible
            continue
        json.dumps(advice.to_dict(), allow_nan=False)
        assert repr(advice) and (options or advice.exact)
        if not truth.possible:
            continue
        assert {at.variable for at in advice.observe} == {*network.names} - {target, *evidence}
        assert len(advice.findings) == len(evidence) + len(likelihood)
        pairs = []
        for name, bits in advice.observe:
            apart = entropy(truth.joint([target])) + entropy(truth.joint([name]))
            pairs.append((bits, max(apart - entropy(truth.joint([target, name])), 0)))
        for name, state, moved, _ in advice.findings:
            hard, soft = dict(evidence), dict(likelihood)
            del (soft if state is None else hard)[name]
            change = Truth(network, hard, soft).joint([target]) - truth.joint([target])
            pairs.append((moved, min(abs(change).sum() / 2, 1)))
        for bound, true in pairs:
            check_interval(bound, true)
            assert not advice.exact or bound.upper - bound.lower < 1e-6
            checked += 1
    assert checked > 150


def test_the_command_ranks_the_named_candidates_and_the_findings():
    arguments = ["advise", ASIA, "lung", "asia", "xray", "-e", "dysp=yes", "-e", "smoke=no"]
    answer = json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)
    assert [at["variable"] for at in answer["observe"]] == ["xray", "asia"]
    assert [at["variable"] for at in answer["findings"]] == ["smoke", "dysp"]
    assert "smoke=no" in CliRunner().invoke(main, arguments).stdout


def test_an_observed_target_and_impossible_evidence_are_refused():
    network = procnet.load(ASIA)
    with pytest.raises(procnet.InputError, match="observed"):
        procnet.advise(network, "lung", {"lung": "yes"})
    with pytest.raises(procnet.ImpossibleEvidence):
        procnet.advise(network, "xray", {"lung": "yes", "either": "no"})


def test_ctrl_c_prints_what_is_known(monkeypatch):
    answers = [procnet.query]

    def once(*arguments, **options):
        if not answers:
            raise KeyboardInterrupt
        return answers.pop()(*arguments, **options)

    monkeypatch.setattr(advise, "query", once)
    result = CliRunner().invoke(main, ["advise", ASIA, "lung", "--json"])
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["stop"]) == (130, "interrupted")
    assert answer["posterior"]["yes"]["estimate"] == pytest.approx(0.055)
    assert all("estimate" not in at["bits"] for at in answer["observe"])
