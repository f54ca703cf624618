"""A smaller graph with the same Z and the same marginals, by reasoning about its zeros.

The graph's rules become clauses, which are rewritten, and then become tables again. The other
tables stay, and their zeros only inform the SAT solver. Variables keep their numbers. One that is
asked about is never removed. If it equals another it hangs from that one, where it adds no width.
"""

from collections.abc import Generator, Iterator
from contextlib import closing

import numpy as np

from procnet._native.sat import SatSolver
from procnet.arrays import Flags, owners, row_sums
from procnet.core.bounds import SumBounds
from procnet.model.factor_graph import FactorGraph
from procnet.plan.hypergraph import Scopes, flagged, singletons
from procnet.plan.simplify import rules_of, with_tables
from procnet.solvers.explain.potentials import potentials_of
from procnet.solvers.logic.decoding import substituted, with_clauses
from procnet.solvers.logic.definitions import Definitions
from procnet.solvers.logic.encoding import CONTRADICTION, encode
from procnet.solvers.logic.rewriting import Rewriter
from procnet.solvers.logic.solutions import EASY_CONFLICTS, SolutionFinder
from procnet.solvers.logic.sweeping import SatSweep

_PASS, _FIRST_SOLUTION, _SWEEP = 0.08, 0.4, 0.3
"""The most of the time for one pass of rewriting, for finding a solution, and for a sweep."""
_MOST_CONFLICTS = 10_000
"""A harder first solution is left to the attempts, which have all the cores."""
_LEAST_GAIN = 0.1
"""Another round follows one that removed this part of the literals."""


class LogicSimplifier:
    def __init__(self, graph: FactorGraph, wanted: Flags, seconds: float) -> None:
        """It takes no more than about so many seconds, by its prices."""
        self._cards, self._seconds = graph.cards, seconds
        self._encoding = encoding = encode(graph)
        rules = rules_of(graph)
        self._weights = _without_rules(graph, rules)
        from_rule = np.append(rules, False)[encoding.tables]
        self._context = encoding.clauses.take(np.flatnonzero(~from_rule))
        frozen = wanted | flagged(self._weights.scopes, len(wanted))
        self._rewriter = Rewriter(encoding.clauses.take(np.flatnonzero(from_rule)), frozen)
        self._has_many = np.repeat(graph.cards > 2, graph.cards)
        self._possible = np.ones(2 * encoding.variables, np.bool_)
        """By literal, for the states of the variables that have more than two."""

    def steps(self) -> Generator[float | SumBounds, None, None]:
        """The price of each step, and on the way the weight of a world."""
        spent = 0.0
        with closing(self._rounds()) as rounds:
            for step in rounds:
                yield step
                spent += 0.0 if isinstance(step, SumBounds) else step
                if spent > self._seconds:
                    return

    def graph(self) -> FactorGraph:
        """As far as it has been simplified."""
        roles, many = self._rewriter.roles, np.flatnonzero(self._cards > 2)
        possible = self._possible[self._encoding.states[self._has_many]]
        graph = substituted(self._weights, roles.same)
        graph = with_tables(graph, singletons(many), possible.astype(np.float64))
        graph = graph._replace(cards=np.where(roles.gone, 1, self._cards))
        return with_clauses(graph, self._rewriter.clauses)

    @property
    def definitions(self) -> Definitions:
        """Of the variables that the graph no longer has."""
        return self._rewriter.definitions

    def _rounds(self) -> Generator[float | SumBounds, None, None]:
        rewriter, each = self._rewriter, _PASS * self._seconds
        yield from rewriter.unchain(each)
        yield from rewriter.probe(each)
        yield from rewriter.eliminate(each / 4)
        yield from self._consult_solver()
        before = np.inf
        while len(rewriter.clauses.variables) < (1 - _LEAST_GAIN) * before:
            before = len(rewriter.clauses.variables)
            yield from rewriter.probe(each)
            yield from rewriter.vivify(each)
            yield from rewriter.eliminate(each)

    def _consult_solver(self) -> Iterator[float | SumBounds]:
        clauses, encoding = self._rewriter.clauses.followed_by(self._context), self._encoding
        finder = SolutionFinder(clauses, encoding.variables, np.random.default_rng(0))
        search, spent, most = finder.find(self._aim()), 0.0, _FIRST_SOLUTION * self._seconds
        try:
            while spent <= most and finder.solver.conflicts < _MOST_CONFLICTS:
                spent += (price := next(search))
                yield price
            return
        except StopIteration as end:
            solution = end.value
        if solution is not None:
            weights = potentials_of(self._weights)
            weight = weights.weight(encoding.world(self._cards, solution))
            yield SumBounds(lower=weight).widened(weights.error)
            if finder.solver.conflicts < EASY_CONFLICTS:  # A sweep needs many more solutions.
                yield from self._sweep(finder.solver, solution)
        else:
            self._rewriter.clauses = CONTRADICTION

    def _aim(self) -> Flags:
        """Each variable of two states in the one that its own tables prefer."""
        graph = self._weights
        own = np.flatnonzero(np.diff(graph.table_starts) == 2)
        firsts, aim = graph.table_starts[own], np.zeros(self._encoding.variables, np.bool_)
        aim[graph.scopes[graph.scope_starts[own]]] = graph.values[firsts + 1] > graph.values[firsts]
        return aim

    def _sweep(self, solver: SatSolver, solution: Flags) -> Iterator[float]:
        rewriter, count = self._rewriter, len(self._cards)
        pairable = np.pad(rewriter.open_variables(), (0, len(solution) - count))
        asked = pairable | flagged(self._encoding.states[self._has_many] >> 1, len(solution))
        facts = yield from SatSweep(solver, solution, asked, pairable).run(_SWEEP * self._seconds)
        of_many = row_sums(facts.starts, facts.variables >= 2 * count) > 0
        self._possible[facts.variables[of_many[owners(facts.starts)]] ^ 1] = False
        rewriter.clauses = rewriter.clauses.followed_by(facts.take(np.flatnonzero(~of_many)))


def _without_rules(graph: FactorGraph, rules: Flags) -> FactorGraph:
    """Each rule gives way to the one number that it has besides zero, unless that is 1."""
    heights = np.maximum.reduceat(graph.values, graph.table_starts[:-1])
    factors = np.flatnonzero(rules & (heights != ~graph.in_logs))
    scopes = Scopes(np.zeros(len(factors) + 1, np.int64), factors[:0])
    rest = graph.only(np.flatnonzero(~rules))
    return with_tables(rest, scopes, heights[factors], graph.in_logs[factors])
