"""Rounds on a Dask cluster. Large arrays are sent once, and a stop reaches the workers."""

import hashlib
import io
import pickle
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from saddlewalk.errors import SaddlewalkError
from saddlewalk.parallel.executor import blas
from saddlewalk.parallel.stop import POLL, Stop

LARGE = 16_384  # bytes


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the scheduler at this address."""
    try:
        from distributed import Client
    except ImportError:
        raise SaddlewalkError('a cluster needs the dask extra: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SaddlewalkError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client


def is_client(executor: object) -> bool:
    """Whether it is a Dask client, which cannot be unless Dask has been imported."""
    distributed = sys.modules.get("distributed")
    return distributed is not None and isinstance(executor, distributed.Client)


@dataclass
class Cluster:
    """One run's use of a `distributed.Client`."""

    client: Any
    stop: Stop  # which tasks hold and workers see through an event
    _sent: dict[bytes, Any] = field(default_factory=dict)  # the futures of arrays, by their digest
    _event: str = field(default_factory=lambda: f"saddlewalk-stop-{uuid.uuid4().hex}")
    _waited: bool = False

    def run(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        from distributed import Event, wait

        futures = [self.client.submit(_work, *self._packed(task), pure=False) for task in tasks]
        while not all(future.done() for future in futures):
            if self.stop():
                Event(self._event, self.client).set()
            with self.client.as_current(), suppress(TimeoutError):
                wait(futures, timeout=POLL)
            if all(future.done() for future in futures) or self.client.nthreads():
                continue
            if self.stop():  # No worker will come in time, and a stopped task is quick.
                self.client.cancel(futures)
                return [task() for task in tasks]
            if not self._waited:
                warnings.warn("the Dask scheduler has no workers; waiting for one", stacklevel=2)
                self._waited = True
        return self.client.gather(futures)

    def _packed(self, task: Callable[[], Any]) -> tuple[bytes, str, list[Any]]:
        """The task's pickle, in which numbers stand for its large arrays; and those arrays."""
        import cloudpickle

        arrays: list[Any] = []

        def stand_in(value: object) -> int | None:
            if value is self.stop:
                return -1
            if type(value) is not np.ndarray or value.nbytes < LARGE:
                return None
            arrays.append(self._shared(value))
            return len(arrays) - 1

        content = io.BytesIO()
        packer = type("Packer", (cloudpickle.Pickler,), {"persistent_id": staticmethod(stand_in)})
        packer(content).dump(task)
        return content.getvalue(), self._event, arrays

    def _shared(self, array: np.ndarray) -> Any:
        digest = hashlib.sha256(repr((array.shape, array.dtype, array.strides)).encode())
        digest.update(np.ascontiguousarray(array).data)
        key = digest.digest()
        if key not in self._sent:
            # As a task it stays with the scheduler and outlives any worker; scattered data do not.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self._sent[key] = self.client.submit(np.asarray, array, pure=False)
        return self._sent[key]


def _work(content: bytes, event: str, arrays: list[np.ndarray]) -> Any:
    blas().limit(limits=1)  # for the worker's life, as its tasks overlap
    objects = [*arrays, _RemoteStop(event)]
    loader = type(
        "Loader", (pickle.Unpickler,), {"persistent_load": staticmethod(objects.__getitem__)}
    )
    return loader(io.BytesIO(content)).load()()


@dataclass
class _RemoteStop:
    event: str
    stopped: bool = False
    asked: float = 0.0

    def __call__(self) -> bool:
        from distributed import Event

        if not self.stopped and time.monotonic() - self.asked > POLL:
            self.stopped, self.asked = Event(self.event).is_set(), time.monotonic()
        return self.stopped
