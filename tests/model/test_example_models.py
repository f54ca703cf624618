"""The models that come with the project say what their descriptions do."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from model_oracle import weights

from procnet import Formula, InputError, load

MODELS = Path(__file__).parents[2] / "models"
random_mixed = runpy.run_path(str(MODELS / "random_mixed.py"))["random_mixed"]


def chance(network, event, given="true"):
    known = network.constrained(Formula(given))
    return weights(known.constrained(Formula(event)).graph, 0) / weights(known.graph, 0)


def test_party():
    party = load(MODELS / "party.toml")
    assert chance(party, "chris=goes & becky=stays") == 0
    # In bad weather: all go, all but Chris go, or neither Alex nor Chris goes.
    expected = 0.045 / (0.045 + 0.405 + 0.09)
    assert chance(party, "chris=goes", "weather=bad") == pytest.approx(expected)


def test_scheduling():
    term = load(MODELS / "scheduling.toml")
    assert chance(term, "ann_takes=databases", "bob_takes=both") == pytest.approx(1)
    assert chance(term, "ann_takes=ai", "ann_logic=fail") == 0


def test_linkage():
    family = load(MODELS / "linkage.toml")
    assert chance(family, "X13=aa", "X11=Aa & X12=Aa") == pytest.approx(0.25)
    phase = "L11f=a & L11m=A & L21f=b & L21m=B"
    assert chance(family, "L23f=B", f"{phase} & L13f=a") == pytest.approx(0.1)


def test_random_mixed_networks_have_their_parameters():
    network = random_mixed(12, 3, 2, 2, 5, 3, 0.4, seed=7)
    assert [len(parents) for parents in network.parents] == [0, 0] + [2] * 10
    assert {len(variable.states) for variable in network.variables} == {3}
    assert [np.shape(rule.tuples) for rule in network.constraints] == [(11, 3)] * 5
    again = random_mixed(12, 3, 2, 2, 5, 3, 0.4, seed=7)
    assert np.array_equal(network.graph.values, again.graph.values)
    with pytest.raises(InputError, match="S <= N"):
        random_mixed(2, 2, 1, 1, 1, 3, 0.5)
