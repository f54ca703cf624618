import pytest

import procnet
from procnet.formats.examples import examples
from procnet.views.layout import lay_out


@pytest.mark.parametrize("name", examples())
def test_nodes_do_not_overlap_and_arcs_point_down(name):
    network = procnet.load(name)
    spots, arcs, ties = lay_out(network)
    assert len(set(spots)) == len(spots) >= len(network.variables)
    assert len(arcs) == sum(map(len, getattr(network, "parents", ())))
    assert all(spots[parent][1] < spots[child][1] for parent, child in arcs)
    assert {end for tie in ties for end in tie} >= {*range(len(network.variables), len(spots))}
