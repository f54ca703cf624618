"""A short, seeded run of scripts/fuzz.py."""

import runpy
from itertools import islice
from pathlib import Path

import pytest

FUZZ = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "fuzz.py"))


@pytest.mark.parametrize("parser", FUZZ["parsers"]())
def test_a_damaged_file_gives_a_result_or_an_input_error(parser):
    _, samples = FUZZ["parsers"]()[parser]
    assert all(FUZZ["accepts"](parser, sample) for sample in samples)
    outcomes = {FUZZ["accepts"](parser, data) for data in islice(FUZZ["mutants"](samples, 1), 600)}
    assert outcomes == {True, False}
