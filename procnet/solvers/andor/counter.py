"""A weighted model counter on a simplified problem: from its tables to its bounds.

See Sang, Bacchus, Beame, Kautz and Pitassi, "Combining Component Caching and Clause Learning for
Effective Model Counting" (2004), and Mateescu and Dechter, "Mixed Deterministic and Probabilistic
Networks" (2008).
"""

import math
from dataclasses import dataclass

import numpy as np

from procnet.arrays import Ints, Words, starts_of
from procnet.core import costs
from procnet.core.bounds import SumBounds, bounded, solved
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO
from procnet.core.options import Options
from procnet.core.workers import TURN_SECONDS, Workers
from procnet.model.factor_graph import FactorGraph, GraphBuilder
from procnet.solvers.andor.cache import new_cache
from procnet.solvers.andor.formula import formula_of
from procnet.solvers.andor.layout import SearchLayout, layout_of, new_solver
from procnet.solvers.andor.learning import Learner
from procnet.solvers.andor.ledger import StackLedger
from procnet.solvers.andor.lookahead import FULL_TRUST, new_lookahead
from procnet.solvers.andor.searcher import Searcher, new_stack
from procnet.solvers.andor.team import Team
from procnet.solvers.andor.trace import draw, new_trace
from procnet.solvers.andor.tree import branching
from procnet.solvers.reduction import Reduced
from procnet.solvers.restoration import states_of
from procnet.solvers.sampling.lanes import Worlds

_GUIDE_ENTRIES = 1 << 12
_MOST_CACHED, _SPARE_BYTES = 1 << 30, 1 << 20
"""A stack or a set of learnt clauses of the second size is not held against the memory."""
_LEDGER_PART, _GUIDE_PART = 0.03, 0.1
"""Of the search's time."""
_LEDGER_ROUNDINGS = 1024
_HEAD_START, _TRIAL, _UNDERDOG_PART, _HOPEFUL = 0.15, 0.1, 0.08, 20
"""Learning has so many seconds to itself, and then looking ahead. From there on the one that seems
nearer its end leads, and the other has a small part. Looking ahead must promise to end within so
many times the time that is left."""
_TOTALS = ("nodes", "dead_ends", "cache_hits", "conflicts", "tables")
NO_COUNTS: dict[str, object] = dict.fromkeys((*_TOTALS, "depth"), 0)


@dataclass(eq=False)
class _Search:
    team: Team
    ledger: StackLedger
    seconds: float = 0.0
    seconds_left: float = math.inf
    next_account: float = 0.0


class ModelCounter:
    """A search that learns. On a formula with no structure, one that looks ahead joins it."""

    def __init__(
        self,
        problem: Reduced,
        options: Options,
        memory: float,
        world: Ints | None = None,
        is_alone: bool = False,
        traces: bool = False,
    ) -> None:
        """It begins near the `world`. One that `is_alone` builds guides for its upper bound.

        One that `traces` must have a single thread. It can draw the targets, and has no marginals.
        """
        graph, targets = _with_joint(problem) if problem.joint else problem[:2]
        formula = formula_of(graph, targets)
        self._options, self._memory, self._is_alone = options, memory, is_alone
        self._cards, self._traces = graph.cards, traces
        self._states = states_of(graph.cards, targets[:0] if traces else targets)
        self._searches: list[_Search] = []
        self._may_look_ahead = False
        if np.diff(formula.clauses.starts).all():
            order, priority, width = branching(formula, options.caching, options.seed)
            formula = formula.renumbered(order)
            layout = layout_of(formula, priority, formula.states[self._states], options.propagation)
            self._may_look_ahead = options.caching and _is_unstructured(layout, width)
            self._begin(layout, looks_ahead=False)
        if self._searches and world is not None:
            literals = formula.states[starts_of(graph.cards)[: len(world)] + world]
            self._searches[0].team.searchers[0].aim_at(literals[literals >= 0])

    @property
    def seconds_left(self) -> float:
        """A guess, which errs on the long side since it counts on no help from the cache."""
        return min((search.seconds_left for search in self._searches), default=0.0)

    @property
    def first_searcher(self) -> tuple[SearchLayout, Learner]:
        team = self._searches[0].team
        return team.layout, team.searchers[0].solver

    def draw(self, count: int, counter: Words) -> Worlds:
        """Independent worlds from the trace of a search that has ended, and has found some."""
        team = next(search.team for search in self._searches if search.team.is_done)
        stack, formula = team.searchers[0].stack, team.layout.formula
        truths = draw(stack.trace, stack.frames["gate"][0], formula.chances, count, counter)
        return formula.worlds(self._cards, truths)

    def step(self, budget: Budget) -> SumBounds | None:
        if not self._searches:
            return SumBounds(LOG_ZERO, LOG_ZERO, exact=True, notes=NO_COUNTS | {"dead_ends": 1})
        search = self._next(budget)
        team, ledger = search.team, search.ledger
        # Threads race for the cache, so a run that must repeat has only one.
        workers = Workers() if budget.repeatable else budget.workers
        before, most = team.totals["nodes"], math.ceil(min(budget.work_left, 1e9))
        seconds = team.advance(workers, TURN_SECONDS, most) if most > 0 else 0.0
        nodes = team.totals["nodes"] - before
        budget.send(nodes)
        budget.charge(max(seconds - nodes * costs.MINTERM, 0.0))
        search.seconds += seconds
        search.seconds_left = search.seconds * (1 / max(team.progress, 1e-30) - 1)
        ledger.credit += _GUIDE_PART * seconds * self._is_alone
        is_last = team.is_done or team.is_cramped or (budget.stop and not budget.paused)
        if search.seconds < search.next_account and not is_last:
            return None
        bounds = self._bounds(team, ledger)
        budget.charge(ledger.seconds)
        search.next_account = search.seconds + ledger.seconds / _LEDGER_PART
        return bounds._replace(stop="memory") if team.is_cramped else bounds

    def _begin(self, layout: SearchLayout, looks_ahead: bool) -> None:
        """Add a search, unless the unit clauses contradict each other."""
        options = self._options
        if (solver := new_solver(layout)) is None:
            return
        room = new_lookahead(0, 0)
        if looks_ahead:
            layout = layout._replace(graph=layout.graph._replace(tests=False, trust=FULL_TRUST))
            room = new_lookahead(layout.variable_count, len(layout.formula.clauses.variables))
        part = self._memory / (1 + self._may_look_ahead) / (1 + self._traces)
        cached = min(part / 2, _MOST_CACHED / (1 + self._may_look_ahead)) * options.caching
        cache = new_cache(cached, len(layout.whole) + 2 * len(self._states))
        stack = new_stack(layout, new_trace(part / 2 if self._traces else None))
        each = max(self._memory / 4 / options.thread_count, _SPARE_BYTES)
        hands_over = uses_tables(options) and not (looks_ahead or self._traces)
        patience = options.policy.patience if hands_over else np.inf
        team = Team(layout, Searcher(solver, stack, room), cache, each, patience)
        ledger = StackLedger(team, options.guide or _GUIDE_ENTRIES)
        ledger.credit = 1e-9 * self._is_alone
        self._searches.append(_Search(team, ledger))

    def _next(self, budget: Budget) -> _Search:
        learning = self._searches[0]
        if not self._may_look_ahead or learning.seconds < _HEAD_START:
            return learning
        if len(self._searches) == 1:
            self._begin(learning.team.layout, looks_ahead=True)
        if (looking := self._searches[1]).seconds < _TRIAL:
            return looking
        leads = looking.seconds_left < min(learning.seconds_left, _HOPEFUL * budget.whole.left)
        leader, underdog = (looking, learning) if leads else (learning, looking)
        return underdog if underdog.seconds < _UNDERDOG_PART * leader.seconds else leader

    def _bounds(self, team: Team, ledger: StackLedger) -> SumBounds:
        formula, (completed, missing, marginals) = team.layout.formula, ledger.account()
        wanted = marginals[formula.states[self._states]] if len(self._states) else None
        error = formula.error + team.error
        if team.is_done:
            bounds = solved(completed + formula.scale, wanted, error)
        else:
            error *= _LEDGER_ROUNDINGS
            bounds = bounded(completed + formula.scale, missing + formula.scale, error, wanted)
        notes = {key: sum(each.team.totals[key] for each in self._searches) for key in _TOTALS}
        notes["dead_ends"] = notes["dead_ends"] or int(bounds.upper == LOG_ZERO)
        notes["depth"] = max(each.team.deepest for each in self._searches)
        return bounds._replace(notes={**notes})


def uses_tables(options: Options) -> bool:
    """The other options are there to show what a plainer search does."""
    is_full = options.caching and options.propagation not in ("check", "forward")
    return is_full and options.policy.patience < math.inf


def _is_unstructured(layout: SearchLayout, width: int) -> bool:
    """Small, wide for its size, and mostly short clauses that are not binary."""
    short = np.count_nonzero(np.diff(layout.hard.starts) <= 7)
    is_wide = width > max(layout.variable_count / 4, 25) and layout.variable_count < 1000
    return bool(layout.graph.tests and is_wide and 2 * short > layout.formula.clauses.rows)


def _with_joint(problem: Reduced) -> tuple[FactorGraph, Ints]:
    """With one more variable as the only target, whose state is those of all the targets."""
    if len(problem.targets) < 2:
        return problem.graph, problem.targets
    builder, cards = GraphBuilder(problem.graph), problem.graph.cards[problem.targets].tolist()
    joint = builder.hidden(math.prod(cards))
    for target, card, states in zip(problem.targets, cards, np.indices(cards), strict=True):
        builder.add([joint, target], states.reshape(-1, 1) == np.arange(card))
    return builder.build(), np.array([joint])
