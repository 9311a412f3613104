"""The model file: versioned JSON that holds numbers and text alone."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

import msgspec
import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.errors import ModelFileError
from saddlewalk.files import FilePath, replacing
from saddlewalk.model.member import Member
from saddlewalk.model.model import Model

if TYPE_CHECKING:
    from saddlewalk.dynamics.jax.dynamics import Dynamics
    from saddlewalk.model.custom import CustomModel

Content = TypeVar("Content")

FORMAT = 1
OWN = "dynamics"  # the kind of a user's own model
LARGEST_FILE = 64 * 2**20
LONGEST_WAIT = 100_000  # samples of delay or of settling
MOST_MEMBERS = 256


@dataclass(frozen=True)
class _File:
    saddlewalk_format: int
    kind: str
    model: msgspec.Raw


@dataclass(frozen=True)
class _Version:
    saddlewalk_format: int


@dataclass(frozen=True)
class _Array:
    shape: list[int]
    values: list[float]


def save(model: Any, path: FilePath, kind: str = "network") -> None:
    content = msgspec.Raw(msgspec.json.encode(model, enc_hook=_from_numpy))
    with replacing(path) as draft:
        draft.write_bytes(msgspec.json.encode(_File(FORMAT, kind, content)) + b"\n")


@overload
def load(path: FilePath, dynamics: None = None) -> Model: ...
@overload
def load(path: FilePath, dynamics: "Dynamics") -> "CustomModel": ...
def load(path: FilePath, dynamics: "Dynamics | None" = None) -> "Model | CustomModel":
    """Read a saved model; one of your own needs its `dynamics`. Nothing in the file is run."""
    if dynamics is not None:
        from saddlewalk.model.custom_storage import load_custom

        return load_custom(path, dynamics)
    model = read(path, Model, "network")
    try:
        _check(model)
    except ValueError as error:
        raise ModelFileError(f"{path} is damaged: {error}") from None
    return model


def read(path: FilePath, content: type[Content], kind: str) -> Content:
    """The file's model, with every field present and of the right type."""
    with Path(path).open("rb") as file:
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise ModelFileError(f"{path} is over {LARGEST_FILE >> 20} MiB, the limit of a model file")
    try:
        version = msgspec.json.decode(data, type=_Version).saddlewalk_format
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"{path} is damaged, or not a saddlewalk model: {error}") from None
    if version > FORMAT:
        raise ModelFileError(
            f"{path} has format {version}, from a newer saddlewalk; this one reads format {FORMAT}"
        )
    try:
        whole = msgspec.json.decode(data, type=_File)
        if whole.kind == kind:
            return msgspec.json.decode(whole.model, type=content, dec_hook=_to_numpy)
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"{path} is damaged: {error}") from None
    if whole.kind == OWN:
        raise ModelFileError(
            f"{path} holds the parameters of your own model, and not its code: "
            "load it in Python, with saddlewalk.load(path, dynamics=...)"
        )
    if whole.kind == "network":
        raise ModelFileError(f"{path} holds a built-in network: load it without dynamics")
    raise ModelFileError(f"{path} holds a model of the kind {whole.kind!r}, not {kind!r}")


def _from_numpy(value: np.ndarray | np.generic) -> Any:
    if isinstance(value, np.ndarray):
        return _Array(list(value.shape), value.ravel().tolist())
    return value.item()


def _to_numpy(_: type, value: Any) -> Array:
    array = msgspec.convert(value, _Array)
    return np.array(array.values, dtype=float).reshape(array.shape)


def _check(model: Model) -> None:
    """The kernel checks no bounds, so every size must agree before it sees a loaded model."""
    inputs, outputs, held = len(model.inputs), len(model.outputs), model.training.held_out
    _require(inputs > 0 and outputs > 0, "it has no inputs or no outputs")
    _require(0 < len(model.members) <= MOST_MEMBERS, f"it must have 1 to {MOST_MEMBERS} members")
    _require(model.dt is None or model.dt > 0, "its sample time is not positive")
    _require(len(model.delays) == inputs, "its delays do not match its inputs")
    _require(all(0 <= delay <= LONGEST_WAIT for delay in model.delays), "a delay is out of range")
    for scaling, count in [(model.u_scaling, inputs), (model.y_scaling, outputs)]:
        _shaped((count,), "scaling", scaling.offset, scaling.scale, scaling.low, scaling.high)
        _positive("a scale", scaling.scale)
    _shaped((outputs,), "band", model.band_floor)
    _positive("the band's variance", model.band_floor)
    if held:
        errors = held.model, held.single, held.linear, held.mean
        _shaped((outputs,), "held-out scores", *map(np.array, errors))
    ends = [end for saddle in model.training.saddles for end in saddle.ends]
    _require(all(0 <= end < len(model.training.minima) for end in ends), "a saddle has no minimum")
    for member in (*model.members, model.baseline):
        _check_member(member, inputs, outputs)


def _check_member(member: Member, inputs: int, outputs: int) -> None:
    s, prior, noise = member.network.shape, member.prior, member.noise
    n = s.states
    _require(min(s) >= 0 and s[1:3] == (inputs, outputs), "a network does not match the channels")
    _shaped(s.matrix, "weights", member.network.weights)
    _shaped((n,), "states", member.network.bounds, prior.mean)
    _shaped((*prior.typical.shape[:1], n), "typical states", prior.typical)
    _shaped((n, n), "covariance", prior.covariance, noise.process)
    _shaped((outputs,), "noise", noise.error, noise.measurement)
    _positive("a limit or a variance", np.r_[member.network.bounds, noise.error, noise.measurement])
    _positive("a state's variance", np.linalg.eigvalsh(prior.covariance))
    _require(0 <= member.settling <= LONGEST_WAIT, "a settling time is out of range")


def _shaped(shape: tuple[int, ...], what: str, *arrays: Array) -> None:
    for array in arrays:
        _require(array.shape == shape, f"the shape of its {what} is {array.shape}, not {shape}")


def _positive(what: str, values: Array) -> None:
    _require(bool(np.all(values > 0)), f"{what} is not positive")


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
