"""A fit of all outputs at once or, if that would cost too much, of a few at a time.

A step of training costs outputs * weights^2, and weights grow with the square of the states. So
ten networks of one output each are far cheaper than one that serves all ten.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from saddlewalk.data.records import Dataset, Record
from saddlewalk.estimate.costs import step_cost
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.identify.budget import LEAST_WORK, Budget, Progress, usual_work
from saddlewalk.identify.diagnosis.diagnosis import GLANCE, detected_delays
from saddlewalk.identify.joining import MOST_MEMBERS, joined
from saddlewalk.identify.pipeline import Settings, begin, finish
from saddlewalk.identify.selection.choice import likely_design
from saddlewalk.identify.selection.trials import TYPICAL_STEPS
from saddlewalk.identify.structures import FixedOptions
from saddlewalk.model.model import Model
from saddlewalk.parallel.runner import Runner

MOST_PARTS = 16
REACH = 0.08  # the share of the work that one trial of a network for several outputs may take


def identify(
    dataset: Dataset, settings: Settings, runner: Runner, progress: Progress | None
) -> Model:
    work = usual_work(sum(map(len, dataset.records)), len(dataset.inputs + dataset.outputs))
    whole = Budget.of(runner, work, progress)
    samples, fixed = min(sum(map(len, dataset.records)), GLANCE), settings.fixed
    smallest = ModelStructure(1, 0, len(dataset.outputs), True, (0,) * len(dataset.inputs))
    if _within_reach(smallest, samples, fixed, whole):
        outset = begin(dataset, settings, whole)
        likely = likely_design(outset.selection, outset.linear)
        if _within_reach(likely, len(outset.found.study), fixed, whole):
            return finish(dataset, settings, outset)

    parts, models = divided(dataset), []
    each = max(work / np.sqrt(len(parts)), LEAST_WORK)
    delays = fixed.delays or _delays(dataset, parts, settings, runner, each)
    settings = replace(settings, fixed=replace(fixed, delays=delays), largest_pool=MOST_MEMBERS)
    shares = np.linspace(min(whole.used, 1.0), 1, len(parts) + 1).tolist()
    for i, part in enumerate(parts):
        label = f"part {i + 1} of {len(parts)}"
        told = progress and partial(_tell, progress, label, shares[i], shares[i + 1])
        # After a stop each part still needs its linear model, and gets it from a short study.
        budget = Budget.of(runner, LEAST_WORK if runner.stop() else each, told, len(parts) - i)
        models.append(finish(part, settings, begin(part, settings, budget)))
    return joined(models)


def divided(dataset: Dataset) -> list[Dataset]:
    """The data of each output, or of a few neighbours where they are very many."""
    count, parts = len(dataset.outputs), []
    for columns in np.array_split(np.arange(count), min(count, MOST_PARTS)):
        some = slice(columns[0], columns[-1] + 1)
        records = tuple(Record(r.u, r.y[:, some], r.name) for r in dataset.records)
        parts.append(replace(dataset, records=records, outputs=dataset.outputs[some]))
    return parts


def _within_reach(
    linear: ModelStructure, samples: int, fixed: FixedOptions, budget: Budget
) -> bool:
    """Whether a network of this order for all outputs is cheap enough for its size to be chosen."""
    if linear.outputs == 1 or fixed.states is not None or fixed.hidden:
        return True
    design = replace(linear, hidden=8 if fixed.hidden is None else 0)
    return TYPICAL_STEPS * step_cost(design.shape, design.weights, samples) <= REACH * budget.total


def _delays(
    dataset: Dataset, parts: list[Dataset], settings: Settings, runner: Runner, work: float
) -> tuple[int, ...]:
    """A model has one delay an input: until any output answers it, if some part bears that out."""
    detected = detected_delays(dataset.records, runner.stop)
    if not any(detected):
        return detected
    borne_out = np.zeros(len(detected), dtype=int)
    for part in parts:
        if runner.stop():
            break
        own = begin(part, settings, Budget.of(runner, work, None, turns=len(parts)))
        borne_out = np.maximum(borne_out, own.linear.delays)
    return tuple(np.minimum(detected, borne_out).tolist())


def _tell(
    progress: Progress, label: str, first: float, last: float, stage: str, done: float
) -> None:
    progress(f"{label}: {stage}", first + done * (last - first))
