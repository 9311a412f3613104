"""What the data say before any candidate is trained."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.data.faults.clipping import clip_limits
from saddlewalk.data.records import Dataset
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.identify.diagnosis.delays import detected_delays
from saddlewalk.identify.diagnosis.feedback import LAGS, has_feedback, loop_gain
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.selection.structures import FixedOptions
from saddlewalk.identify.windows import Windows


@dataclass(frozen=True)
class Diagnosis:
    parts: list[ModelStructure]  # for each set of outputs, a structure with no states or units yet
    delays: list[tuple[int, ...]]  # of each part: detected, but not yet validated
    feedback: bool
    fixed: FixedOptions


def parts_of(outputs: int, fixed: FixedOptions) -> list[tuple[int, ...]]:
    """All outputs together, whose states they may share; then each alone, or a few neighbours."""
    every = np.arange(outputs)
    apart = outputs > 1 and fixed.states is None and not fixed.hidden
    parts = np.array_split(every, min(outputs, POLICY.most_parts)) if apart else []
    return [tuple(part.tolist()) for part in [every, *parts]]


def diagnose(
    dataset: Dataset,
    study: Windows,
    parts: list[tuple[int, ...]],
    fixed: FixedOptions,
    stopped: Callable[[], bool],
) -> Diagnosis:
    constant = tuple(np.flatnonzero(study.u_scaling.low == study.u_scaling.high).tolist())
    limits, plains = study.y_scaling.to_scaled(np.array(clip_limits(dataset))).T, []
    for part in parts:
        own = limits[list(part)]
        clips = tuple(map(tuple, own.tolist())) if np.isfinite(own).any() else ()
        none = (0,) * len(dataset.inputs)
        plains.append(ModelStructure(0, 0, part, True, none, constant, clips=clips))
    feedback = has_feedback(samples := study.samples(plains[0]))
    delays = [fixed.delays or detected_delays(study, p, feedback, stopped) for p in plains]
    if feedback and np.max(delays) < LAGS:  # More dead time would hide the plant's response.
        feedback = loop_gain(samples) > POLICY.least_loop_gain
    if feedback and fixed.feedthrough is None and fixed.states != 0:
        fixed = replace(fixed, feedthrough=False)  # It could not be told from the controller.
    return Diagnosis(plains, delays, feedback, fixed)
