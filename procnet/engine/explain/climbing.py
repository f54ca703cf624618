"""Local search, which finds good assignments long before a wave can, and lets waves prune.

It keeps the best single world. Annealed worlds are fused into it, and blocks of it are solved
exactly. Where some variables are summed, that world is one term of its assignment's sum.
"""

import numpy as np

from procnet.arrays import Ints
from procnet.engine.explain.blocks import Blocks
from procnet.engine.explain.goal import Goal
from procnet.engine.explain.landscape import Landscape
from procnet.engine.explain.ranking import Ranking
from procnet.runtime.batch import NOTHING
from procnet.runtime.budget import Budget
from procnet.runtime.finding import Finding
from procnet.runtime.workers import TURN_SECONDS


class Climber:
    def __init__(self, goal: Goal, land: Landscape, ranking: Ranking, seed: int) -> None:
        self._goal, self._land, self._ranking = goal, land, ranking
        self._rng, self._sums = np.random.default_rng(seed), bool(goal.summed.any())
        self._blocks = Blocks(goal.relaxed, land, self._rng)
        self._marginal_blocks = Blocks(goal, land, self._rng)
        self._world, self._weight = np.zeros(len(goal.chosen), np.int64), NOTHING
        self._moves = [self._anneal, self._solve_block] + [self._solve_marginal_block] * self._sums
        self._spent = [0.0] * len(self._moves)

    def step(self, seconds: float, memory: float, budget: Budget) -> None:
        """Make one move, of the kind that has had least time. There are `seconds` for many."""
        best, start = self._ranking.standing.best, budget.now
        if best and not self._sums and best[0].weight.lower > self._weight:
            self._take(best[0].states)
        move = int(np.argmin(self._spent))
        self._moves[move](seconds, memory, budget)
        budget.charge(1e-4)
        self._spent[move] += budget.now - start

    def _anneal(self, seconds: float, memory: float, budget: Budget) -> None:
        land, price = self._land, self._land.sweep_seconds
        sweeps = int(np.clip(seconds / 30 / price, 10, 1000))
        hot = land.depth(self._rng.choice([0.5, 0.9])) * 0.6
        heats = np.geomspace(hot, min(land.depth(0.25), hot) / 12, sweeps)
        heats[-2:] /= 100
        chains = [(rng.integers(land.cards), rng) for rng in self._rng.spawn(budget.workers.count)]
        for part in np.array_split(heats, 1 + int(sweeps * price / TURN_SECONDS)):
            if budget.stop:
                break
            budget.workers.map(lambda at, part=part: land.sweep(at[0], part, at[1]), chains)  # type: ignore[misc]
            budget.charge(len(part) * price)
        for world, _ in chains:
            self._take(world)

    def _solve_block(self, seconds: float, memory: float, budget: Budget) -> None:
        self._take(self._blocks.improved(self._world, min(seconds / 20, 0.02), memory, budget))

    def _solve_marginal_block(self, seconds: float, memory: float, budget: Budget) -> None:
        if best := self._ranking.standing.best:
            states = self._marginal_blocks.improved(best[0].states, seconds / 4, memory, budget)
            self._ranking.offer(states[None], [Finding()])

    def _take(self, world: Ints) -> None:
        fused = self._land.fused(self._world, world)
        if np.array_equal(fused, self._world) and self._weight > NOTHING:
            return
        self._world, self._weight = fused, self._land.weight(fused)
        if self._weight == NOTHING:
            return
        if self._sums:
            term = Finding(lower=self._weight).widened(self._land.error)
            self._ranking.offer((fused * self._goal.chosen)[None], [term])
        else:
            self._ranking.offer_one(fused, self._weight, self._land.error)
