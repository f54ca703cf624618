"""Log-linear models: a world's weight is exp(sum of weight times feature).

The weights stay in logarithms, so they may be far too large to exponentiate.
"""

from collections.abc import Iterable, Mapping
from math import isfinite

import numpy as np

from procnet.errors import InputError
from procnet.model.conversions import markov_over
from procnet.model.factor_graph import GraphBuilder
from procnet.model.formula import Formula
from procnet.model.logic import all_of
from procnet.model.markov import Factor, MarkovNetwork
from procnet.model.rule import Rule
from procnet.model.variable import Variable


def log_linear(
    variables: Mapping[str, int | Iterable[object]] | Iterable[Variable],
    features: Iterable[tuple[float, str | Rule | Factor]],
    name: str = "",
) -> MarkovNetwork:
    """A Markov network from pairs of a weight and a feature.

    A feature is a formula or a constraint, worth 1 where it holds and 0 elsewhere, or a Factor
    whose entries are its values. A long formula adds hidden variables to the network.

    >>> log_linear({"a": ["off", "on"], "b": ["off", "on"]}, [(2000.0, "a = b"), (0.5, "a=on")])
    <MarkovNetwork of 2 variables>
    """
    tables: list[Factor] = []
    rules: list[tuple[float, Rule]] = []
    for weight, feature in features:
        if not isinstance(weight, int | float | np.number) or not isfinite(weight):
            raise InputError(f"a feature's weight must be a finite number, and not {weight!r}")
        if not isinstance(feature, Factor):
            rules.append(
                (float(weight), feature if isinstance(feature, Rule) else Formula(feature))
            )
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            logs = float(weight) * feature.table
        if not np.isfinite(logs).all():
            raise InputError(f"the feature over {feature.variables} times its weight is not finite")
        tables.append(Factor(feature.variables, logs, in_logs=True))
    network = MarkovNetwork(variables, tables, name)
    builder = GraphBuilder(network.graph)
    for weight, rule in rules:
        holds = all_of(builder, list(rule.conditions(network, builder)))
        builder.add(holds.scope, weight * holds.flat, in_logs=True)
    return markov_over(network, builder.build())
