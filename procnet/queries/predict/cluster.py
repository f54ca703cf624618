"""Where rows are scored: here, or on a cluster, whose modules load only then."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from procnet.errors import InputError
from procnet.formats.cases.columns import Codes
from procnet.queries.predict.scores import Job, Scores, score_in_turn

Scorer = Callable[[Codes], Iterator[Scores]]


@contextmanager
def scorer(job: Job) -> Iterator[Scorer]:
    """`score_in_turn` for this job, here or on its cluster."""
    if job.options.save is not None:
        raise InputError("a table of cases cannot be saved as a run: split the table instead")
    if job.options.cluster is None:
        yield partial(score_in_turn, job)
        return
    from procnet.queries.predict.shards import Spread

    with closing(job.options.cluster):
        yield Spread(job).score_in_turn
