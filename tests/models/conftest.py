import pytest

from formatmix.models.client import served, traffic
from tests.models.stand_in import engine  # noqa: F401


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(traffic, "FIRST_PAUSE", 0.002)
    monkeypatch.setattr(traffic, "LONGEST_PAUSE", 0.02)
    monkeypatch.setattr(served, "SECONDS_TO_FIND_THE_SERVER", 0.01)
