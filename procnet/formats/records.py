"""Plain data as msgpack: what a saved run is made of, and what travels to a worker.

A record is a map with text keys. An array is a msgpack extension, whose code is its type and whose
bytes are little-endian. Nothing in a record is ever run, and a graph is checked before a kernel
sees it, since kernels check no index.
"""

from typing import Any

import msgpack
import numpy as np

from procnet.arrays import Flags, Floats, Ints, owners, row_sums
from procnet.errors import InputError
from procnet.model.factor_graph import FactorGraph

Record = dict[str, Any]

_TYPES = {1: "<i8", 2: "<f8", 3: "|b1"}
_CODES = {"i": 1, "f": 2, "b": 3}


def pack(record: Record) -> bytes:
    return bytes(msgpack.packb(record, default=_extension))


def unpack(data: bytes) -> Record:
    return dict(msgpack.unpackb(data, ext_hook=_array))


def require(condition: object, what: str) -> None:
    if not condition:
        raise InputError(f"{what} is not valid")


def integers(values: object, below: int | Ints, what: str, least: int = 0) -> Ints:
    """A list or array of whole numbers, each within its range."""
    given = np.asarray(values)
    require(given.dtype.kind == "i" or not given.size, what)
    array = given.astype(np.int64)
    require(array.ndim == 1 and ((least <= array) & (array < below)).all(), what)
    return array


def probabilities(values: object, count: int) -> Floats | None:
    if values is None:
        return None
    array = np.array(values, np.float64)
    sound = (array >= 0).all() and np.isfinite(array).all()
    require(array.shape == (count,) and sound, "a list of probabilities")
    return array


def graph_from(record: Record) -> FactorGraph:
    """The graph whose `_asdict()` this was."""
    cards = integers(record["cards"], 1 << 31, "a number of states", least=1)
    scopes = integers(record["scopes"], len(cards), "a table's scope")
    child = integers(record["child"], len(cards), "a table's child", least=-1)
    values: Floats = np.array(record["values"], np.float64).ravel()
    in_logs: Flags = np.array(record["in_logs"], np.bool_).ravel()
    scope_starts = _starts(record["scope_starts"], len(child), len(scopes))
    table_starts = _starts(record["table_starts"], len(child), len(values))
    sizes, bits = np.diff(table_starts), row_sums(scope_starts, np.log2(cards)[scopes])
    require(np.array_equal(np.rint(np.exp2(np.minimum(bits, 62))), sizes), "a table's size")
    pairs = owners(scope_starts) * len(cards) + scopes
    require(len(np.unique(pairs)) == len(pairs), "a table's scope")
    require(len(in_logs) == len(child), "the list of tables")
    require(((values < np.inf) & (np.repeat(in_logs, sizes) | (values >= 0))).all(), "a weight")
    return FactorGraph(cards, scope_starts, scopes, table_starts, values, in_logs, child)


def _starts(values: object, rows: int, length: int) -> Ints:
    starts = integers(values, length + 1, "the list of tables")
    whole = len(starts) == rows + 1 and (starts[0], starts[-1]) == (0, length)
    require(whole and (np.diff(starts) >= 0).all(), "the list of tables")
    return starts


def _extension(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"a {type(value).__name__} is not plain data")
    code = _CODES[value.dtype.kind]
    return msgpack.ExtType(code, value.astype(_TYPES[code], copy=False).tobytes())


def _array(code: int, data: bytes) -> object:
    stored = np.frombuffer(data, _TYPES[code])
    return stored.astype(stored.dtype.newbyteorder("="))
