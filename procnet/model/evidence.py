"""What has been observed, checked against a network."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from procnet.arrays import Floats
from procnet.errors import ImpossibleEvidence, InputError
from procnet.model.network import Network, numbers
from procnet.model.variable import Variable


class Evidence(NamedTuple):
    """Findings by the position of their variable."""

    states: dict[int, int]
    likelihoods: dict[int, Floats]


def resolve_evidence(
    network: Network,
    evidence: Mapping[str, object] | None = None,
    likelihood: Mapping[str, ArrayLike] | None = None,
) -> Evidence:
    """Turn names into positions. In `evidence`, a list of numbers is a likelihood too."""
    found = Evidence({}, {})
    soft: list[tuple[str, ArrayLike]] = list((likelihood or {}).items())
    for name, value in (evidence or {}).items():
        if not isinstance(value, str) and isinstance(value, Sequence | np.ndarray):
            soft.append((name, value))
            continue
        place = network.index(name)
        state = network.variables[place].index(value)
        if found.states.setdefault(place, state) != state:
            raise ImpossibleEvidence(f"the evidence gives {network.names[place]!r} two states")
    for name, weights in soft:
        place = network.index(name)
        checked = _checked_likelihood(network.variables[place], weights)
        if place in found.likelihoods:
            raise InputError(f"{network.names[place]!r} is given two likelihoods")
        found.likelihoods[place] = checked
    return found


def _checked_likelihood(variable: Variable, weights: ArrayLike) -> Floats:
    owner = f"the likelihood of {variable.name!r}"
    vector = numbers(weights, owner)
    if vector.shape != (len(variable.states),):
        raise InputError(f"{owner} needs one number for each of {', '.join(variable.states)}")
    if not ((vector >= 0) & (vector < np.inf)).all():
        raise InputError(f"{owner} must be finite and not negative")
    return vector
