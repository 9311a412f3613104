"""Between a file's bytes, its schema and the classes in memory."""

from dataclasses import is_dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
import numpy as np

from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.system import System
from saddlewalk.errors import ModelFileError
from saddlewalk.files import FilePath, replacing
from saddlewalk.model.ensemble import Ensemble
from saddlewalk.model.file import schema
from saddlewalk.model.file.checks import check
from saddlewalk.model.file.migrations import MIGRATIONS

LARGEST_FILE = 64 * 2**20


class _Version(msgspec.Struct):
    saddlewalk_format: int


class _Array(msgspec.Struct):
    shape: list[int]
    values: list[float | None]  # None is NaN


def save(model: Ensemble, path: FilePath) -> None:
    file = {"saddlewalk_format": schema.FORMAT, "model": _converted(_plain(model), schema.Model)}
    with replacing(path) as draft:
        draft.write_bytes(msgspec.json.encode(file, enc_hook=_from_numpy) + b"\n")


def load(path: FilePath, dynamics: Any) -> Ensemble:
    stored = _read(path)
    if dynamics is not None and isinstance(stored.members[0].system, schema.Network):
        raise ModelFileError(f"{path} holds a built-in network: load it without dynamics")
    for member in stored.members + stored.baseline:
        member.system = _system(member.system, dynamics, path)  # type: ignore[assignment]
    return _converted(stored, Ensemble)


def _read(path: FilePath) -> schema.Model:
    """The file's model, in the current format and whole."""
    with Path(path).open("rb") as file:
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise ModelFileError(f"{path} is over {LARGEST_FILE >> 20} MiB, the limit of a model file")
    try:
        version = msgspec.json.decode(data, type=_Version).saddlewalk_format
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"{path} is damaged, or not a saddlewalk model: {error}") from None
    if version > schema.FORMAT:
        raise ModelFileError(
            f"{path} has format {version}, from a newer saddlewalk; "
            f"this one reads format {schema.FORMAT}"
        )
    try:
        with np.errstate(all="ignore"):
            content = msgspec.json.decode(data)
            for older in range(version, schema.FORMAT):
                content = MIGRATIONS[older](content)
            check(model := _converted(content["model"], schema.Model))
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ModelFileError(f"{path} is damaged: {cause}") from None
    return model


def _plain(value: Any) -> Any:
    """With each system as its entry, and Python's numbers for NumPy's."""
    if isinstance(value, System):
        return _entry(value)
    if is_dataclass(value):
        return SimpleNamespace(**{name: _plain(field) for name, field in vars(value).items()})
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


def _entry(system: Any) -> Any:
    """A system as the file holds it."""
    if isinstance(system, Network):
        limit = None if system.limit is None else system.limit.tolist()
        return schema.Network(system.shape, system.weights, limit)
    return schema.Dynamics(system.shapes, system.values, schema.Probe(*system.probe))


def _system(entry: schema.Network | schema.Dynamics, given: Any, path: FilePath) -> System:
    if isinstance(entry, schema.Network):
        limit = None if entry.limit is None else np.array(entry.limit)
        return Network(Shape(*entry.shape), entry.weights, limit)
    if given is None:
        raise ModelFileError(
            f"{path} holds the parameters of your own model, and not its code: "
            "load it in Python, with saddlewalk.load(path, dynamics=...)"
        )
    from saddlewalk.dynamics.jax.dynamics import require_dynamics
    from saddlewalk.dynamics.jax.system import JaxSystem, Probe

    probe = Probe(entry.probe.start, entry.probe.u, entry.probe.y)
    system = JaxSystem(require_dynamics(given), entry.values, probe)
    if difference := system.difference(entry.shapes):
        raise ModelFileError(f"{path} was fitted with other dynamics: {difference}")
    return system


def _converted(value: Any, kind: type) -> Any:
    return msgspec.convert(value, kind, from_attributes=True, dec_hook=_to_numpy)


def _from_numpy(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.ndarray):
        return _Array(list(value.shape), value.ravel().tolist())
    return value.item()


def _to_numpy(_: type, value: Any) -> Any:
    if isinstance(value, np.ndarray | System):
        return value
    array = msgspec.convert(value, _Array)
    return np.array(array.values, dtype=float).reshape(array.shape)
