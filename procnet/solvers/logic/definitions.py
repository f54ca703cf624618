"""The way back from simplified clauses: the values of the variables that were removed.

The others define such a variable, so exactly one of its values completes a solution. It is true if
one of the clauses that it had when it went needs that, and otherwise false.
"""

from typing import NamedTuple

import numpy as np

from procnet._native.jit import kernel
from procnet.arrays import Ints
from procnet.solvers.logic.encoding import Clauses
from procnet.solvers.sampling.lanes import Worlds


class Definitions(NamedTuple):
    """In the order in which the variables went."""

    variables: Ints
    clauses: Clauses
    """Each has its variable as a true literal."""

    def followed_by(self, later: "Definitions") -> "Definitions":
        variables = np.append(self.variables, later.variables)
        return Definitions(variables, self.clauses.followed_by(later.clauses))

    def complete(self, worlds: Worlds) -> None:
        """In place. The removed variables must be false so far."""
        _complete(self.variables, self.clauses, worlds, np.empty(worlds.shape[1], np.uint32))


NO_DEFINITIONS = Definitions(
    np.zeros(0, np.int64), Clauses(np.zeros(1, np.int64), np.zeros(0, np.int64))
)


@kernel
def _complete(variables: Ints, clauses: Clauses, worlds: Worlds, fails: Worlds) -> None:
    for clause in range(len(variables) - 1, -1, -1):
        for lane in range(len(fails)):
            fails[lane] = 1
        for literal in clauses.variables[clauses.starts[clause] : clauses.starts[clause + 1]]:
            states, sign = worlds[literal >> 1], np.uint32(literal & 1)
            for lane in range(len(fails)):
                fails[lane] &= states[lane] ^ sign
        own = worlds[variables[clause]]
        for lane in range(len(fails)):
            own[lane] |= fails[lane]
