"""What a fit found out, kept with the model as plain data."""

from dataclasses import dataclass
from typing import Literal

from saddlewalk.arrays import Array

Plant = Literal["stable", "integrating", "unstable"]

EXPLAINS_NOTHING = 0.9  # an error of this share of the mean's, or more


@dataclass(frozen=True)
class HeldOut:
    """RMSE per output, in its unit, on samples that the scored weights were not fitted to."""

    samples: int
    model: tuple[float, ...]
    single: tuple[float, ...]  # of the best network alone
    linear: tuple[float, ...]
    mean: tuple[float, ...]  # of a constant: the mean of the other samples
    horizon: int | None = None  # the longest run from a fitted start state; None for a free run
    refitted: bool = True  # whether the final weights were then fitted to all samples

    def unexplained(self, output: int) -> bool:
        """Whether an output was measured on the block, and followed no better than by its mean."""
        return self.model[output] >= EXPLAINS_NOTHING * self.mean[output] > 0


@dataclass(frozen=True)
class Minimum:
    """A minimum of the training loss. Errors are RMS over the scaled outputs."""

    value: float  # the loss with its weight decay
    training_error: float
    validation_error: float | None
    curvature: float | None  # the Hessian's lowest eigenvalue, where it was computed
    move: str


@dataclass(frozen=True)
class Saddle:
    value: float
    ends: tuple[int, int]  # indices of the minima


@dataclass(frozen=True)
class Estimate:
    """One number of the parameters. It has a standard `error` only if it is "estimated"."""

    name: str
    value: float
    error: float | None
    status: Literal["estimated", "inseparable", "at a bound", "fixed"]


@dataclass(frozen=True)
class Rival:
    """Other parameters that fit as well as the best, as far as the noise can tell."""

    values: Array  # (numbers,)
    rmse: Array  # (outputs,)


@dataclass(frozen=True)
class Training:
    """The data, the verdict, and the landscape of the chosen structure, best minimum first."""

    samples: int
    records: int
    seed: int
    plant: Plant = "stable"
    memory: float | None = None  # the 5% settling time in samples; None if it never settles
    held_out: HeldOut | None = None
    idle_inputs: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    moves: tuple[tuple[str, int], ...] = ()  # each move's name, and how often it ran
    minima: tuple[Minimum, ...] = ()
    saddles: tuple[Saddle, ...] = ()
    outcome: str = ""  # what the search found and why it ended, if `minima` does not tell
    # Of a model with named parameters:
    rmse: tuple[float, ...] = ()  # per output, on the training records
    estimates: tuple[Estimate, ...] = ()
    inseparable: tuple[tuple[str, ...], ...] = ()
    rivals: tuple[Rival, ...] = ()

    @property
    def horizon(self) -> int:
        """How far ahead to predict where errors never fade: a quarter of the runs of training."""
        return max(((self.held_out and self.held_out.horizon) or 0) // 4, 1)
