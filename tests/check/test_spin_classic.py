"""SPIN on the generated models of the classic network, and on broken versions of them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import procnet
from procnet import BayesianNetwork, Node
from procnet.check import promela

DIAMOND = Path("spec/diamond.pml").read_text()


def verified(model, folder):
    """The verifier's first error, or None."""
    if not (shutil.which("spin") and shutil.which("gcc")):
        pytest.skip("needs SPIN: apt-get install spin gcc")
    (folder / "model.pml").write_text(model)
    for command in (["spin", "-a", "model.pml"], ["gcc", "-w", "-DSAFETY", "-o", "pan", "pan.c"]):
        subprocess.run(command, cwd=folder, check=True)
    output = subprocess.check_output(["./pan", "-m100000", "-w20"], cwd=folder, text=True)
    assert "max search depth too small" not in output
    if re.search(r"errors: (\d+)", output)[1] == "0":
        assert "Search not completed" not in output
        return None
    return re.search(r"pan:1: (.*)", output)[1]


def test_the_diamond_in_spec_is_what_the_generator_makes():
    assert promela(procnet.load("models/diamond.bif")) == DIAMOND


def test_the_diamond_holds(tmp_path):
    assert "assert(completed == 16)" in DIAMOND
    assert verified(DIAMOND, tmp_path) is None


def test_three_states_three_parents_evidence_and_odd_names(tmp_path):
    network = BayesianNetwork(
        [
            Node("a */ b", 3, [0.2, 0.3, 0.5]),
            Node("do", 2, [[0.5, 0.5]] * 3, ["a */ b"]),
            Node("é\n", 2, [0.5, 0.5]),
            Node("sink", 2, [[0.5, 0.5]] * 12, ["a */ b", "do", "é\n"]),
            Node("alone", 1, [1.0]),
        ]
    )
    model = promela(network, {"é\n": "1", "sink": "0"})
    assert "assert(completed == 6)" in model
    assert verified(model, tmp_path) is None


SEND = "  send(2, channel2, (joined | 2));"
FAULTS = {
    "dropped": ("channel!!message", "if :: channel!!message :: number == 2 fi", "received"),
    "never generated": (SEND, "", "generated"),
    "duplicate": (SEND, SEND + SEND, "delivered"),
    "clashing keys": (" && AGREE(key2, key3, 1)", "", "assertion violated"),
    "closed early": ("  emit0(0);", "  channel0!!END; emit0(0);", "assertion violated"),
    "never closed": ("  channel4!!END;", "", "invalid end state"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_spin_catches_a_fault(fault, tmp_path):
    right, wrong, complaint = FAULTS[fault]
    assert DIAMOND.count(right) == 1
    assert complaint in verified(DIAMOND.replace(right, wrong), tmp_path)


def test_a_large_model_is_refused():
    with pytest.raises(procnet.InputError, match="too large for SPIN"):
        promela(procnet.load("models/asia.bif"))
