"""What has been observed, checked against a network."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from procnet.arrays import Floats
from procnet.errors import ImpossibleEvidence, InputError
from procnet.model.network import Network, numbers
from procnet.model.variable import Variable

_Findings = TypeVar("_Findings")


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
    states: dict[int, int] = {}
    soft: list[tuple[str, ArrayLike]] = []
    if likelihood is not None:
        soft += _mapping(likelihood, "likelihood", "{'xray': [0.9, 0.3]}").items()
    if evidence is not None:
        if type(evidence) is not dict:
            evidence = _mapping(evidence, "evidence", "{'xray': 'yes'}")
        places, variables = network.places, network.variables
        for name, value in evidence.items():
            place = places[name] if name in places else network.index(name)
            if type(value) is str and value in (labels := variables[place].states):
                state = labels.index(value)
            elif not isinstance(value, str) and isinstance(value, Sequence | np.ndarray):
                soft.append((name, value))
                continue
            else:
                state = variables[place].index(value)
            if states.setdefault(place, state) != state:
                raise ImpossibleEvidence(f"the evidence gives {network.names[place]!r} two states")
    likelihoods: dict[int, Floats] = {}
    for name, weights in soft:
        place = network.index(name)
        if place in likelihoods:
            raise InputError(f"{network.names[place]!r} is given two likelihoods")
        likelihoods[place] = _checked_likelihood(network.variables[place], weights)
    return Evidence(states, likelihoods)


def _mapping(findings: _Findings, argument: str, example: str) -> _Findings:
    if not isinstance(findings, Mapping):
        raise InputError(
            f"{argument} must be a mapping from names of variables, such as {example},"
            f" and not {reprlib.repr(findings)}"
        )
    return findings


def _checked_likelihood(variable: Variable, weights: ArrayLike) -> Floats:
    owner = f"the likelihood of {variable.name!r}"
    vector = numbers(weights, owner)
    if vector.shape != (len(variable.states),):
        raise InputError(f"{owner} needs one number for each of {', '.join(variable.states)}")
    if not ((vector >= 0) & (vector < np.inf)).all():
        raise InputError(f"{owner} must be finite and not negative")
    return vector
