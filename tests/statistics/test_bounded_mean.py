import numpy as np
import pytest

from formatmix.statistics.bounded_mean import bounded_mean
from formatmix.statistics.intervals import Z_95, wilson


@pytest.mark.parametrize(("hits", "total"), [(0, 1), (1, 1), (0, 10), (3, 10), (10, 10), (123, 600)])
def test_for_a_share_it_is_wilsons_interval(hits, total):
    assert bounded_mean((np.arange(total) < hits).astype(float), least=0) == pytest.approx(wilson(hits, total))


def tangos_statistic(gained, lost, items, difference):
    """The closed form of Tango's score statistic for paired proportions."""
    b = -gained - lost + (2 * items - gained + lost) * difference
    c = -lost * difference * (1 - difference)
    share_lost = (np.sqrt(b**2 - 8 * items * c) - b) / (4 * items)
    return (gained - lost - items * difference) / np.sqrt(items * (2 * share_lost + difference * (1 - difference)))


@pytest.mark.parametrize(("gained", "lost", "items"), [(0, 0, 11), (1, 0, 39), (0, 4, 5), (20, 30, 400), (7, 7, 14)])
def test_for_paired_changes_it_is_tangos_interval(gained, lost, items):
    found = bounded_mean(np.repeat([1.0, -1.0, 0.0], [gained, lost, items - gained - lost]))
    ends = [tangos_statistic(gained, lost, items, found[end]) for end in ("low", "high")]
    assert ends == pytest.approx([Z_95, -Z_95], abs=1e-5)


def test_equal_values_still_give_an_interval_with_width():
    found = bounded_mean(np.full(11, 0.5), least=0)
    assert found["low"] < 0.4 and found["high"] > 0.6


def test_no_values_give_no_figure_and_values_out_of_bounds_are_refused():
    assert bounded_mean(np.array([]))["value"] is None
    with pytest.raises(ValueError, match="must lie between"):
        bounded_mean(np.array([1.5]))
