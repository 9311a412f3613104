"""What a file of the current format holds.

Fields are copied to and from the classes in memory by name. When one is renamed there, rename it
here and keep its key, with `msgspec.field(name=...)`. Any other change needs a new `FORMAT`, a
migration and a fixture.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from numpy import ndarray

FORMAT = 2
LONGEST_WAIT = 100_000  # samples of delay or of settling
MOST_MEMBERS = 256

Count = Annotated[int, Meta(ge=0)]
Wait = Annotated[int, Meta(ge=0, le=LONGEST_WAIT)]


class Channel(Struct):
    name: str
    unit: str
    labels: list[str]
    period: Annotated[float, Meta(ge=0)] = 0.0
    centre: float = 0.0


class Scaling(Struct):
    mean: ndarray
    spread: ndarray
    low: ndarray
    high: ndarray
    standardise: bool


class Network(Struct, tag="network", tag_field="kind"):
    shape: tuple[Count, Count, Count, Count]  # states, inputs, outputs, hidden units
    weights: ndarray
    limit: list[Annotated[float, Meta(gt=0)]] | None


class Probe(Struct):
    """A short run, by which the functions that were fitted are known again on loading."""

    start: ndarray
    u: ndarray
    y: ndarray


class Dynamics(Struct, tag="dynamics", tag_field="kind"):
    shapes: list[tuple[str, tuple[Count, ...]]]  # of the named parameters
    values: ndarray  # those parameters end to end
    probe: Probe


class StatePrior(Struct):
    mean: ndarray
    covariance: ndarray
    typical: ndarray


class Noise(Struct):
    error: ndarray
    measurement: ndarray
    process: ndarray
    drift: ndarray
    pole: ndarray


class Member(Struct):
    system: Network | Dynamics
    prior: StatePrior
    noise: Noise
    settling: Wait
    weight: ndarray
    delays: list[Wait]


class HeldOut(Struct):
    samples: int
    model: list[float]
    single: list[float]
    linear: list[float]
    mean: list[float]
    horizon: int | None
    refitted: bool


class Minimum(Struct):
    value: float
    training_error: float
    validation_error: float | None
    curvature: float | None
    move: str


class Saddle(Struct):
    value: float
    ends: tuple[Count, Count]


class Estimate(Struct):
    name: str
    value: float
    error: float | None
    status: Literal["estimated", "inseparable", "at a bound", "fixed"]


class Rival(Struct):
    values: ndarray
    rmse: ndarray


class Training(Struct):
    samples: int
    records: int
    seed: int
    plant: Literal["stable", "integrating", "unstable"]
    memory: float | None
    held_out: HeldOut | None
    idle_inputs: list[str]
    notes: list[str]
    moves: list[tuple[str, int]]
    minima: list[Minimum]
    saddles: list[Saddle]
    outcome: str
    rmse: list[float]
    estimates: list[Estimate]
    inseparable: list[Annotated[list[str], Meta(min_length=1)]]
    rivals: list[Rival]


class Model(Struct):
    members: Annotated[list[Member], Meta(min_length=1, max_length=MOST_MEMBERS)]
    inputs: Annotated[list[Channel], Meta(min_length=1)]
    outputs: Annotated[list[Channel], Meta(min_length=1)]
    dt: Annotated[float, Meta(gt=0)] | None
    u_scaling: Scaling
    y_scaling: Scaling
    band_floor: ndarray
    baseline: Annotated[list[Member], Meta(max_length=MOST_MEMBERS)]
    training: Training
