"""Model-checking the protocol on one network."""

from collections.abc import Mapping

import numpy as np

from procnet.check.classic import classic_scenarios
from procnet.check.explore import Counterexample, Exploration, Property
from procnet.check.guided import guided_scenarios
from procnet.check.report import PROPERTIES, Report
from procnet.check.spin import promela_of
from procnet.check.worlds import MOST_WORLDS, answer
from procnet.engine.run import Stopwatch
from procnet.errors import InputError
from procnet.minterms.classic.nodes import Layout
from procnet.model.bayesian import BayesianNetwork
from procnet.model.names import find
from procnet.model.network import Network
from procnet.plan.problem import Problem
from procnet.queries.posing import Conditions, Findings, Likelihoods, impossible, pose, targets_of
from procnet.runtime.batch import NOTHING

MOST_STATES = 100_000
_WIRINGS = {"classic": classic_scenarios, "guided": guided_scenarios}


def check(
    network: Network,
    evidence: Findings = None,
    *,
    likelihood: Likelihoods = None,
    given: Conditions = None,
    constraints: Conditions = None,
    properties: Mapping[str, Property] | None = None,
    wiring: str | None = None,
    max_states: int = MOST_STATES,
) -> Report:
    """Drive the real nodes, channels and ledger through every interleaving.

    `properties` are your own, by name: each takes a State, and must be true of all.

    >>> import procnet
    >>> check(procnet.load("models/diamond.bif")).ok
    True
    """
    watch, own = Stopwatch(), dict(properties or {})
    problem = _posed(network, evidence, likelihood, given, constraints)
    if clashes := sorted(own.keys() & PROPERTIES.keys()):
        raise InputError(f"the property {clashes[0]!r} is built in: give yours another name")
    if not isinstance(max_states, int) or max_states < 1:
        raise InputError(f"max_states must be a whole number, at least 1, not {max_states!r}")
    wirings = tuple(_WIRINGS) if isinstance(network, BayesianNetwork) else ("guided",)
    if wiring is not None:
        wirings = (tuple(_WIRINGS)[find(wiring, tuple(_WIRINGS), "wiring", "procnet")],)
    names = (*PROPERTIES, *own)
    if np.log2(problem.network.graph.cards).sum() > np.log2(MOST_WORLDS):
        too_large = f"the model has more than {MOST_WORLDS:,} worlds, which is the checker's limit"
        return Report(names, wirings, 0, watch.seconds, {}, too_large)
    if answer(problem)[0] == NOTHING:
        raise impossible(problem)
    scenarios = [scenario for name in wirings for scenario in _WIRINGS[name](problem)]
    states, unfinished, shortest = 0, None, dict[str, Counterexample]()
    for scenario in scenarios:
        exploration = Exploration(scenario, own)
        if not exploration.run(max_states - states):
            unfinished = f"there are more than {max_states:,} states, which is the limit"
        states += exploration.states
        for name, found in exploration.counterexamples.items():
            if name not in shortest or len(found.steps) < len(shortest[name].steps):
                shortest[name] = found
    return Report(names, wirings, states, watch.seconds, shortest, unfinished)


def promela(
    network: Network,
    evidence: Findings = None,
    *,
    likelihood: Likelihoods = None,
    given: Conditions = None,
    constraints: Conditions = None,
) -> str:
    """The classic wiring of a small network as a model for SPIN, with keys and no masses."""
    return promela_of(Layout(_posed(network, evidence, likelihood, given, constraints)))


def _posed(
    network: Network,
    evidence: Findings,
    likelihood: Likelihoods,
    given: Conditions,
    constraints: Conditions,
) -> Problem:
    problem = pose(network, evidence, likelihood, given, constraints)
    return problem._replace(targets=targets_of(problem, None))
