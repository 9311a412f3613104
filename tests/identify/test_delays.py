import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from saddlewalk.dynamics.samples import Samples
from saddlewalk.identify.diagnosis.delays import first_effects


@settings(max_examples=8)
@given(st.integers(0, 80), st.integers(0, 80), st.floats(0, 0.95), st.integers(0, 99))
def test_the_first_effects_are_the_first_terms_of_the_impulse_responses(first, second, pole, seed):
    rng = np.random.default_rng(seed)
    u = rng.normal(size=(1500, 3))
    y = sum(lfilter([0] * lag + [1], [1, -pole], u[:, i]) for i, lag in enumerate((first, second)))
    y += lfilter([0.1], [1, -pole], rng.normal(size=len(u)))
    assert first_effects(Samples.of([u], [y[:, None]]), bool) == [first, second, None]
