"""Models of different outputs, side by side as one."""

from dataclasses import replace
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from saddlewalk.dynamics.network.network import side_by_side
from saddlewalk.model.member import Member, Noise
from saddlewalk.model.model import Model
from saddlewalk.model.scaling import Scaling
from saddlewalk.model.start import StatePrior
from saddlewalk.model.training import HeldOut, Training

MOST_MEMBERS = 8
MOST_ENTRIES = 2**20  # in all of a pool's weight matrices, which keeps its file within the limit


def joined(models: list[Model]) -> Model:
    """One model of all their outputs. They share their inputs, scaling and delays."""
    baseline = _member([model.linear.members[0] for model in models])
    members = [_member([model.members[0] for model in models])]
    count = min(max(len(model.members) for model in models), MOST_MEMBERS)
    for k in range(1, min(count, MOST_ENTRIES // members[0].network.weights.size)):
        members.append(_member([model.members[k % len(model.members)] for model in models]))
    scalings = [model.y_scaling for model in models]
    return replace(
        models[0],
        members=tuple(members),
        outputs=tuple(chain(*(model.outputs for model in models))),
        y_scaling=Scaling(*_ends(scalings, "mean", "spread", "low", "high")),
        band_floor=np.concatenate([model.band_floor for model in models]),
        baseline=baseline,
        training=_training([model.training for model in models]),
    )


def _ends(things: list[Any], *names: str) -> list[Any]:
    """For each name, that field of all the things, end to end."""
    return [np.hstack(list(map(attrgetter(name), things))) for name in names]


def _member(parts: list[Member]) -> Member:
    priors, noises = [part.prior for part in parts], [part.noise for part in parts]
    mean, typical = _ends(priors, "mean", "typical")
    error, measurement = _ends(noises, "error", "measurement")
    runs_away = any(not part.settling and not part.system.integrators.any() for part in parts)
    return Member(
        side_by_side([part.network for part in parts]),
        StatePrior(mean, block_diag(*(prior.covariance for prior in priors)), typical),
        Noise(error, measurement, block_diag(*(noise.process for noise in noises))),
        0 if runs_away else max(part.settling for part in parts),
    )


def _training(parts: list[Training]) -> Training:
    """The worst of their verdicts, and the landscape of the part with the largest error."""
    helds = [part.held_out for part in parts if part.held_out]
    errors = (tuple(e.tolist()) for e in _ends(helds, "model", "single", "linear", "mean"))
    held_out = HeldOut(max(held.samples for held in helds), *errors)  # type: ignore[arg-type]
    horizon = min((held.horizon for held in helds if held.horizon), default=None)
    memories = [part.memory for part in parts if part.memory and part.plant == "stable"]
    notes = [
        f"the outputs were fitted in {len(parts)} parts, each with states of its own; "
        "the search that is recorded is that of the part with the largest error"
    ]
    return replace(
        max(parts, key=lambda part: min((m.training_error for m in part.minima), default=0.0)),
        plant=max((part.plant for part in parts), key=["stable", "integrating", "unstable"].index),
        memory=max(memories, default=None),
        held_out=replace(held_out, horizon=horizon, refitted=all(h.refitted for h in helds)),
        idle_inputs=tuple(
            name for name in parts[0].idle_inputs if all(name in p.idle_inputs for p in parts)
        ),
        notes=tuple(dict.fromkeys(chain(*(part.notes for part in parts), notes))),
    )
