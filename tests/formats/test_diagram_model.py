"""Influence diagrams built in code."""

import numpy as np
import pytest
from format_oracle import best_utility, joint

from procnet.errors import InputError
from procnet.model.bayesian import Node
from procnet.model.decisions import Decision, InfluenceDiagram, Utility
from procnet.model.formula import Formula

RAIN = Node("rain", ["yes", "no"], [0.3, 0.7])
WET = Node("wet", ["yes", "no"], [[0, 1], [1, 0], [0, 1], [0, 1]], ["rain", "coat"])
COAT = Decision("coat", ["on", "off"], known=["RAIN"])
COMFORT = Utility("comfort", ["wet", "coat"], [0, 0, 6, 10])


def test_the_graph_holds_the_chance_tables_alone():
    diagram = InfluenceDiagram([RAIN, WET], [COAT], [COMFORT])
    assert diagram.names == ("rain", "wet", "coat")
    assert diagram.order == (0, 2, 1)
    assert diagram.decisions[0].known == ("rain",)
    assert joint(diagram).sum((0, 1)) == pytest.approx([1, 1])
    assert best_utility(diagram) == pytest.approx(0.3 * 6 + 0.7 * 10)
    assert joint(diagram.constrained(Formula("wet=no"))).sum((0, 1)) == pytest.approx([1, 0.7])


@pytest.mark.parametrize(
    ("decision", "utility", "cause"),
    [
        (Decision("coat", 2, ["wet"]), COMFORT, "cycle"),
        (Decision("coat", 2, ["ran"]), COMFORT, "Did you mean 'rain'"),
        (COAT, Utility("rain", [], 1), "two nodes are named 'rain'"),
        (COAT, Utility("comfort", ["wet"], [1, 2, 3]), "shape"),
        (COAT, Utility("comfort", ["wet"], [1, np.inf]), "finite"),
    ],
)
def test_faults(decision, utility, cause):
    with pytest.raises(InputError, match=cause):
        InfluenceDiagram([RAIN, WET], [decision], [utility])
