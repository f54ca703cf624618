"""What a method has proved, and what it guesses.

Each attempt proves intervals of its own. They are combined by intersection and never added. An
estimate rides along, and never moves a bound.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from procnet.arrays import Floats
from procnet.runtime.batch import NOTHING, total
from procnet.runtime.budget import Budget, Stop

TINY = 1e-300
"""Bounds on a probability are widened by this, in case the terms that make it up underflowed."""

_ROUNDING = 2.0**-50
_NEAR = 0.03


class Estimate(NamedTuple):
    log2: float | None
    """Of Z."""
    stderr: float | None = None
    """Of that logarithm, where it was sampled and can be trusted."""
    shares: Floats | None = None
    share_errors: Floats | None = None


class Finding(NamedTuple):
    """Bounds on log2 Z, and on the *shares*: the probability of each state of each target."""

    lower: float = NOTHING
    upper: float = math.inf
    lower_shares: Floats | None = None
    upper_shares: Floats | None = None
    estimate: Estimate | None = None
    exact: bool = False
    stop: Stop | None = None
    """Set when the method can do no more, though it is not exact."""
    notes: dict[str, object] | None = None
    """Figures particular to the method, for the answer to pass on."""

    @property
    def gap(self) -> float:
        """Between the bounds on log2 Z."""
        return self.upper - self.lower

    def meet(self, newer: "Finding") -> "Finding":
        """All that both prove, with the newer estimate."""
        lower, upper = newer.lower_shares, newer.upper_shares
        if self.lower_shares is not None:
            lower = self.lower_shares if lower is None else np.maximum(self.lower_shares, lower)
        if self.upper_shares is not None:
            upper = self.upper_shares if upper is None else np.minimum(self.upper_shares, upper)
        return Finding(
            max(self.lower, newer.lower),
            min(self.upper, newer.upper),
            lower,
            upper,
            newer.estimate or self.estimate,
            self.exact or newer.exact,
            newer.stop,
            newer.notes or self.notes,
        )

    def guessing(self, shares: Floats | None) -> "Finding":
        """If nearly all the mass has completed, the middle and its `shares` are the best guess."""
        if self.exact or not self.upper - _NEAR < self.lower:
            return self
        return self._replace(estimate=Estimate((self.lower + self.upper) / 2, None, shares))

    def widened(self, error: float) -> "Finding":
        """Allow for rounding that moved the log2 of any world's weight by up to `error`."""
        lower, upper, lower_shares, upper_shares, *rest = self
        if lower_shares is not None and upper_shares is not None:
            slack = 2.0 ** min(2 * error + _ROUNDING, 1000)
            lower_shares = np.maximum(lower_shares / slack - TINY, 0.0)
            upper_shares = np.minimum(upper_shares * slack + TINY, 1.0)
        lower, upper = (
            float(lower - error - _spacing(lower)),
            float(upper + error + _spacing(upper)),
        )
        return Finding._make([lower, upper, lower_shares, upper_shares, *rest])


class Method(Protocol):
    """A way to answer a problem, as a state machine that its caller steps."""

    def step(self, budget: Budget) -> Finding | None:
        """Work until there is news, or the budget says stop. A later call goes on from there."""


def solved(log2: float, shares: Floats | None, error: float) -> Finding:
    """An exact answer, with its allowance for rounding."""
    return Finding(log2, log2, shares, shares, Estimate(log2, None, shares), True).widened(error)


def bounded(
    completed: float,
    missing: float,
    error: float,
    shares: Floats | None = None,
    placed: Floats | float = 0.0,
    unplaced: Floats | float = 1.0,
) -> Finding:
    """Bounds from the completed mass, the missing mass, and the shares of what has completed.

    Of the missing mass, the fraction `placed` is known to belong to each state, and the fraction
    `unplaced` could belong to any. With nothing missing the answer is exact.
    """
    if missing == NOTHING:
        return solved(completed, shares, error)
    whole = total([completed, missing])
    if shares is None:
        return Finding(completed, whole).widened(error)
    done, undone = 2.0 ** (completed - whole), 2.0 ** (missing - whole)
    # A subtraction from 1 cancels, so each is pushed to the safe side of its rounding error.
    slack = 4 * error + _ROUNDING
    against = undone * (1 - placed + slack) + TINY
    favour = done * shares + undone * (placed + unplaced) + TINY
    lower = done * shares / (done + against)
    upper = favour / (favour + done * np.maximum(1 - shares - slack, 0.0))
    return Finding(completed, whole, lower, upper).widened(error)


def _spacing(log2: float) -> float:
    return _ROUNDING * (abs(log2) + 1) if math.isfinite(log2) else 0.0
