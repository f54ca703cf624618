"""A sum in a survey: the guided engine's rounds, with bounds on disjoint shards that add."""

import math

import numpy as np

from procnet.cluster.addition import added
from procnet.cluster.desk import Desk
from procnet.cluster.loans import Loans
from procnet.cluster.model import reduced_on
from procnet.cluster.parts import Part, cutset_of
from procnet.cluster.survey import SHORTEST_ROUND, Survey, time_for_work
from procnet.cluster.surveyor import Surveyor, options_of
from procnet.engine.guided.rounds import Rounds
from procnet.engine.guided.timetable import Route, Timetable
from procnet.engine.reduced import Reduced, Reduction
from procnet.engine.saving.records import finding_from, finding_record
from procnet.formats.records import Record
from procnet.minterms.guided import Shard
from procnet.plan.search import OrderSearch
from procnet.runtime.batch import NOTHING
from procnet.runtime.budget import Budget
from procnet.runtime.finding import Finding
from procnet.runtime.options import Options


class SumSurvey:
    """The coordinator's side, which sets the length and the order of each round."""

    def __init__(
        self, reduction: Reduction, search: OrderSearch, model: bytes, options: Options
    ) -> None:
        self._outline, self._options = search.outline, options
        self._timetable = Timetable(reduction, search, SHORTEST_ROUND)
        loans, shares = Loans[Part | None](options, bound, [model]), reduction.restoration.places
        self.survey = Survey(loans, self._outline.cards, len(shares), added, _unaccounted)

    def begin_round(self, end: float, budget: Budget) -> None:
        """It is over by `end`."""
        left = max(min(end - budget.now, time_for_work(budget)), 0.0)
        (route, length), options = self._timetable.next_round(left), self._options
        cutset = cutset_of(self._outline, route.order, options.guide)
        agenda = {"order": route.order, "causal": route.causal}
        agenda |= {"waves": self.survey.finding[:2]}
        agenda |= {"options": {"guide": options.guide, "seed": options.seed}}
        self.survey.begin(agenda, cutset, length, budget)

    def step(self, budget: Budget) -> Finding | None:
        if not (reports := self.survey.step(budget)):
            return None
        finding = self.survey.finding
        for report in reports:
            finding = finding.meet(finding_from(report["whole"], 0))
        self._timetable.audition.credit(finding.upper)
        return finding


def _unaccounted(finding: Finding) -> float:
    if finding.exact or finding.upper == NOTHING:
        return NOTHING
    return finding.upper + math.log2(max(-np.expm1(-finding.gap * math.log(2)), 2.0**-60))


def bound(desk: Desk, request: Record) -> Record:
    """On a worker."""
    return desk.own(0, lambda _: _SumSurveyor(reduced_on(desk), request)).attend(desk, request)


class _SumSurveyor(Surveyor):
    def __init__(self, problem: Reduced, request: Record) -> None:
        self._rounds, self._known = Rounds(problem, problem.outline, options_of(request)), Finding()

    def begin(self, request: Record, budget: Budget) -> None:
        self._rounds.hear(Finding(*request["waves"]))
        self._known = Finding()  # The audition credits each order with its own bounds.
        route = Route(request["order"], request["causal"], request["cutset"])
        self._rounds.begin(route, request["left"], budget)

    def is_guiding(self) -> bool:
        return self._rounds.guiding

    def build_guide(self, budget: Budget) -> None:
        while self._rounds.guiding and not (self._known.exact or budget.stop):
            self._known = self._known.meet(self._rounds.step(budget) or Finding())

    def explore(self, shard: Shard, seconds: float, budget: Budget) -> tuple[Finding, bool]:
        rounds, known = self._rounds.confined(shard, seconds, budget), Finding()
        while not (rounds.resting or known.exact or budget.stop):
            known = known.meet(rounds.step(budget) or Finding())
        return known, rounds.cramped

    def whole(self) -> Record:
        return finding_record(self._known)
