"""Running every `distribute` call on a Dask cluster whose workers share our file system."""

import io
import os
import pickle
import socket
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

from sv_gmm.errors import ClusterError
from sv_gmm.parallel import bound, cluster_mapper, in_order, single_threaded_blas, threads
from sv_gmm.version import __version__

_TASKS_PER_THREAD = 4
_SHARING = "keep the audio and the cache folder (--cache) on a file system that all machines share"


@contextmanager
def connect(address: str, *, timeout: float = 10.0) -> Iterator[None]:
    """Inside the block, heavy work runs on the cluster whose scheduler is at `address`.

    The scheduler, and then its first worker, each have `timeout` seconds to answer.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise ClusterError("a cluster needs Dask: pip install 'sv-gmm[dask]'") from error
    open_client: Callable[..., Any] = Client
    try:
        if not address:  # Dask would start a cluster of its own.
            raise ValueError("the address is empty")
        client = open_client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"{address}: no Dask scheduler answers: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=timeout)
        except TimeoutError as error:
            raise ClusterError(f"{address}: the scheduler has no workers") from error
        with bound(cluster_mapper, partial(_map, client, address)):
            yield


def _map(
    client: Any, address: str, function: Callable[[Any], Any], items: Iterable[Any]
) -> Iterator[Any]:
    from distributed import CancelledError, KilledWorker

    try:
        n_threads = max(1, sum(client.nthreads().values()))
        yield from in_order(_submit(client, function, items), ahead=_TASKS_PER_THREAD * n_threads)
    except KilledWorker as error:
        cause = "one task killed several workers in turn; they may lack memory"
        raise ClusterError(f"{address}: {cause}") from error
    except Exception as error:
        if isinstance(error, CancelledError | OSError) or client.status != "running":
            raise ClusterError(f"{address}: the connection to the cluster was lost") from error
        raise


def _submit(client: Any, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    name = uuid.uuid4().hex
    with warnings.catch_warnings():
        # Scattered data dies with its workers. A task's result can be made again, so the function
        # goes as one, large as it may be, and each worker fetches it once.
        warnings.filterwarnings("ignore", "Sending large graph")
        sent = client.submit(partial(_identity, _Parcel.of(function)), key=f"function-{name}")
    for number, item in enumerate(items):
        yield client.submit(partial(_call, _Parcel.of(item)), sent, key=(f"sv-gmm-{name}", number))


@dataclass(frozen=True)
class _Parcel:
    """A pickled value, with what must hold on a worker for it to mean the same there."""

    data: bytes
    existing: frozenset[str]
    version: str

    @classmethod
    def of(cls, value: object) -> Self:
        pickler = _PathPickler(buffer := io.BytesIO())
        pickler.dump(value)
        return cls(buffer.getvalue(), frozenset(filter(os.path.exists, pickler.paths)), __version__)

    @cached_property
    def value(self) -> Any:
        if self.version != __version__:
            raise _from_worker(f"has sv-gmm {__version__}, not {self.version}")
        for path in self.existing:
            if not os.path.exists(path):  # noqa: PTH110 (never raises)
                raise _from_worker(f"cannot see {path}; {_SHARING}")
        return pickle.loads(self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        # Without `value`: each worker makes its own checks.
        return type(self), (self.data, self.existing, self.version)

    def __sizeof__(self) -> int:
        return len(self.data)


class _PathPickler(pickle.Pickler):
    """Makes paths absolute, since a worker has its own working directory, and lists them."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self.paths: set[str] = set()

    def reducer_override(self, value: object) -> Any:
        if not isinstance(value, Path):
            return NotImplemented
        self.paths.add(path := str(value.absolute()))
        return Path, (path,)


def _identity(parcel: _Parcel) -> _Parcel:
    return parcel


def _call(item: _Parcel, function: _Parcel) -> Any:
    try:
        with threads(1), single_threaded_blas():
            return function.value(item.value)
    except FileNotFoundError as error:
        raise _from_worker(f"cannot see {error.filename}; {_SHARING}") from error
    except OSError as error:
        raise _from_worker(f"failed: {error}") from error


def _from_worker(cause: str) -> ClusterError:
    return ClusterError(f"the worker on {socket.gethostname()} {cause}")
