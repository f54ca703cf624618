"""Putting back the states and targets that an attempt had no need to look at."""

from typing import NamedTuple

import numpy as np

from procnet.arrays import Flags, Floats, Ints, row_sums, spans, starts_of
from procnet.plan.problem import Problem
from procnet.runtime.finding import Finding


class Restoration(NamedTuple):
    """An attempt finds the shares of the live states of the `free` targets, which have several."""

    free: Ints
    places: Ints
    """Where those go among the problem's shares."""
    settled: Floats
    """The problem's shares, as far as they are known already: 1 for a sole state, otherwise 0."""

    def restore(self, finding: Finding) -> Finding:
        if len(self.places) == len(self.settled):
            return finding
        estimate = finding.estimate
        if estimate is not None:
            errors = estimate.share_errors
            estimate = estimate._replace(
                shares=self._spread(estimate.shares),
                share_errors=None if errors is None else self._spread(errors, self.settled * 0),
            )
        lower = self._spread(0.0 if finding.lower_shares is None else finding.lower_shares)
        upper = self._spread(1.0 if finding.upper_shares is None else finding.upper_shares)
        return finding._replace(lower_shares=lower, upper_shares=upper, estimate=estimate)

    def _spread(self, shares: Floats | float | None, base: Floats | None = None) -> Floats | None:
        if shares is None and len(self.places):
            return None
        whole = self.settled.copy() if base is None else base
        whole[self.places] = 0.0 if shares is None else shares
        return whole


def restoration(problem: Problem, alive: Flags) -> Restoration:
    """For an attempt that keeps only the `alive` states, given for every variable in turn."""
    cards, targets = problem.network.graph.cards, np.array(problem.targets, np.int64)
    live = alive[spans(starts_of(cards)[targets], cards[targets])]
    starts = starts_of(cards[targets])
    free = row_sums(starts, live) > 1
    if problem.joint:
        combined = np.ones(1, np.bool_)
        for states in np.split(live, starts[1:-1]):
            combined = np.outer(combined, states).ravel()
        live, open_ = combined, combined & free.any()
    else:
        open_ = live & np.repeat(free, cards[targets])
    return Restoration(targets[free], np.flatnonzero(open_), (live & ~open_).astype(np.float64))


def consistent_states(problem: Problem) -> Flags:
    """The states that the hard evidence alone leaves."""
    cards = problem.network.graph.cards
    observed = np.repeat(problem.observed, cards)
    return np.asarray((observed < 0) | (observed == spans(np.zeros_like(cards), cards)))
