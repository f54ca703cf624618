"""DIMACS CNF, with the weights of model counters. A clause stays a clause, and is never a table."""

import re

from procnet.errors import InputError
from procnet.formats import limits
from procnet.formats.faults import on_line, shown
from procnet.formats.numbers import number
from procnet.model.constraints import Clause
from procnet.model.markov import Factor, MarkovNetwork
from procnet.model.names import loose
from procnet.model.network import Network
from procnet.model.variable import Numbered, Variable

HEADER = re.compile(r"^[ \t]*+p[ \t]++cnf[ \t]++\d", re.M | re.I)

_STATES = ("false", "true")
_TRUTHS = {
    frozenset(map(loose, pair)): loose(pair[1])
    for pair in [_STATES, ("no", "yes"), ("off", "on"), ("0", "1"), ("f", "t"), ("n", "y")]
}


def read(text: str) -> Network:
    """Variables are named "1", "2" and so on, with the states "false" and "true"."""
    cnf = _Cnf(text)
    variables = Numbered(range(1, cnf.count + 1), [2] * cnf.count, _STATES).made()
    weighted = range(1, cnf.count + 1) if cnf.cachet else sorted(set(map(abs, cnf.weights)))
    default = 0.5 if cnf.cachet else 1.0
    factors = [
        Factor(str(each), [cnf.weights.get(literal, default) for literal in (-each, each)])
        for each in weighted
    ]
    network = MarkovNetwork(variables, factors)
    return network.constrained(*_clauses(cnf, network))


def read_clauses(text: str, network: Network) -> list[Clause]:
    """Clauses over another network, whose variables count from 1 in their order."""
    cnf = _Cnf(text)
    if cnf.weights:
        raise InputError("a file of constraints cannot have weights")
    if cnf.count > len(network.names):
        raise InputError(f"it has {cnf.count} variables, and the model only {len(network.names)}")
    return _clauses(cnf, network)


def _clauses(cnf: "_Cnf", network: Network) -> list[Clause]:
    used = sorted({abs(literal) for clause in cnf.clauses for literal in clause})
    true = {each: _truth(network.variables[each - 1]) for each in used}
    return [
        Clause(
            [true[each] for each in clause if each > 0],
            [true[-each] for each in clause if each < 0],
        )
        for clause in cnf.clauses
    ]


def _truth(variable: Variable) -> tuple[str, str]:
    """The variable's name, and the state that a positive literal means."""
    keys = [loose(state) for state in variable.states]
    if len(keys) != 2 or frozenset(keys) not in _TRUTHS:
        raise InputError(
            f"it is unclear which state of {variable.name!r} a positive literal means: DIMACS needs"
            " two states such as true and false, yes and no, or 1 and 0. Write formulas instead"
        )
    return variable.name, variable.states[keys.index(_TRUTHS[frozenset(keys)])]


class _Cnf:
    def __init__(self, text: str) -> None:
        self.count = -1
        self.clauses: list[list[int]] = [[]]
        self.weights: dict[int, float] = {}
        self.cachet = False
        self._promised = 0
        self._projected: set[int] | None = None
        notes, line = [], 1
        for line, row in enumerate(text.rstrip().split("\n"), 1):
            words = row.lower().split()
            if words[:1] == ["%"]:
                break
            if words and words[0][0] in "cw":
                notes.append((words, line))  # Weights may come before the header.
            elif words:
                with on_line(line):
                    self._read_row(words)
        with on_line(line):
            self._finish()
        for words, line in notes:
            with on_line(line):
                self._read_note(words, line)
        if self._projected is not None and len(self._projected - {0}) < self.count:
            raise InputError("projected counts ('c p show', 'c ind') are not supported")

    def _read_row(self, words: list[str]) -> None:
        if self.count < 0:
            if words[:2] != ["p", "cnf"] or len(words) != 4:
                found = shown(" ".join(words))
                raise InputError(f"expected 'p cnf VARIABLES CLAUSES', but found {found}")
            self.count, self._promised = map(_integer, words[2:])
            if min(self.count, self._promised) < 0:
                raise InputError("the counts cannot be negative")
            limits.within(self.count, limits.VARIABLES, "variables")
        elif words[0][0] == "x":
            raise InputError("XOR clauses are not supported")
        else:
            for literal in map(self._literal, words):
                if literal:
                    self.clauses[-1].append(literal)
                else:
                    self.clauses.append([])

    def _finish(self) -> None:
        if self.count < 0:
            raise InputError("the line 'p cnf VARIABLES CLAUSES' is missing")
        if not self.clauses[-1]:
            self.clauses.pop()
        if len(self.clauses) != self._promised:
            raise InputError(
                f"the header declares {self._promised} clauses, but there are {len(self.clauses)}"
            )

    def _read_note(self, words: list[str], line: int) -> None:
        match words:
            case (
                ["c", "p", "weight", literal, weight]
                | ["c", "p", "weight", literal, weight, "0"]
                | ["w", literal, weight, "0"]
            ):
                self._weigh(self._literal(literal), _weight(weight, line))
            case ["w", variable, weight]:
                self.cachet, chance = True, _weight(weight, line)
                self._weigh(self._literal(variable), abs(chance) if chance == -1 else chance)
                self._weigh(-self._literal(variable), 1 if chance == -1 else 1 - chance)
            case ["c", "weights", first, *rest] if not first[0].isalpha():
                if len(rest) + 1 != 2 * self.count:
                    raise InputError(
                        f"expected {2 * self.count} weights, but found {len(rest) + 1}"
                    )
                for place, weight in enumerate([first, *rest]):
                    self._weigh((place // 2 + 1) * (-1) ** place, _weight(weight, line))
            case ["c", "p", "show", *listed] | ["c", "ind", *listed]:
                self._projected = self._projected or set()
                self._projected.update(abs(self._literal(word)) for word in listed)
            case ["c", "p", "weight", *_]:
                raise InputError("expected 'c p weight LITERAL WEIGHT 0'")
            case [first, *_] if first[0] == "w":
                raise InputError("expected 'w VARIABLE WEIGHT'")

    def _weigh(self, literal: int, weight: float) -> None:
        if not literal or not 0 <= weight < float("inf"):
            raise InputError(f"literal {literal} cannot have the weight {weight:g}")
        if self.weights.setdefault(literal, weight) != weight:
            raise InputError(f"literal {literal} has two weights")

    def _literal(self, word: str) -> int:
        literal = _integer(word)
        if abs(literal) > self.count:
            raise InputError(f"literal {literal} is past the {self.count} declared variables")
        return literal


def _integer(word: str) -> int:
    try:
        return int(word)
    except ValueError:
        raise InputError(f"expected a whole number, but found {shown(word)}") from None


def _weight(word: str, line: int) -> float:
    top, bar, bottom = word.partition("/")
    divisor = number(bottom, line) if bar else 1.0
    return number(top, line) / divisor if divisor else float("inf")
