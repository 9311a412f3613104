from dataclasses import replace

import numpy as np
import pytest
from models import random_model

import saddlewalk as sw
from saddlewalk.model.scaling import Scaling
from saddlewalk.report import verdict


def words(model, u, y, **options):
    comparison = sw.report.compare(model, u, y, **options)
    top = verdict.headline(comparison)
    return top.tone, top.text, " ".join(f.text for f in verdict.findings(comparison))


def with_training(model, **changes):
    return replace(model, training=replace(model.training, **changes))


def first_order(pole, plant):
    """x+ = pole x + u, y = x, in scaled units."""
    model = with_training(random_model(states=1, hidden=0), plant=plant)
    for member in (model.members[0], *model.baseline):
        weights, s = member.network.weights, member.network.shape
        weights[:] = 0
        weights[s.x, s.x], weights[s.x, s.u], weights[s.y, s.x] = pole, 1, 1
    held = replace(model.training.held_out, horizon=40)
    model = replace(model, members=(replace(model.members[0], settling=0),))
    return with_training(replace(model, baseline=model.members), held_out=held)


def under_feedback(model, pole, samples=500):
    x, rows = 0.0, []
    for push in np.random.default_rng(0).normal(size=samples):
        rows.append((push - 0.3 * x, x))
        x = pole * x + rows[-1][0]
    u, y = np.array(rows).T[..., None]
    return model.u_scaling.to_physical(u), model.y_scaling.to_physical(y)


@pytest.mark.parametrize("horizon", [None, 3])
def test_scores_are_those_of_the_model(log, horizon):
    model = random_model(outputs=("a", "b"), members=2, delays=[2])
    us, ys = zip(*(log(model, samples, seed=samples) for samples in (80, 200, 133)), strict=True)
    ys[1][::3, 0] = np.nan
    kept = [y.copy() for y in ys]
    comparison = sw.report.compare(model, us, ys, horizon=horizon)
    for found, judge in ((comparison.scores, model), (comparison.linear_scores, model.linear)):
        wanted = judge.score(us, ys, horizon=horizon)
        assert [s.samples for s in found] == [s.samples for s in wanted]
        assert [s.rmse for s in found] == pytest.approx([s.rmse for s in wanted])
    np.testing.assert_equal(list(ys), kept)


def test_a_right_model_on_test_data_is_good(log):
    model = random_model()
    tone, top, rest = words(model, *log(model, 4000), training=False)
    assert (tone, top) == ("good", "The model follows these data closely.")
    assert "never saw" in rest and "beats the linear one" in rest
    assert "range" not in rest and "still depends" not in rest
    # The noise is just what the band expects.
    coverage = sw.report.compare(model, *log(model, 4000)).outcomes[0].coverage
    assert coverage == pytest.approx(0.95, abs=0.012)


def test_recognises_the_training_set_and_no_other(log):
    model = random_model()
    u, y = log(model)
    model = replace(model, u_scaling=Scaling.of([u]), y_scaling=Scaling.of([y]))
    model = with_training(model, samples=len(u))
    assert "These are the training data" in words(model, u, y, training=False)[2]
    assert "fair test only if" in words(model, u, y + 0.01)[2]


def test_training_data_are_never_graded_good(log):
    model = random_model()
    tone, top, _ = words(model, *log(model), training=True)
    assert (tone, top) == ("caution", "The model follows its training data closely.")


def test_says_that_inputs_leave_the_range(log):
    model = random_model(inputs=("a", "b"))
    u, y = log(model)
    u[200, 1] = 1000
    tone, _, rest = words(model, u, y)
    assert tone != "good" and "leave the training range" in rest
    assert "“b” runs from" in rest and "to 1000 V" in rest and "“a” runs" not in rest


def test_says_that_outputs_leave_the_range_unless_they_are_spikes(log):
    model = random_model()
    u, y = log(model)
    y[100] = 1000
    assert "beyond the training range" not in words(model, u, y)[2]
    y[100:150] = 1000
    assert "“y” go beyond the training range" in words(model, u, y)[2]


def test_no_prediction_is_judged_that_had_nothing_to_start_from():
    model = first_order(1.05, "unstable")
    u, y = under_feedback(model, 1.05)
    (outcome,) = sw.report.compare(model, u[300:360], y[300:360], horizon=30).outcomes
    assert outcome.score.samples == 30 and outcome.share < 0.01


def test_says_that_the_mean_is_as_good(log):
    model = random_model(outputs=("a", "b"))
    u, y = log(model)
    y[:, 1] = np.random.default_rng(0).permutation(y[:, 1])
    tone, top, rest = words(model, u, y)
    assert (tone, top) == ("bad", "The model is no better than the mean on these data, for “b”.")
    assert "too narrow" in rest


def test_says_that_the_linear_model_is_as_good_or_better(log):
    model = random_model()
    assert "worse than the linear one" in words(model, *log(model.linear))[2]
    assert "no better than the linear one" in words(model, *log(model, noise=30))[2]
    assert "The model is linear" in words(model.linear, *log(model.linear))[2]


def test_names_the_input_that_the_error_depends_on(log):
    model = random_model(inputs=("a", "b"))
    u, y = log(model)
    assert "still depends on “b”" in words(model, u, y + 0.02 * (u[:, [1]] - u[:, 1].mean()))[2]


def test_names_a_record_that_stands_out(log):
    model = random_model()
    logs = [log(model, noise=noise, seed=i) for i, noise in enumerate((0.01, 0.01, 0.1, 0.01))]
    assert "“record 3” stands out" in words(model, *zip(*logs, strict=True))[2]


def test_outputs_that_cannot_be_judged(log):
    model = random_model(outputs=("a", "b"))
    u, y = log(model)
    y[:, 0], y[:, 1] = np.nan, 0.1
    _, top, rest = words(model, u, y)
    assert "never move" in top and "not judged: “a”" in rest
    with pytest.raises(sw.DataError, match="nothing to score"):
        sw.report.compare(model, u, y * np.nan)


@pytest.mark.parametrize(("pole", "plant"), [(1.05, "unstable"), (1.0, "integrating")])
def test_predictions_are_judged_where_errors_never_fade(pole, plant, tmp_path):
    model = first_order(pole, plant)
    u, y = under_feedback(model, pole)
    comparison = sw.report.compare(model, u, y)
    assert comparison.outcomes[0].naive == pytest.approx(
        np.sqrt(np.mean((y[50:] - y[40:-10]) ** 2))
    )
    sw.report.write(comparison, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "closely, 10 samples ahead" in page and "That is why predictions are judged" in page


def test_a_run_that_overflows_is_called_that(tmp_path):
    model = first_order(1.2, "stable")
    comparison = sw.report.compare(model, *under_feedback(model, 1.1, 6000))
    sw.report.write(comparison, tmp_path / "page.html")
    assert "<h1>The model diverges on these data." in (tmp_path / "page.html").read_text("utf-8")
