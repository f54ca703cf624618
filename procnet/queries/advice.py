"""The answer of `advise`, and the arithmetic on intervals that leads to it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from procnet.arrays import Floats, Ints, row_sums
from procnet.engine.run import Progress
from procnet.queries.answer import Answer, Bound, Rows

_ROUNDING = 2.0**-46
"""For each state in a sum."""


class Candidate(NamedTuple):
    variable: str
    bits: Bound
    """Its mutual information with the target, given the evidence."""


class Influence(NamedTuple):
    variable: str
    state: str | None
    """None for a likelihood."""
    moved: Bound
    """The total variation distance between the target's posteriors with and without it."""
    without: dict[str, Bound]
    """The target's posterior on the other findings alone."""


class Advice(Answer):
    """`observe` and `findings` are ranked, the largest first."""

    __slots__ = ("findings", "observe", "posterior", "target")

    def __init__(
        self,
        target: str,
        posterior: dict[str, Bound],
        observe: list[Candidate],
        findings: list[Influence],
        progress: Progress,
        method: str,
    ) -> None:
        super().__init__(progress, {"method": method})
        self.target, self.posterior = target, posterior
        self.observe = sorted(observe, key=lambda at: _rank(at.bits))
        self.findings = sorted(findings, key=lambda at: _rank(at.moved))

    def rows(self) -> Rows:
        header = ["", "variable", "bits", "moved by", "most of all", "from", "to"]
        rows: list[list[Any]] = [
            [None if place else "observe", at.variable, at.bits, None, None, None, None]
            for place, at in enumerate(self.observe)
        ]
        for place, at in enumerate(self.findings):
            state = max(at.without, key=lambda x: _rank(at.without[x]) - _rank(self.posterior[x]))
            name = (
                f"{at.variable} (likelihood)" if at.state is None else f"{at.variable}={at.state}"
            )
            change = [f"{self.target}={state}", at.without[state], self.posterior[state]]
            rows.append([None if place else "findings", name, None, at.moved, *change])
        return [f"About {self.target}"], header, rows

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {
            "target": self.target,
            "posterior": _plain(self.posterior),
            "observe": [at._asdict() | {"bits": at.bits.to_dict()} for at in self.observe],
            "findings": [
                at._asdict() | {"moved": at.moved.to_dict(), "without": _plain(at.without)}
                for at in self.findings
            ],
        }


def _rank(bound: Bound) -> float:
    return -round(bound.lower if bound.estimate is None else bound.estimate, 12)


def _plain(bounds: dict[str, Bound]) -> dict[str, Any]:
    return {state: bound.to_dict() for state, bound in bounds.items()}


class Known(NamedTuple):
    """Ragged: the marginals of some variables. An estimate that is missing is NaN."""

    starts: Ints
    lower: Floats
    estimate: Floats
    upper: Floats

    def named(self, states: Sequence[str]) -> dict[str, Bound]:
        return dict(zip(states, map(_bound, *self[1:]), strict=True))


def _bound(lower: float, estimate: float, upper: float) -> Bound:
    guess = None if math.isnan(estimate) else float(min(max(estimate, lower), upper))
    return Bound(float(lower), guess, float(upper))


def distance(one: Known, other: Known) -> Bound:
    """The total variation distance between two distributions of one variable."""
    least = np.maximum(one.lower - other.upper, other.lower - one.upper).clip(0)
    most = np.maximum(one.upper - other.lower, other.upper - one.lower)
    slack, guess = _ROUNDING * len(least), np.abs(one.estimate - other.estimate).sum() / 2
    lower = max(least.sum() / 2, least.max())
    return _bound(max(lower - slack, 0), guess, min(most.sum() / 2 + slack, 1))


def information(target: Known, cases: Sequence[Known]) -> Iterator[Bound]:
    """I(X; T) = H(X) - H(X | T) for each candidate X, where P(X) is the mixture of the cases."""
    starts = cases[0].starts
    lowers, uppers = np.array([at.lower for at in cases]), np.array([at.upper for at in cases])
    guesses = np.array([at.estimate for at in cases])
    least, most = _entropies(target.lower @ lowers, (target.upper @ uppers).clip(0, 1), starts)
    guess = row_sums(starts, _terms(target.estimate @ guesses))
    for state, case in enumerate(cases):
        low, high = _entropies(case.lower, case.upper, starts)
        least -= target.upper[state] * high
        most -= target.lower[state] * low
        guess -= target.estimate[state] * row_sums(starts, _terms(case.estimate))
    most = np.minimum(most, _entropies(target.lower, target.upper, target.starts)[1])
    slack = _ROUNDING * (np.diff(starts) + 8) * len(cases)
    return map(_bound, np.maximum(least - slack, 0), guess, np.maximum(most, 0) + slack)


def _entropies(lower: Floats, upper: Floats, starts: Ints) -> tuple[Floats, Floats]:
    """The least and most entropy of each row. Each term is concave, with its peak at 1 / e."""
    least = row_sums(starts, np.minimum(_terms(lower), _terms(upper)))
    most = row_sums(starts, _terms(np.clip(1 / math.e, lower, upper)))
    return least, np.minimum(most, np.log2(np.diff(starts)))


def _terms(shares: Floats) -> Floats:
    return -shares * np.log2(np.where(shares > 0, shares, 1.0))
