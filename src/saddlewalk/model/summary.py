"""A model in plain words."""

from html import escape

import numpy as np

from saddlewalk.data.columns import quoted
from saddlewalk.model.ensemble import Ensemble, drifting, pair_delays
from saddlewalk.model.training import HeldOut, Training
from saddlewalk.words import counted

MOST_PARAMETERS = 40  # none are listed of a model with more
MOST_FINDINGS = 8  # in a notebook
PLANTS = {
    "integrating": "The plant integrates, so a free run drifts: errors add up and never fade.",
    "unstable": (
        "The plant is unstable, so a free run cannot work: any error grows without bound. "
        "Judge the model by its predictions a few steps ahead."
    ),
}


def describe(model: Ensemble) -> str:
    training, lines = model.training, [size_in_words(model)]
    if training.held_out:
        lines += _held_out(model, training.held_out)
    if training.rmse:
        lines.append(_training_error(model))
    table = parameter_table(training)
    width = max((len(row[0]) for row in table), default=0)
    lines += [f"  {name:{width}}  {value:12}{error}" for name, value, error in table]
    lines += findings(model)
    if training.moves:
        moves = ", ".join(f"{name} x{count}" for name, count in training.moves)
        minima = counted(len(training.minima), "minimum", "minima")
        found = f"{minima} and {counted(len(training.saddles), 'saddle')} in the chosen landscape"
        lines.append(f"Search: {moves}; {training.outcome or found}.")
    return "\n".join(lines)


def as_html(model: Ensemble) -> str:
    """A shorter form, for notebooks."""
    rows, lines = parameter_table(model.training), findings(model)
    if held := model.training.held_out:
        rows = [(f"Held-out RMSE of {_kind_of_run(held)}", "model", "linear model", "mean")]
        for channel, *errors in zip(model.outputs, held.model, held.linear, held.mean, strict=True):
            cells = [f"{e:.4g} {channel.unit}" if errors[-1] else "not measured" for e in errors]
            rows.append((channel.name, *cells))
    if model.training.rmse:
        lines.insert(0, _training_error(model))
    if more := lines[MOST_FINDINGS:]:
        lines[MOST_FINDINGS:] = [f"summary() has {len(more)} more."]
    table = "".join(f"<tr>{''.join(f'<td>{escape(c)}</td>' for c in row)}</tr>" for row in rows)
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    # These classes keep a notebook from typesetting a name between dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(size_in_words(model))}</b></p>'
        f"<table>{table}</table><ul>{items}</ul></div>"
    )


def size_in_words(model: Ensemble) -> str:
    systems = [member.system for member in model.members]
    largest = max(systems, key=lambda system: len(system.sizes))
    sizes = " and ".join(
        _span([s.sizes.get(noun, 0) for s in systems], noun) for noun in largest.sizes
    )
    kind = f"A {largest.kind} with {sizes}"
    if len(systems) > 1:
        kind = f"An ensemble of {len(systems)} {largest.kind}s with {sizes} each"
    records = counted(model.training.records, "record")
    return f"{kind}, fitted to {counted(model.training.samples, 'sample')} in {records}."


def parameter_table(training: Training) -> list[tuple[str, ...]]:
    """Each parameter's name, value and standard error."""
    return [
        (e.name, f"{e.value:.6g}", f"({e.status})" if e.error is None else f"+- {e.error:.2g}")
        for e in training.estimates
        if len(training.estimates) <= MOST_PARAMETERS
    ]


def findings(model: Ensemble) -> list[str]:
    """What a user must know beside the scores, a sentence each."""
    training, lines = model.training, []
    if held := training.held_out:
        lines += [
            f"The inputs explain nothing of {quoted(channel.name)}: "
            "the model is no better than its mean."
            for i, channel in enumerate(model.outputs)
            if held.unexplained(i) or len(training.idle_inputs) == len(model.inputs)
        ]
    lines += _ambiguities(training) if parameter_table(training) else []
    lines += _stability(model) + _drifts(model)
    for channel, delays in zip(model.inputs, pair_delays(model).T, strict=True):
        for delay in np.unique(delays[delays > 0]).tolist():
            names = ", ".join(
                quoted(model.outputs[i].name) for i in np.flatnonzero(delays == delay)
            )
            on = f" on {names}" if np.ptp(delays) else ""
            lines.append(
                f"{quoted(channel.name)} acts{on} after a delay of {_duration(delay, model.dt)}."
            )
    if training.idle_inputs:
        lines.append(f"Idle inputs, left out: {', '.join(map(quoted, training.idle_inputs))}.")
    return lines + [f"Note: {note}." for note in training.notes]


def _ambiguities(training: Training) -> list[str]:
    lines = [
        f"The data cannot separate {', '.join(group)}."
        if len(group) > 1
        else f"The data do not determine {group[0]}."
        for group in training.inseparable
    ]
    for rival in training.rivals:
        pairs = zip(training.estimates, rival.values, strict=True)
        values = ", ".join(f"{e.name} = {value:.4g}" for e, value in pairs if e.status != "fixed")
        lines.append(f"A rival minimum fits equally well: {values}.")
    return lines


def _stability(model: Ensemble) -> list[str]:
    plant, memory = model.training.plant, model.training.memory
    fades = []
    if memory:
        fades = [f"Settling time: a disturbance fades to 5% in {_duration(memory, model.dt)}."]
    if plant == "integrating" and 0 < (drifts := drifting(model)).sum() < len(drifts):
        names = ", ".join(quoted(model.outputs[i].name) for i in np.flatnonzero(drifts))
        return [f"The plant integrates in {names}, where a free run drifts.", *fades]
    if plant in PLANTS:
        return [PLANTS[plant]]
    if memory is None and model.members[0].system.states:
        return ["A disturbance does not fade within the record, so a long free run may drift."]
    return fades


def _drifts(model: Ensemble) -> list[str]:
    """Of each output whose error is mostly slower than the model itself."""
    lines, settling = [], model.training.memory or np.inf
    weightiest = np.argmax([member.weight for member in model.members], axis=0)
    for i, (channel, scale) in enumerate(zip(model.outputs, model.y_scaling.scale, strict=True)):
        noise = model.members[weightiest[i]].noise
        time = -1 / np.log(noise.pole[i]) if noise.pole[i] else 0.0
        if noise.drift[i] > noise.measurement[i] and 3 * time > settling:
            size = f"{scale * noise.drift[i] ** 0.5:.2g} {channel.unit}".strip()
            lines.append(
                f"{quoted(channel.name)} has a drift of about {size} that the inputs do not "
                f"explain, with a time constant near {_duration(time, model.dt)}."
            )
    return lines


def _training_error(model: Ensemble) -> str:
    pairs = zip(model.outputs, model.training.rmse, strict=True)
    errors = ", ".join(f"{c.name} {error:.4g} {c.unit}".strip() for c, error in pairs)
    return f"RMSE on those samples, none held out: {errors}"


def _kind_of_run(held: HeldOut) -> str:
    return "a free run" if held.horizon is None else f"runs of up to {held.horizon} steps"


def _held_out(model: Ensemble, held: HeldOut) -> list[str]:
    lines = [f"RMSE of {_kind_of_run(held)} on {counted(held.samples, 'held-out sample')}:"]
    for i, channel in enumerate(model.outputs):
        if not held.mean[i]:
            lines.append(f"  {channel.name}: not measured there")
            continue
        error = f"{held.model[i]:.4g} {channel.unit}".strip()
        others = f"linear model {held.linear[i]:.4g}, mean {held.mean[i]:.4g}"
        lines.append(f"  {channel.name}: {error} ({others})")
    lines.append(
        "Those samples also steered the choice of model, which was then refitted on everything."
        if held.refitted
        else "Each was left out of some members' training, and also steered the choice of model."
    )
    return lines


def _span(counts: list[int], noun: str) -> str:
    most = counted(max(counts), noun)
    return most if min(counts) == max(counts) else f"{min(counts)} to {most}"


def _duration(samples: float, dt: float | None) -> str:
    steps = counted(int(np.ceil(samples)), "sample")
    return f"{steps} ({samples * dt:.3g} s)" if dt else steps
