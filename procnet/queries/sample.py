"""Rows drawn from a network's prior, or from its posterior under evidence and constraints."""

import math
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from procnet.arrays import Floats
from procnet.core.budget import Budget
from procnet.core.logs import LOG_ZERO, total
from procnet.core.options import Keywords
from procnet.engine.run import Progress
from procnet.errors import ImpossibleEvidence, InputError
from procnet.formats.cases.writer import named_lines, separator_for, write_cases
from procnet.formats.text import Location
from procnet.model.network import Network
from procnet.model.variable import Variable
from procnet.queries.answer import LOG10_OF_2, Answer, Rows, import_pandas
from procnet.queries.posing import (
    Conditions,
    Findings,
    Likelihoods,
    impossible,
    only,
    pose,
    targets_of,
    whole_world,
)
from procnet.solvers.sample.rows import RowStream

if TYPE_CHECKING:
    import pandas

Codes = NDArray[np.unsignedinteger]

_OPTIONS = ("time", "memory", "max_minterms", "threads", "seed", "method", "guide")
_SHOWN = 20


def sample(
    network: Network,
    n: int,
    evidence: Findings = None,
    *,
    variables: str | Iterable[str] | None = None,
    likelihood: Likelihoods = None,
    given: Conditions = None,
    constraints: Conditions = None,
    do: Findings = None,
    **options: Unpack[Keywords],
) -> "Samples":
    """`n` rows of the `variables`, or of all. They are exact where the tables fit the budget.

    >>> import procnet
    >>> rows = procnet.sample(procnet.load("models/asia.bif"), 1000, {"xray": "yes"})
    >>> rows.exact, len(rows), set(rows["xray"])
    (True, 1000, {'yes'})
    """
    return Drawing(
        network,
        n,
        evidence,
        variables=variables,
        likelihood=likelihood,
        given=given,
        constraints=constraints,
        do=do,
        **options,
    ).collect()


class Drawing:
    """The same question as `sample`, with its tables built and its rows still to come."""

    def __init__(
        self,
        network: Network,
        n: int,
        evidence: Findings = None,
        *,
        variables: str | Iterable[str] | None = None,
        likelihood: Likelihoods = None,
        given: Conditions = None,
        constraints: Conditions = None,
        do: Findings = None,
        **options: Unpack[Keywords],
    ) -> None:
        chosen = only("sample", options, *_OPTIONS)
        if not isinstance(n, int | np.integer) or isinstance(n, bool) or n < 0:
            raise InputError(f"n must be a whole number that is not negative, not {n!r}")
        if chosen.method not in ("auto", "exact"):
            raise InputError(f"rows are drawn by the method auto or exact, not {chosen.method}")
        problem = pose(network, evidence, likelihood, given, constraints, do=do)
        self._count, self._mass, self._squares = int(n), LOG_ZERO, LOG_ZERO
        named = targets_of(problem, variables) if variables else whole_world(problem)
        self._columns = list(named)
        self.variables: list[Variable] = [network.variables[at] for at in self._columns]
        self._budget = Budget(
            chosen.seconds, chosen.max_minterms, chosen.bytes, chosen.thread_count
        )
        self._budget.resume()
        try:
            self._stream = RowStream(problem, chosen, self._budget)
        except ImpossibleEvidence:
            raise impossible(problem) from None
        if chosen.method == "exact" and not self._stream.exact:
            raise InputError("the tables for exact rows do not fit this time and memory")

    @property
    def header(self) -> list[str]:
        names, weight = [variable.name for variable in self.variables], "log10_weight"
        while weight in names:
            weight += "_"
        return names if self._stream.exact else [*names, weight]

    @property
    def progress(self) -> Progress:
        return Progress("exact" if self._stream.exact else "work", self._budget.seconds, 0)

    @property
    def notes(self) -> Mapping[str, object]:
        if self._stream.exact:
            return {"method": "exact"}
        effective = 2.0 ** (2 * self._mass - self._squares) if self._count else 0.0
        return {
            "method": "weighting",
            "effective_samples": self._stream.source.effective(effective),
        }

    def collect(self, cell_bytes: int = 0) -> "Samples":
        """All the rows, if they fit with `cell_bytes` to spare for each state in them."""
        most = max((len(variable.states) for variable in self.variables), default=1)
        kind, width = np.min_scalar_type(most), len(self.variables)
        if (size := self._count * (width + 8) * (kind.itemsize + cell_bytes)) > self._budget.memory:
            raise InputError(
                f"{self._count:,} rows would take {size >> 20:,}MB, which is more than the memory"
                " allows: ask for fewer, or write them to a file with `procnet sample -o`"
            )
        codes, logs, end = np.empty((self._count, width), kind), np.empty(self._count), 0
        for block, weights in self._blocks():
            start, end = end, end + len(block)
            codes[start:end], logs[start:end] = block, weights
        return Samples(self, codes, None if self._stream.exact else logs)

    def write(self, path: Location | None) -> None:
        """As CSV, a block at a time, to a file that appears whole or to standard output."""
        states, separator = [at.states for at in self.variables], separator_for(path)

        def lines(codes: Codes, weights: Floats) -> str:
            if self._stream.exact:
                return named_lines(states, codes, separator)
            # The weights are numbers, so they pass as the states of one more column.
            texts = list(map(repr, weights.tolist()))
            codes = np.column_stack([codes, np.arange(len(codes))])
            return named_lines([*states, texts], codes, separator)

        blocks = (lines(*block) for block in self._blocks())
        first = next(blocks, "")  # If there are no rows to be had, not even a header is printed.
        write_cases(path, self.header, chain([first], blocks))

    def _blocks(self) -> Iterator[tuple[Codes, Floats]]:
        for worlds, weights in self._stream.blocks(self._count):
            scaled, peak = np.exp2(weights - weights.max()), float(weights.max())
            self._mass = total([self._mass, peak + math.log2(scaled.sum())])
            self._squares = total([self._squares, 2 * peak + math.log2(scaled @ scaled)])
            yield worlds[self._columns].T, weights * LOG10_OF_2


class Samples(Answer):
    """Independent rows. If they are not `exact`, each counts in proportion to its weight."""

    __slots__ = ("codes", "header", "log10_weights", "variables")

    def __init__(self, drawing: Drawing, codes: Codes, log10_weights: Floats | None) -> None:
        super().__init__(drawing.progress, drawing.notes)
        self.variables, self.header = drawing.variables, drawing.header
        self.codes = codes
        """`codes[row, column]` is a position in `variables[column].states`."""
        self.log10_weights = log10_weights

    @property
    def weights(self) -> Floats:
        """They sum to 1, and are all equal for exact rows."""
        logs = np.zeros(len(self)) if self.log10_weights is None else self.log10_weights
        weights = 10.0 ** (logs - logs.max(initial=LOG_ZERO))
        return np.asarray(weights / weights.sum())

    def rows(self) -> Rows:
        """The first few, to look at."""
        title = f"{len(self):,} {'samples' if self.exact else 'weighted samples'}"
        title += f", of which the first {_SHOWN}" * (len(self) > _SHOWN)
        return [title], self.header, self._listed(_SHOWN)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"columns": self.header, "rows": self._listed(len(self))}

    def to_pandas(self) -> "pandas.DataFrame":
        """A categorical column for each variable, and one for the weights if there are any."""
        package = import_pandas()
        pairs = zip(self.codes.T, self.variables, strict=True)
        columns = [package.Categorical.from_codes(codes, at.states) for codes, at in pairs]
        named = dict(zip(self.header, [*columns, self.log10_weights], strict=False))
        frame: pandas.DataFrame = package.DataFrame(named)
        return frame

    def __getitem__(self, name: str) -> NDArray[np.object_]:
        """A variable's state in each row."""
        for codes, variable in zip(self.codes.T, self.variables, strict=True):
            if variable.name == name:
                return np.asarray(np.array(variable.states, object)[codes])
        raise InputError(f"{name!r} is not among the variables that were sampled")

    def __len__(self) -> int:
        return len(self.codes)

    def _listed(self, count: int) -> list[list[Any]]:
        pairs = zip(self.codes[:count].T, self.variables, strict=True)
        columns = [np.array(variable.states, object)[codes].tolist() for codes, variable in pairs]
        if self.log10_weights is not None:
            columns.append(self.log10_weights[:count].tolist())
        return list(map(list, zip(*columns, strict=True)))
