"""What a comparison shows, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from saddlewalk.model.ensemble import RANGE_MARGIN, outside_range
from saddlewalk.model.training import EXPLAINS_NOTHING
from saddlewalk.report.comparison import Comparison, Outcome, is_linear
from saddlewalk.words import counted

Tone = Literal["good", "note", "caution", "bad"]
ALARMING = ("caution", "bad")

CLOSE, FAIR = 0.1, 0.3  # errors, as shares of the naive one
ALIKE = 1.1  # errors within this factor of each other differ little
LOW_COVERAGE = 0.85
RELATED = 0.1  # a weaker correlation is not worth a remark, however certain it is
STANDS_OUT = 3  # a record with this many times the median error
STRAYS = 0.02  # this share of an output's values may be spikes
MOST_NAMED = 3


@dataclass(frozen=True)
class Finding:
    tone: Tone
    text: str


def headline(comparison: Comparison) -> Finding:
    """One sentence, set by the output that is followed worst."""
    data = "its training data" if comparison.training else "these data"
    varying = [outcome for outcome in comparison.outcomes if outcome.score.fit is not None]
    if not all(np.isfinite(outcome.score.rmse) for outcome in comparison.outcomes):
        return Finding("bad", f"The model diverges on {data}.")
    if not varying:
        return Finding(
            "caution", "The measured outputs never move, so they cannot judge the model."
        )
    if failed := [outcome for outcome in varying if outcome.share >= EXPLAINS_NOTHING]:
        amount = "no" if all(outcome.share >= 1 for outcome in failed) else "little or no"
        naive = "holding the last measurement" if comparison.horizon else "the mean"
        which = "" if len(failed) == len(varying) else f", for {_outputs(failed)}"
        return Finding("bad", f"The model is {amount} better than {naive} on {data}{which}.")
    worst = max(outcome.share for outcome in varying)
    grade = "closely" if worst <= CLOSE else "fairly well" if worst <= FAIR else "only roughly"
    text = f"The model follows {data} {grade}"
    if comparison.horizon:
        text += f", {counted(comparison.horizon, 'sample')} ahead"
    alarmed = any(finding.tone in ALARMING for finding in findings(comparison))
    return Finding("caution" if alarmed or worst > FAIR else "good", f"{text}.")


def findings(comparison: Comparison) -> list[Finding]:
    """The reasons for the headline, and what limits it."""
    checks = [_error, _data, _held_out, _against_linear, _range, _output_range]
    checks += [_band, _unexplained, _records, _unmeasured]
    return [finding for check in checks for finding in check(comparison)]


def quantity(value: float, unit: str = "") -> str:
    return f"{value:.4g} {unit}".strip() if np.isfinite(value) else "diverged"


def _error(comparison: Comparison) -> Iterator[Finding]:
    judged = [outcome for outcome in comparison.outcomes if np.isfinite(outcome.share)]
    if not judged:
        return
    worst = max(judged, key=lambda outcome: outcome.share)
    run, naive = "In a free run, from the inputs alone,", "the output's standard deviation"
    if comparison.horizon:
        run = f"Predicting {counted(comparison.horizon, 'sample')} ahead,"
        naive = "the error of holding the last measurement"
    name = _outputs([worst]) + (", the output followed worst," if len(judged) > 1 else "")
    error = quantity(worst.score.rmse, worst.score.unit)
    share = f"{100 * worst.share:.3g}% of" if worst.share < 2 else f"{worst.share:.3g} times"
    tone: Tone = "good" if worst.share <= FAIR else "note"
    yield Finding(tone, f"{run} the RMS error of {name} is {error}: {share} {naive}.")
    if (plant := comparison.model.training.plant) != "stable":
        why = "is unstable, so a free run diverges"
        why = "integrates, so a free run drifts" if plant == "integrating" else why
        yield Finding("note", f"The plant {why}. That is why predictions are judged.")


def _data(comparison: Comparison) -> Iterator[Finding]:
    if comparison.training:
        yield Finding(
            "caution",
            "These are the training data, so the scores flatter the model. "
            "Judge it on a log that the fit never saw.",
        )
    elif comparison.training is None:
        yield Finding("note", "This is a fair test only if the fit saw no part of these data.")
    else:
        yield Finding("good", "These are test data, which the fit never saw.")


def _held_out(comparison: Comparison) -> Iterator[Finding]:
    model, held = comparison.model, comparison.model.training.held_out
    if names := [c.name for i, c in enumerate(model.outputs) if held and held.unexplained(i)]:
        yield Finding(
            "bad",
            f"On samples held out during the fit, the inputs explained next to nothing of "
            f"{_names(names)}: the model was little or no better than the mean.",
        )


def _against_linear(comparison: Comparison) -> Iterator[Finding]:
    if is_linear(comparison.model):
        yield Finding("note", "The model is linear.")
        return
    judged = [outcome for outcome in comparison.outcomes if 0 < outcome.score.rmse < np.inf]
    gains = {o: float(np.nan_to_num(o.linear.rmse / o.score.rmse, nan=np.inf)) for o in judged}
    groups: list[tuple[Tone, float, float, str]] = [
        (
            "good",
            ALIKE,
            np.inf,
            "The model beats the linear one{}, whose error is {} times as large.",
        ),
        ("note", 1 / ALIKE, ALIKE, "The model is little or no better than the linear one{}."),
        (
            "caution",
            0,
            1 / ALIKE,
            "The model is worse than the linear one{}, with {} times its error.",
        ),
    ]
    for tone, low, high, text in groups:
        if group := [outcome for outcome, gain in gains.items() if low <= gain < high]:
            which = f" for {_outputs(group)}" if len(group) < len(comparison.outcomes) else ""
            factors = [max(gains[o], 1 / gains[o]) if gains[o] else np.inf for o in group]
            yield Finding(tone, text.format(which, _between(factors, ".3g")))


def _range(comparison: Comparison) -> Iterator[Finding]:
    model, outside = comparison.model, []
    for channel, least, most, low, high in outside_range(model, comparison.u):
        span = f"from {least:.4g} to {quantity(most, channel.unit)}"
        outside.append(f"“{channel.name}” runs {span} (training: {low:.4g} to {high:.4g})")
    if outside:
        more = f"; and {len(outside) - MOST_NAMED} more" if len(outside) > MOST_NAMED else ""
        cases = "; ".join(outside[:MOST_NAMED]) + more
        yield Finding(
            "caution",
            f"The inputs leave the training range, where the model can only guess: {cases}.",
        )


def _output_range(comparison: Comparison) -> Iterator[Finding]:
    seen, outside = comparison.model.y_scaling, []
    for outcome in comparison.outcomes:
        y, low, high = (
            values[..., outcome.output] for values in (comparison.y, seen.low, seen.high)
        )
        beyond = np.maximum(low - y, y - high) > RANGE_MARGIN * (high - low)
        if beyond.sum() > STRAYS * outcome.score.samples:
            outside.append(outcome)
    if outside:
        yield Finding(
            "caution", f"The measurements of {_outputs(outside)} go beyond the training range."
        )


def _band(comparison: Comparison) -> Iterator[Finding]:
    if shares := [o.coverage for o in comparison.outcomes if o.coverage is not None]:
        text = f"The 95% band holds {_between(shares, '.1%')} of the measurements"
        if min(shares) < LOW_COVERAGE:
            yield Finding("caution", f"{text}, so it is too narrow for these data.")
        else:
            yield Finding("good", f"{text}.")


def _unexplained(comparison: Comparison) -> Iterator[Finding]:
    found = [(comparison.correlations[o.output], o) for o in comparison.outcomes]
    if related := [(c, o) for c, o in found if c.peak > max(c.cross_bound, RELATED)]:
        strongest, outcome = max(related, key=lambda pair: pair[0].peak)
        source = _names([comparison.model.inputs[strongest.input].name])
        yield Finding(
            "note",
            f"The error of {_outputs([outcome])} still depends on {source} (correlation "
            f"{strongest.peak:.2f}), so it is not all noise: a better model may exist.",
        )


def _records(comparison: Comparison) -> Iterator[Finding]:
    odd = []
    for outcome in comparison.outcomes if len(comparison.dataset.records) > 2 else ():
        scores = [score for score in comparison.scores if score.output == outcome.score.output]
        worst, usual = max(scores, key=lambda s: s.rmse), np.median([s.rmse for s in scores])
        if 0 < STANDS_OUT * usual < worst.rmse < np.inf:
            odd.append((worst.rmse / usual, worst.record, worst.output))
    if odd:
        times, record, output = max(odd)
        text = f"“{record}” stands out: its error of “{output}” is {times:.3g} times the median."
        yield Finding("caution", text)


def _unmeasured(comparison: Comparison) -> Iterator[Finding]:
    judged = {outcome.output for outcome in comparison.outcomes}
    if names := [c.name for i, c in enumerate(comparison.model.outputs) if i not in judged]:
        yield Finding("note", f"Not measured here, and so not judged: {_names(names)}.")
    if names := [o.score.output for o in comparison.outcomes if o.score.fit is None]:
        yield Finding("note", f"Constant here, and so not graded: {_names(names)}.")


def _outputs(outcomes: Sequence[Outcome]) -> str:
    return _names([outcome.score.output for outcome in outcomes])


def _names(names: Sequence[str]) -> str:
    parts = [f"“{name}”" for name in names[:MOST_NAMED]]
    parts += [f"{len(names) - MOST_NAMED} more"] * (len(names) > MOST_NAMED)
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _between(values: Sequence[float], form: str) -> str:
    return " to ".join(dict.fromkeys(format(v, form) for v in (min(values), max(values))))
