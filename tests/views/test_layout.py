import pytest

import procnet
from procnet.formats.examples import examples
from procnet.views.layout import lay_out


@pytest.mark.parametrize("name", examples())
def test_nodes_do_not_overlap_and_arcs_point_down(name):
    network = procnet.load(name)
    (spots, arcs, ties), utilities = lay_out(network), getattr(network, "utilities", ())
    named = len(network.variables) + len(utilities)
    assert len(set(spots)) == len(spots) >= named
    families = [*getattr(network, "parents", ()), *(at.parents for at in utilities)]
    assert len(arcs) == sum(map(len, families))
    assert all(spots[parent][1] < spots[child][1] for parent, child in arcs)
    assert {end for tie in ties for end in tie} >= {*range(named, len(spots))}
