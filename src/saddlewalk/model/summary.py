"""A model in plain words."""

from typing import TYPE_CHECKING

import numpy as np

from saddlewalk.data.columns import quoted
from saddlewalk.model.training import HeldOut
from saddlewalk.words import counted

if TYPE_CHECKING:
    from saddlewalk.model.model import Model

PLANTS = {
    "integrating": "The plant integrates, so a free run drifts: errors add up and never fade.",
    "unstable": (
        "The plant is unstable, so a free run cannot work: any error grows without bound. "
        "Judge the model by its predictions a few steps ahead."
    ),
}


def describe(model: "Model") -> str:
    training = model.training
    lines = [size_in_words(model)]
    if training.held_out:
        lines += _held_out(model, training.held_out)
    lines += findings(model)
    if training.moves:
        moves = ", ".join(f"{name} x{count}" for name, count in training.moves)
        minima = counted(len(training.minima), "minimum", "minima")
        found = f"{minima} and {counted(len(training.saddles), 'saddle')}"
        lines.append(f"Search: {moves}; {found} in the chosen landscape.")
    return "\n".join(lines)


def size_in_words(model: "Model") -> str:
    shapes = [member.network.shape for member in model.members]
    states = _span([shape.states for shape in shapes], "state")
    hidden = _span([shape.hidden for shape in shapes], "hidden unit")
    if len(shapes) > 1:
        kind = f"A pool of {len(shapes)} networks with {states} and {hidden} each"
    elif shapes[0].hidden:
        kind = f"A network with {states} and {hidden}"
    else:
        kind = f"A linear model with {states}"
    records = counted(model.training.records, "record")
    return f"{kind}, fitted to {counted(model.training.samples, 'sample')} in {records}."


def findings(model: "Model") -> list[str]:
    """What a user must know beside the scores, a sentence each."""
    training, lines = model.training, []
    if held := training.held_out:
        lines += [
            f"The inputs explain nothing of {quoted(channel.name)}: "
            "the model is no better than its mean."
            for i, channel in enumerate(model.outputs)
            if held.unexplained(i) or len(training.idle_inputs) == len(model.inputs)
        ]
    lines += _stability(model)
    lines += [
        f"{quoted(channel.name)} acts after a delay of {_duration(delay, model.dt)}."
        for channel, delay in zip(model.inputs, model.delays, strict=True)
        if delay
    ]
    if training.idle_inputs:
        lines.append(f"Idle inputs, left out: {', '.join(map(quoted, training.idle_inputs))}.")
    return lines + [f"Note: {note}." for note in training.notes]


def _stability(model: "Model") -> list[str]:
    plant, memory = model.training.plant, model.training.memory
    drifting, fades = model.members[0].network.drifting, []
    if memory:
        fades = [f"Memory: a disturbance fades to 5% in {_duration(memory, model.dt)}."]
    if plant == "integrating" and 0 < drifting.sum() < len(drifting):
        names = ", ".join(quoted(model.outputs[i].name) for i in np.flatnonzero(drifting))
        return [f"The plant integrates in {names}, where a free run drifts.", *fades]
    if plant in PLANTS:
        return [PLANTS[plant]]
    if memory is None and model.members[0].network.shape.states:
        return ["A disturbance does not fade within the record, so a long free run may drift."]
    return fades


def _held_out(model: "Model", held: HeldOut) -> list[str]:
    run = "a free run" if held.horizon is None else f"runs of up to {held.horizon} steps"
    lines = [f"RMSE of {run} on {counted(held.samples, 'held-out sample')}:"]
    for i, channel in enumerate(model.outputs):
        if not held.mean[i]:
            lines.append(f"  {channel.name}: not measured there")
            continue
        error = f"{held.model[i]:.4g} {channel.unit}".strip()
        rivals = f"linear model {held.linear[i]:.4g}, mean {held.mean[i]:.4g}"
        lines.append(f"  {channel.name}: {error} ({rivals})")
    lines.append(
        "Those samples also steered the choice of model, which was then refitted on everything."
        if held.refitted
        else "Those samples also steered the choice of model; it was not refitted on them."
    )
    return lines


def _span(counts: list[int], noun: str) -> str:
    most = counted(max(counts), noun)
    return most if min(counts) == max(counts) else f"{min(counts)} to {most}"


def _duration(samples: float, dt: float | None) -> str:
    steps = counted(int(np.ceil(samples)), "sample")
    return f"{steps} ({samples * dt:.3g} s)" if dt else steps
