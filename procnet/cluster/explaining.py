"""The best explanations on a cluster: parts fix chosen variables, and their bounds take the max.

A part's upper bound covers every assignment in it that has not been offered to the ranking with
an exact weight, and is not beaten by `top` that have been offered.
"""

import math
from collections.abc import Sequence

import numpy as np

from procnet.cluster.desk import Desk
from procnet.cluster.loans import Loans
from procnet.cluster.model import model_parcel, part_on, work_on
from procnet.cluster.survey import Part, Survey
from procnet.engine.explain.explainer import Explainer
from procnet.engine.explain.goal import goal_of
from procnet.engine.explain.ranking import Ranking
from procnet.engine.records import finding_record
from procnet.engine.reduced import Reduced, Reduction
from procnet.engine.standings import offer_record, standing_record, widened
from procnet.formats.records import Record
from procnet.plan.search import OrderSearch
from procnet.runtime.budget import Budget
from procnet.runtime.finding import Finding
from procnet.runtime.options import Options


class Contest:
    """It offers to the ranking what the parts find, and bounds what they leave."""

    def __init__(self, reduction: Reduction, ranking: Ranking, options: Options) -> None:
        goal, self._ranking = goal_of(reduction), ranking
        self._chosen = chosen = goal.chosen
        parcel = model_parcel(Reduced(goal.graph, np.flatnonzero(chosen)))
        tree = OrderSearch(goal.outline, chosen & goal.summed.any()).tree
        loans = Loans[Part](options, explain_part, [parcel])
        self.survey = Survey(loans, tree, chosen, _highest, 0, options)

    def step(self, budget: Budget) -> None:
        ranking, survey = self._ranking, self.survey
        survey.floor = ranking.floor
        for report in survey.step(math.inf, {"top": ranking.top}, budget):
            assignments = np.zeros((len(report["states"]), len(self._chosen)), np.int64)
            for assignment, states in zip(assignments, report["states"], strict=True):
                assignment[self._chosen] = states
            offer_record(ranking, assignments, report, report["error"])
        ranking.bound_unseen(survey.finding.upper)


def explain_part(desk: Desk, request: Record) -> Record:
    """On a worker."""
    problem, options = part_on(desk, request)
    explainer = Explainer(problem, request["top"], options)
    minterms = work_on(desk, options, explainer.step, lambda: explainer.verdict(0.0))
    standing = explainer.standing
    doubts = [weight.upper for _, weight in standing.best if not weight.exact]
    upper = min(max([standing.rival, *doubts]), standing.upper)
    finding = widened(Finding(upper=upper, exact=standing.exact), explainer.error)
    return standing_record(explainer) | {"finding": finding_record(finding), "minterms": minterms}


def _highest(parts: Sequence[Finding]) -> Finding:
    return Finding(upper=max(part.upper for part in parts))
