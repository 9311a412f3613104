"""What is called a verified minimum where derivatives mislead."""

import zlib

import numpy as np
import pytest

import saddlewalk as sw

QUICK = {"patience": 10}
SQUARE = [(-2, 2)] * 2


def bowl(x):
    return float(np.sum((x - 0.3) ** 2))


def hashed(x):
    return bowl(x) + 1e-3 * zlib.crc32(x.tobytes()) / 2**32


ROUGH = {
    "hashed noise": (hashed, {"bounds": SQUARE}, 0.3, 0.03),
    "noise, no box": (hashed, {"x0": [0, 0]}, 0.3, 0.03),
    "noise at a corner": (hashed, {"bounds": [(0.4, 1)] * 2}, 0.4, 0.01),
    "noise in one variable": (hashed, {"bounds": [(0, 1)]}, 0.3, 0.03),
    "ripple": (lambda x: bowl(x) + 1e-3 * np.sin(1e5 * x).prod(), {"bounds": SQUARE}, 0.3, 0.03),
    "rounded values": (lambda x: round(bowl(x), 3), {"bounds": SQUARE}, 0.3, 0.03),
    "kinks": (lambda x: abs(1 - x[0]) + 10 * abs(x[1] - x[0] ** 2), {"bounds": SQUARE}, 1, 1e-6),
    "kink with jac": (
        lambda x: np.abs(x - 0.3).sum(),
        {"bounds": SQUARE, "jac": lambda x: np.sign(x - 0.3)},
        0.3,
        1e-6,
    ),
}


@pytest.mark.parametrize("name", ROUGH)
def test_noise_and_kinks_give_one_unverified_minimum_and_are_named(name):
    fun, given, truth, error = ROUGH[name]
    result = sw.minimize(fun, **given, options=QUICK)
    assert [minimum.verified for minimum in result.minima] == [False]
    assert result.x == pytest.approx(truth, abs=error) and "noise or a kink" in result.message


@pytest.mark.parametrize(
    "fun",
    [bowl, lambda x: 1e6 + bowl(x), lambda x: bowl(x) ** 2],
)
def test_a_smooth_or_flat_bottom_is_not_called_rough(fun):
    result = sw.minimize(fun, bounds=SQUARE, options=QUICK)
    assert [minimum.verified for minimum in result.minima] == [True]
    assert "noise" not in result.message


def test_a_bottom_too_flat_for_differences_is_still_a_minimum():
    result = sw.minimize(lambda x: bowl(x) ** 3, bounds=SQUARE, options=QUICK)
    assert result.success and len(result.minima) == 1 and result.x == pytest.approx(0.3, abs=1e-4)


def test_the_tip_of_a_cusp_is_one_minimum():
    """Hock and Schittkowski's problem 13, whose solution has no multipliers."""
    result = sw.minimize(
        lambda x: (x[0] - 2) ** 2 + x[1] ** 2,
        [-2, -2],
        bounds=[(0, None)] * 2,
        constraints={"type": "ineq", "fun": lambda x: (1 - x[0]) ** 3 - x[1]},
        options={"patience": 5},
    )
    assert len(result.minima) == 1 and result.x == pytest.approx([1, 0], abs=5e-5)
