import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def little_work(monkeypatch):
    """For a fit whose test does not need the effort that its log would get."""
    monkeypatch.setattr("saddlewalk.identify.pipeline.usual_work", lambda *_: 6.0)
