"""The technique `puzzle`: list every solution, by forward checking on sets of bits.

It neither learns nor remembers, but a node costs far less than it does in AND/OR search. So it
wins where the constraints are tight and leave no more than some millions of solutions.
"""

import math

from procnet._native.jit import loading
from procnet.core.budget import Budget
from procnet.solvers.reduction import reduce
from procnet.solvers.specialist import Specialist, Steps

_WEIGHT, _TRIAL_SECONDS = 30.0, 0.05
_SOON, _HOPEFUL = 0.3, 3.0
"""Parts of the run's time. It has the machine if it promises to end within the first, and gives way
if not even within the second."""


class PuzzleSearch(Specialist):
    method, needs = "puzzle", "constraints on pairs, and groups of which exactly one must hold"
    memory_part = 0.08  # So that it fits beside AND/OR search.
    _searched, _to_come = 0.0, math.inf

    def claim(self, budget: Budget) -> tuple[float, bool]:
        whole = budget.whole
        if self._searched < min(_TRIAL_SECONDS, whole.horizon / 20):
            return _WEIGHT, True
        is_soon = self._searched + self._to_come < _SOON * whole.horizon
        return _WEIGHT * (self._to_come < _HOPEFUL * whole.left), is_soon

    def steps(self, memory: float, budget: Budget) -> Steps:
        with loading.excused():
            from procnet.solvers.puzzles.listing import Listing
            from procnet.solvers.puzzles.options import puzzle_of

        # Simplification by logic resolves the groups away, so this begins from the model itself.
        shared = self.workspace.reduction
        if (own := reduce(shared.original)) is None:
            return None
        lanes = 1 if budget.repeatable else budget.threads
        if (puzzle := puzzle_of(own.problem, lanes, memory)) is None:
            return None
        listing = Listing(puzzle, lanes)
        while True:
            budget.charge(seconds := listing.advance(budget.workers))
            self._searched += seconds
            self._to_come = self._searched * (1 / max(listing.progress, 1e-30) - 1)
            bounds = shared.select(own.restore(listing.bounds()))
            if bounds.exact:
                return bounds
            yield bounds
