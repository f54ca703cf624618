"""What to observe next, and how far each finding has moved the target.

Both come from ordinary queries: one for the target, one for all marginals under each of its
states, and one for the target without each finding. Their intervals are carried through the
arithmetic, so every figure here has guaranteed bounds too.
"""

from collections.abc import Iterable, Sequence
from typing import Unpack

import numpy as np

from procnet.arrays import starts_of
from procnet.engine.run import Progress, Stopwatch
from procnet.errors import ImpossibleEvidence, InputError
from procnet.model.evidence import Evidence
from procnet.model.network import Network
from procnet.queries.advice import Advice, Candidate, Influence, Known, distance, information
from procnet.queries.posing import DEFAULTS, Conditions, Findings, Likelihoods, pose, targets_of
from procnet.queries.query import query
from procnet.runtime.budget import Stop
from procnet.runtime.options import Keywords


def advise(
    network: Network,
    target: str,
    evidence: Findings = None,
    *,
    candidates: str | Iterable[str] | None = None,
    likelihood: Likelihoods = None,
    given: Conditions = None,
    constraints: Conditions = None,
    **options: Unpack[Keywords],
) -> Advice:
    """Rank the `candidates`, or all unobserved variables, and the findings, by bearing on `target`.

    >>> import procnet
    >>> advice = procnet.advise(procnet.load("models/asia.bif"), "lung", {"dysp": "yes"})
    >>> [candidate.variable for candidate in advice.observe[:2]]
    ['either', 'xray']
    """
    return Consultation(
        network,
        target,
        evidence,
        candidates=candidates,
        likelihood=likelihood,
        given=given,
        constraints=constraints,
        **options,
    ).finish()


class _Question:
    """One query, and all that is known of its marginals."""

    def __init__(self, network: Network, evidence: Evidence, targets: Sequence[int]) -> None:
        self._network, self._evidence = network, evidence
        self._names = [network.names[at] for at in targets]
        starts = starts_of(network.graph.cards[list(targets)])
        count = starts[-1]
        self.known = Known(starts, np.zeros(count), np.full(count, np.nan), np.ones(count))
        self.stop: str | None = None if count else "exact"
        self.method, self.allowed, self.minterms = "", 0.0, 0

    @property
    def settled(self) -> bool:
        return self.stop in ("exact", "tolerance")

    def ask(self, options: Keywords) -> None:
        network, (states, likelihoods) = self._network, self._evidence
        answer = query(
            network,
            self._names,
            {network.names[at]: network.variables[at].states[states[at]] for at in states},
            likelihood={network.names[at]: weights for at, weights in likelihoods.items()},
            **options,
        )
        marginals, (starts, lower, estimate, upper) = list(answer.values()), self.known
        guesses = [at.estimate for at in marginals if at.estimate is not None]
        self.known = Known(
            starts,
            np.maximum(lower, np.concatenate([at.lower for at in marginals])),
            np.concatenate(guesses) if guesses else estimate,
            np.minimum(upper, np.concatenate([at.upper for at in marginals])),
        )
        self.stop, self.method = answer.stop, answer.method
        self.minterms += answer.minterms


class Consultation:
    """The same question as `advise`. Its `answer` is true at any moment, after Ctrl-C too."""

    def __init__(
        self,
        network: Network,
        target: str,
        evidence: Findings = None,
        *,
        candidates: str | Iterable[str] | None = None,
        likelihood: Likelihoods = None,
        given: Conditions = None,
        constraints: Conditions = None,
        **options: Unpack[Keywords],
    ) -> None:
        self._watch, self._keywords, self._options = Stopwatch(), options, DEFAULTS.updated(options)
        problem = pose(network, evidence, likelihood, given, constraints)
        network, (states, likelihoods) = problem.network, problem.evidence
        place = network.index(target)
        self._network, self._target = network, network.variables[place]
        if place in states:
            raise InputError(f"the target {self._target.name!r} is observed: nothing can move it")
        self._candidates = [at for at in targets_of(problem, candidates) if at != place]
        self._base = _Question(network, problem.evidence, [place])
        self._cases = [
            _Question(network, Evidence(states | {place: state}, likelihoods), self._candidates)
            for state in range(len(self._target.states))
        ]
        self._omissions: dict[tuple[int, str | None], _Question] = {}
        for at, state in states.items():
            rest = Evidence({key: states[key] for key in states if key != at}, likelihoods)
            name = network.variables[at].states[state]
            self._omissions[at, name] = _Question(network, rest, [place])
        for at in likelihoods:
            rest = Evidence(states, {key: likelihoods[key] for key in likelihoods if key != at})
            self._omissions[at, None] = _Question(network, rest, [place])
        self._questions = [self._base, *self._cases, *self._omissions.values()]
        self._interrupted = False

    def finish(self) -> Advice:
        """The queries share the budget. What quick ones leave goes to the rest, who ask again."""
        try:
            for _ in range(2):
                waiting = [at for at in self._questions if not at.settled]
                for done, question in enumerate(waiting):
                    self._ask(question, len(waiting) - done)
        except KeyboardInterrupt:
            self._interrupted = True
            raise
        return self.answer

    def _ask(self, question: _Question, sharers: int) -> None:
        options, keywords = self._options, self._keywords.copy()
        if options.max_minterms is not None:
            left = options.max_minterms - sum(at.minterms for at in self._questions)
            allowed = float(max(left, 0) // sharers)
            keywords["max_minterms"] = int(allowed)
        if options.seconds is not None:
            allowed = keywords["time"] = max(options.seconds - self._watch.seconds, 0) / sharers
        asked = question.stop is not None
        if (asked and allowed <= 2 * question.allowed) or keywords.get("time") == 0:
            return
        question.allowed = allowed
        try:
            question.ask(keywords)
        except ImpossibleEvidence:
            if question not in self._cases:
                self._base.ask(keywords)  # Its message names all the findings.
                raise
            state, question.stop = self._cases.index(question), "exact"
            self._base.known.upper[state] = self._base.known.estimate[state] = 0.0
            question.known.estimate[:] = 0.0

    @property
    def answer(self) -> Advice:
        names, states, base = self._network.names, self._target.states, self._base.known
        bits = information(base, [case.known for case in self._cases])
        findings = [
            Influence(names[at], state, distance(base, rest.known), rest.known.named(states))
            for (at, state), rest in self._omissions.items()
        ]
        weakest = min(self._questions, key=lambda at: (at.stop == "exact", at.stop is None))
        return Advice(
            self._target.name,
            base.named(states),
            list(map(Candidate, [names[at] for at in self._candidates], bits)),
            findings,
            Progress(self._stop, self._watch.seconds, sum(at.minterms for at in self._questions)),
            weakest.method or self._options.method,
        )

    @property
    def _stop(self) -> Stop:
        stops = {at.stop or "time" for at in self._questions}
        ranked: list[Stop] = ["time", "work", "memory", "tolerance", "exact"]
        return "interrupted" if self._interrupted else next(at for at in ranked if at in stops)
