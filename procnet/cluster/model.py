"""The simplified problem as it travels, and how a worker runs the engine on a part of it."""

from collections.abc import Callable

from procnet.cluster.desk import Desk
from procnet.engine.reduced import Reduced
from procnet.formats.records import Record, graph_from, integers, pack
from procnet.model.evidence import Evidence
from procnet.model.markov import MarkovNetwork
from procnet.model.variable import Numbered
from procnet.plan.problem import Problem
from procnet.runtime.budget import Budget
from procnet.runtime.options import Options


def model_parcel(problem: Reduced) -> bytes:
    """The first parcel of every task."""
    return pack(problem._asdict() | {"graph": problem.graph._asdict()})


def reduced_on(desk: Desk) -> Reduced:
    return desk.shared(0, _reduced)


def part_on(desk: Desk, request: Record) -> tuple[Problem, Options]:
    """The problem, given the states that a request holds fixed."""
    reduced = reduced_on(desk)

    def network(_: Record) -> MarkovNetwork:
        cards = reduced.graph.cards.tolist()
        return MarkovNetwork.from_graph(Numbered(range(len(cards)), cards), reduced.graph)

    evidence, targets = Evidence(dict(request["fixed"]), {}), tuple(reduced.targets.tolist())
    options = Options(threads=1).updated(request["options"])
    return Problem(desk.shared(0, network), evidence, targets, reduced.joint), options


def work_on(
    desk: Desk, options: Options, step: Callable[[Budget], object], done: Callable[[], object]
) -> int:
    """Step until the time slice ends. Return how many minterms were sent."""
    budget = Budget(options.time, None, options.bytes, 1)
    budget.resume()
    while not (done() or budget.stop or desk.abandoned()):
        step(budget)
    return budget.minterms


def _reduced(record: Record) -> Reduced:
    graph = graph_from(record["graph"])
    targets = integers(record["targets"], len(graph.cards), "a target")
    return Reduced(graph, targets, bool(record["joint"]))
