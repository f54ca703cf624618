import math
from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from procnet import Bound
from procnet.views import digits


def ends(figure):
    return [Decimal(text) for text in figure.interval[1:-1].split(", ")]


@st.composite
def bounds(draw, numbers):
    lower, guess, upper = sorted(draw(numbers) for _ in range(3))
    if draw(st.booleans()):  # Three numbers drawn apart are seldom close.
        upper = min(lower + abs(lower) * 10.0 ** -draw(st.integers(1, 16)), upper)
    stderr = draw(st.none() | st.floats(0, 1))
    return Bound(lower, draw(st.sampled_from([None, min(guess, upper)])), upper, stderr)


@settings(max_examples=500)
@given(bounds(st.floats(0, 1)) | bounds(st.floats(-1e300, 1e300)))
def test_a_printed_interval_holds_the_bound_and_little_more(bound):
    figure = digits.quantity(bound)
    if figure.value:
        for end in (bound.lower, bound.upper):
            assert float(figure.value) == pytest.approx(end, rel=1e-5, abs=1e-289)
        return
    lower, upper = map(Fraction, ends(figure))
    assert lower <= Fraction(bound.lower) <= Fraction(bound.upper) <= upper
    assert upper - lower <= (Fraction(bound.upper) - Fraction(bound.lower)) * Fraction(6, 5)
    assert not figure.guess or figure.guess.startswith("~")


@settings(max_examples=300)
@given(bounds(st.floats(-5000, 5000).map(lambda at: round(at, 12))))
def test_a_printed_power_holds_the_bound(bound):
    figure = digits.power(bound)
    if figure.value:
        assert float(Decimal(figure.value).log10()) == pytest.approx(bound.lower, abs=1e-5)
    else:
        lower, upper = ends(figure)
        assert lower > 0 and lower.log10() <= bound.lower and bound.upper <= upper.log10()


@pytest.mark.parametrize(
    ("bound", "text"),
    [
        (Bound(0.12345, 0.2, 0.34111), "[0.12, 0.35] ~0.200"),
        (Bound(0.0, None, 1.0), "[0, 1]"),
        (Bound(0.0, 0.31234, 1.0, 0.0031), "[0, 1] ~0.312 ± 0.004"),
        (Bound(1.234e-12, None, 5.61e-12), "[1.2e-12, 5.7e-12]"),
        (Bound(0.4999999, 0.5, 0.5000002), "[0.49999989, 0.50000021]"),
        (Bound(0.25 - 1e-14, 0.9, 0.25 + 1e-14), "0.250000"),
    ],
)
def test_probabilities(bound, text):
    assert str(digits.probability(bound)) == text


def test_a_rare_exact_probability_keeps_its_digits():
    rare = Bound(3e-40 * (1 - 1e-13), 3e-40, 3e-40 * (1 + 1e-13))
    assert digits.probability(rare, exact=True).value == "3.000e-40"


def test_a_known_number_has_the_digits_that_its_bounds_support():
    assert digits.quantity(Bound(-1234.5678913, None, -1234.5678912)).value == "-1234.567891"
    assert digits.quantity(Bound(1234.5671, None, 1234.5673), exact=True).value == "1234.567"
    assert digits.probability(Bound(1e-20, 2e-20, 3e-20), exact=True).interval


def test_numbers_beyond_a_float():
    assert str(digits.power(Bound(-900.0, -900.0, -900.0))) == "1e-900"
    assert str(digits.power(Bound(-math.inf, None, 1234.5))) == "[0, 3.2e+1234]"
    assert str(digits.power(Bound(*[-math.inf] * 3), exact=True)) == "0"
    assert str(digits.quantity(Bound(-math.inf, None, -3.14159))) == "[-inf, -3.14]"
    assert str(digits.quantity(Bound(-math.inf, None, math.inf))) == "[-inf, inf]"
