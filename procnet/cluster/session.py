"""The connection to a Dask cluster, which schedules and carries everything.

Nothing here opens a socket beyond loopback, except to the address that the user gave. Dask's own
defaults would: with no host it probes a public address, and its dashboards bind every interface.
"""

import asyncio
import logging
import signal
import uuid
import weakref
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from importlib import import_module
from time import perf_counter
from typing import Any

from procnet.cluster.desk import Parcel, Work, distributed, perform
from procnet.errors import InputError, ProcnetError
from procnet.runtime.options import Options

PRELUDE_SECONDS = 0.25
"""Of local work before any is spread, which settles an easy question."""

_METHODS = ("auto", "exact", "minterms")
_CONNECT_SECONDS = 4
_CALL_SECONDS = 10
_CENSUS_SECONDS = 1.0
LOOPBACK: dict[str, Any] = {
    "host": "127.0.0.1",
    "protocol": "tcp",
    "processes": True,
    "scheduler_port": 0,
    "dashboard_address": "127.0.0.1:0",
    "worker_dashboard_address": "127.0.0.1:0",
}


class ClusterLost(ProcnetError):
    """The cluster can do no more for this run. The message says why."""


def admit(options: Options) -> None:
    """Refuse what cannot be spread, and connect now, so that a wrong address costs no work."""
    if options.method not in _METHODS:
        raise InputError(f"on a cluster the method must be one of {', '.join(_METHODS)}")
    if options.max_minterms is not None:
        raise InputError("a run on a cluster cannot repeat: limit its time, and not its minterms")
    connect(options)


def give_up(error: ClusterLost) -> dict[str, object]:
    """Say why the run stops, and return the same as a note for its answer."""
    logging.getLogger("procnet").warning("Stopping with the bounds so far: %s.", error)
    return {"cluster": str(error)}


def connect(options: Options) -> "Session":
    """The run's session, opened if need be. Raises InputError if the cluster cannot be reached."""
    cluster = options.cluster
    assert cluster is not None
    if cluster.session is None:
        if options.trace is not None:
            raise InputError("messages cannot be traced on a cluster")
        cluster.session = Session(cluster.target, options)
    session: Session = cluster.session
    return session


class Session:
    """Closing it takes back its tasks and parcels, and closes only what it opened."""

    def __init__(self, target: object, options: Options) -> None:
        with ExitStack() as opened:
            self._client = client = _client(target, options, opened)
            self._tasks: dict[Future[bytes], Any] = {}
            self._parcels: dict[bytes, str] = {}
            opened.callback(_withdraw, client, self._tasks, self._parcels)
            self.close = weakref.finalize(self, opened.pop_all().close)
        self._address, self._counted = client.scheduler and client.scheduler.address, -1e9
        self._most_bytes = options.bytes // (options.thread_count if target == "local" else 1)
        self._limited, self._lost = options.memory is not None, ""
        self._workers: list[dict[str, Any]] = []
        self._was_empty = False

    @property
    def threads(self) -> int:
        """How many tasks the workers can run at once."""
        return sum(worker["nthreads"] for worker in self._census())

    @property
    def memory(self) -> int:
        """Bytes for one task: half of a thread's share, on the worker that has least."""
        limits = [at["memory_limit"] // at["nthreads"] // 2 for at in self._census()]
        stated = [limit for limit in limits if limit]
        return int(min(stated + [self._most_bytes] * (self._limited or not stated)))

    def check(self) -> None:
        if not self._lost and self._client.status != "running":
            self._lost = f"lost the scheduler at {self._address}"
        if self._lost:
            raise ClusterLost(self._lost)

    def submit(self, work: Work, parcels: list[bytes], request: bytes) -> Future[bytes]:
        """Each parcel goes to each worker once, those that join later included."""
        names = [*map(self._share, parcels)]
        self.check()
        task = self._client.submit(perform, work, names, request, pure=False)
        future = asyncio.run_coroutine_threadsafe(_result(task), self._client.loop.asyncio_loop)
        self._tasks[future] = task
        return future

    def release(self, future: Future[bytes]) -> None:
        """Have the cluster forget a task, finished or not."""
        future.cancel()
        if (task := self._tasks.pop(future, None)) is not None:
            task.release()

    def _share(self, data: bytes) -> str:
        if data not in self._parcels:
            name = self._parcels[data] = f"procnet-{uuid.uuid4().hex}"
            seconds = _CALL_SECONDS * (6 + len(data) / 1e7)
            self._call(self._client.register_plugin, Parcel(data), name=name, seconds=seconds)
        return self._parcels[data]

    def _census(self) -> list[dict[str, Any]]:
        if perf_counter() > self._counted + _CENSUS_SECONDS / (1 if self._workers else 10):
            self.check()
            identity = self._call(self._client.scheduler.identity, n_workers=-1)
            self._workers, self._counted = [*identity["workers"].values()], perf_counter()
            if not self._workers and not self._was_empty:
                logging.getLogger("procnet").warning("Waiting for a worker at %s.", self._address)
            self._was_empty = not self._workers
        return self._workers

    def _call(
        self, call: Callable[..., Any], *values: Any, seconds: float = _CALL_SECONDS, **named: Any
    ) -> Any:
        """A call to all workers fails if one dies during it, and is then worth repeating."""
        for _ in range(3):
            self.check()
            try:
                return self._client.sync(call, *values, callback_timeout=seconds, **named)
            except TimeoutError:
                reason = f"lost the scheduler at {self._address}: it does not answer"
                break
            except Exception as error:  # Dask raises here whatever was raised over there.
                reason = f"the cluster at {self._address} failed: {error!r}"
        self.check()
        self._lost = reason
        raise ClusterLost(reason)


def _client(target: object, options: Options, opened: ExitStack) -> Any:
    if isinstance(target, distributed.Client):
        if target.asynchronous or target.status != "running":
            raise InputError("the Dask client must be open, and not asynchronous")
        return target
    if not isinstance(target, str) or not target.strip():
        raise InputError(f"cluster must be an address, 'local' or a Dask client, not {target!r}")
    address = _start_workers(options.thread_count, opened) if target == "local" else target
    try:
        with ThreadPoolExecutor(1) as aside:  # The caller's thread may have a loop of its own.
            aside.submit(asyncio.run, _greet(address)).result()
        client = distributed.Client(address, timeout=_CALL_SECONDS, set_as_default=False)
    except Exception as error:  # Whatever is at that address can make Dask raise anything.
        reason = "nothing answers there" if isinstance(error, OSError) else error
        raise InputError(f"cannot reach a Dask scheduler at {target}: {reason}") from None
    opened.callback(_quietly, client.close, timeout=2)
    if target == "local":
        client.run(_prepare_worker)
    return client


async def _greet(address: str) -> None:
    """A client would wait for ever on a port that is open and silent."""
    security = distributed.Security().get_connection_args("client")
    async with (
        asyncio.timeout(_CONNECT_SECONDS),
        distributed.rpc(address, connection_args=security) as peer,
    ):
        if (await peer.identity())["type"] != "Scheduler":
            raise InputError("that is the address of a worker")


def _start_workers(count: int, opened: ExitStack) -> str:
    import dask.config

    with dask.config.set({"distributed.worker.profile.enabled": False}):
        cluster = distributed.LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            **LOOPBACK,
        )
    opened.callback(_quietly, cluster.close)
    return str(cluster.scheduler_address)


def _prepare_worker() -> None:
    """Ctrl-C reaches every process but is the coordinator's. Imports are not on the run's clock."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for module in ("coordinator", "explaining"):
        import_module(f"procnet.cluster.{module}")


async def _result(task: Any) -> bytes:
    return bytes(await task)


def _withdraw(client: Any, tasks: dict[Future[bytes], Any], parcels: dict[bytes, str]) -> None:
    while tasks:
        future, task = tasks.popitem()
        future.cancel()
        task.release()
    for name in parcels.values():
        if client.status == "running":
            _quietly(client.sync, client.unregister_worker_plugin, name, callback_timeout=1)


def _quietly(tidy: Callable[..., object], *values: object, **named: object) -> None:
    """The answer must not be lost because a cluster that is gone cannot be tidied."""
    with suppress(Exception):
        tidy(*values, **named)
