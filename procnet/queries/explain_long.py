"""An explanation that is saved, or spread over a cluster."""

from typing import TYPE_CHECKING

from procnet.engine.records import fingerprint, problem_record
from procnet.engine.standings import assignments_of, offer_record, standing_record, widened
from procnet.formats.records import Record
from procnet.plan.problem import Problem
from procnet.queries.explain import Explaining
from procnet.runtime.budget import Budget, Stop
from procnet.runtime.finding import Finding
from procnet.runtime.options import Options

if TYPE_CHECKING:
    from procnet.cluster.explaining import Contest


class LongExplaining(Explaining):
    """With a cluster it works locally at first, and at the end if a candidate is left to weigh."""

    def __init__(self, problem: Problem, top: int, options: Options) -> None:
        super().__init__(problem, top, options._replace(cluster=None))
        self._given, self._prelude = options, 0.0
        self._contest: Contest | None = None
        self._lost: dict[str, object] = {}
        if options.cluster is not None:
            from procnet.cluster.coordinator import admit

            admit(options)
        super().step(Budget(0.0, None, options.bytes, 1))  # The first step only simplifies.
        self._fingerprint = self._reduction and fingerprint(self._reduction.problem)

    @property
    def notes(self) -> dict[str, object]:
        shards = {"shards": self._contest.survey.shards} if self._contest else {}
        return super().notes | shards | self._lost

    def step(self, budget: Budget) -> bool:
        if self._given.cluster is None or self._reduction is None:
            return super().step(budget)
        from procnet.cluster.coordinator import PRELUDE_SECONDS, give_up
        from procnet.cluster.explaining import Contest
        from procnet.cluster.session import ClusterLost

        if self._prelude < PRELUDE_SECONDS or not self._is_spread:
            start, news = budget.now, super().step(budget)
            self._prelude += budget.now - start
            return news
        before = self.standing
        self._contest = self._contest or Contest(self._reduction, self._ranking, self._given)
        try:
            self._contest.step(budget)
        except ClusterLost as error:
            self._lost = give_up(error)
        return self.standing != before

    def verdict(self, tol: float) -> Stop | None:
        verdict = super().verdict(tol)
        if verdict == "memory" and self._is_spread:
            verdict = None
        return verdict or ("interrupted" if self._lost else None)

    def record(self) -> Record:
        standing = standing_record(self) | {"fingerprint": self._fingerprint}
        question = {"question": "explain", "top": self._ranking.top, "standing": standing}
        return question | problem_record(self.problem)

    def restore(self, standing: Record) -> None:
        if self._reduction is None:
            return
        same = standing["fingerprint"] == self._fingerprint
        error, ranking = 0.0 if same else standing["error"] + self.error, self._ranking
        offer_record(ranking, assignments_of(self._reduction, standing["states"]), standing, error)
        ranking.bound_unseen(widened(Finding(upper=standing["rival"]), error).upper)
        ranking.bound_all(widened(Finding(upper=standing["upper"]), error).upper)

    @property
    def _is_spread(self) -> bool:
        finished = self._contest is not None and self._contest.survey.finished
        return self._given.cluster is not None and not finished
