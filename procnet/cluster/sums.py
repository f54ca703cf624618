"""A part of a sum: how a worker bounds it, and how the bounds on disjoint parts add."""

import math
from collections.abc import Sequence

import numpy as np

from procnet.arrays import Floats
from procnet.cluster.desk import Desk
from procnet.cluster.model import part_on, work_on
from procnet.engine.auto import Auto
from procnet.engine.inquiry import Inquiry
from procnet.engine.records import finding_record
from procnet.formats.records import Record
from procnet.runtime.batch import NOTHING, total
from procnet.runtime.budget import Budget
from procnet.runtime.finding import TINY, Estimate, Finding


def bound_part(desk: Desk, request: Record) -> Record:
    """On a worker. The search starts from the best order of the whole problem."""
    problem, options = part_on(desk, request)
    inquiry = Inquiry(problem, options)
    auto = inquiry.method
    assert isinstance(auto, Auto)

    def step(budget: Budget) -> None:
        first = auto.scheduler is None
        inquiry.step(budget)
        if first and auto.scheduler is not None:
            search, part = auto.scheduler.search, auto.reduction.problem
            if len(part.graph.cards) == len(request["order"]):  # Gates were not chained anew.
                hinted = part.search(0, request["order"]).tree
                search.tree = min(search.tree, hinted, key=lambda tree: tree.seconds)

    minterms = work_on(desk, options, step, lambda: inquiry.finding.exact or inquiry.finding.stop)
    return {"finding": finding_record(inquiry.finding), "minterms": minterms}


def added(parts: Sequence[Finding]) -> Finding:
    """What is proved of the union of disjoint sets of worlds."""
    exact = all(part.exact for part in parts)
    parts = [part for part in parts if part.upper > NOTHING]
    if not parts:
        return Finding(NOTHING, NOTHING, exact=True)
    lowers, uppers = np.array([[part.lower, part.upper] for part in parts]).T
    error = 2.0**-50 * (len(parts) + 8)
    if uppers.max() == math.inf:
        return Finding(total(lowers.tolist())).widened(error)
    found = Finding(
        total(lowers.tolist()), total(uppers.tolist()), None, None, _guess(parts), exact
    )
    known = next((part.lower_shares for part in parts if part.lower_shares is not None), None)
    if known is not None:
        # Short of underflow an exponent is below 1075, which bounds its rounding.
        least, most = (np.exp2(at - found.upper) for at in (lowers, uppers))
        least, most = least * (1 - 2.0**-41), most * (1 + 2.0**-41)
        low = np.array([_or(part.lower_shares, 0 * known) for part in parts])
        high = np.array([_or(part.upper_shares, 0 * known + 1) for part in parts])
        surely, against = least @ low, most @ (1 - low) + TINY
        maybe, surely_not = most @ high + TINY, least @ (1 - high)
        found = found._replace(
            lower_shares=surely / (surely + against), upper_shares=maybe / (maybe + surely_not)
        )
    return found.widened(error)


def _or(shares: Floats | None, trivial: Floats) -> Floats:
    return trivial if shares is None else shares


def _guess(parts: Sequence[Finding]) -> Estimate | None:
    """Only if every part has one. Their samples are independent."""
    logs, errors, shares = [], [], []
    for part in parts:
        if part.estimate is None or part.estimate.log2 is None:
            return None
        logs.append(min(max(part.estimate.log2, part.lower), part.upper))
        errors.append(0.0 if part.exact else part.estimate.stderr)
        shares.append(part.estimate.shares)
    if (whole := total(logs)) == NOTHING:
        return None
    weights = np.exp2(np.array(logs) - whole)
    stderr = None if None in errors else math.hypot(*weights * np.array(errors))
    mixed = None if any(at is None for at in shares) else weights @ np.array(shares)
    return Estimate(whole, stderr, mixed)
