"""Every technique of inference. A line here gives one to `--method`, `auto`, saving and clusters.

A technique's module is imported only when an attempt is made, so that a question pays nothing for
the techniques that it does not need.
"""

from importlib import import_module
from typing import Any, NamedTuple


class Technique(NamedTuple):
    name: str
    """Also the key of its state in a saved run."""
    home: str
    """Its subclass of `Attempt`, as "module:Class"."""
    methods: tuple[str, ...] = ("auto",)
    """The methods that it is part of. Unless it is `early`, it is also a method by itself."""
    simplified: bool = True
    """Whether it is given a `Workspace`, and bounds the simplified problem. Otherwise it is given
    the problem as it was posed and the options, and bounds that."""
    early: bool = False
    """Whether it is part of the way to an exact answer, on which the others wait."""
    on_cluster: str | None = None
    """The class that shares its work among a cluster's workers. Without one it runs here."""
    takes_risk: bool = False
    """Whether it is also given the run's `Risk`, and may return bounds that rest on sampling."""


_EXACT, _WAVES = ("auto", "exact"), ("auto", "minterms")
_ALL = ("auto", "exact", "minterms")

# fmt: off
SUMS = [
    Technique("diagrams", "procnet.solvers.faults.attempt:Diagrams", ("auto", "diagrams"),
              simplified=False, early=True),
    Technique("groups", "procnet.solvers.exact.groups:Groups", _EXACT, early=True),
    Technique("waves", "procnet.solvers.guided.sums:SumWaves", _ALL, early=True,
              on_cluster="procnet.cluster.sums:ShardedSumWaves"),
    Technique("covering", "procnet.solvers.covering.attempt:Covering", ("auto", "covering"),
              early=True),
    Technique("search", "procnet.solvers.andor.bidding:Counting", early=True),
    Technique("puzzle", "procnet.solvers.puzzles.attempt:PuzzleSearch", ("auto", "puzzle"),
              early=True),
    Technique("draws", "procnet.solvers.sample.attempt:ExactDraws", early=True, takes_risk=True),
    Technique("cones", "procnet.solvers.logic.cones:Cones", ("auto", "cones"), early=True),
    Technique("tree", "procnet.solvers.orders:TreeSearch", _ALL, early=True,
              on_cluster="procnet.cluster.orders:SpreadTreeSearch"),
    Technique("slices", "procnet.solvers.exact.attempt:ExactSum", _EXACT, early=True,
              on_cluster="procnet.cluster.slices:SpreadExactSum"),
    Technique("diagnosis", "procnet.solvers.diagnosis.attempt:Diagnosis", simplified=False),
    Technique("lifted", "procnet.solvers.lifted:CountingElimination"),
    Technique("arcs", "procnet.solvers.arcs.attempt:ArcBounds", simplified=False),
    Technique("walks", "procnet.solvers.local.attempt:WalkBounds"),
    Technique("conditioning", "procnet.solvers.conditioning:Conditioning"),
    Technique("bp", "procnet.solvers.bp.attempt:BeliefPropagation", simplified=False),
    Technique("gibbs", "procnet.solvers.sampling.gibbs:Gibbs", simplified=False),
    Technique("coupling", "procnet.solvers.confidence.coupling:Coupling", takes_risk=True),
    Technique("importance", "procnet.solvers.confidence.importance:Importance", simplified=False,
              takes_risk=True),
    Technique("annealing", "procnet.solvers.confidence.bidirectional:Bidirectional",
              takes_risk=True),
    Technique("best-world", "procnet.solvers.best_world:BestWorld"),
    Technique("mean-field", "procnet.solvers.mean_field:MeanField"),
    Technique("semidefinite", "procnet.solvers.semidefinite:Semidefinite"),
    Technique("lower-guide", "procnet.solvers.guided.lower:LowerGuide", _WAVES),
    Technique("classic", "procnet.solvers.classic:Classic", (), simplified=False),
    Technique("andor", "procnet.solvers.andor.attempt:AndOr", (), simplified=False),
    Technique("forward", "procnet.solvers.sampling.samplers:Forward", (), simplified=False,
              takes_risk=True),
    Technique("rejection", "procnet.solvers.sampling.samplers:Rejection", (), simplified=False,
              takes_risk=True),
    Technique("weighting", "procnet.solvers.sampling.samplers:Weighting", (), simplified=False,
              takes_risk=True),
]
"""For Z and marginals."""

MAXIMA = [
    Technique("fixing", "procnet.solvers.explain.fixing:Fixing", _EXACT, early=True),
    Technique("tree", "procnet.solvers.orders:TreeSearch", _ALL, early=True),
    Technique("waves", "procnet.solvers.explain.rounds:MaxWaves", _ALL, early=True,
              on_cluster="procnet.cluster.explaining:ShardedMaxWaves"),
    Technique("local-search", "procnet.solvers.explain.climbing:Climbing", _EXACT),
]
"""For the most probable assignments."""
# fmt: on

DASK_EXECUTOR = "procnet.cluster.executor:DaskExecutor"


def method_names(techniques: list[Technique] = SUMS) -> tuple[str, ...]:
    alone = (each.name for each in techniques if not each.early or each.name in each.methods)
    return (*_ALL, *alone)


def needs_confidence(method: str) -> bool:
    """Whether it does nothing without one."""
    return any(each.name == method and each.takes_risk and each.methods for each in SUMS)


def chosen(techniques: list[Technique], method: str) -> list[Technique]:
    return [each for each in techniques if method in each.methods or method == each.name]


def load(home: str) -> Any:
    module, _, name = home.partition(":")
    return getattr(import_module(module), name)
