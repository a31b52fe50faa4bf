import numpy as np
import pytest
from scipy import stats

from formatmix.statistics.intervals import holm, mcnemar, smallest_detectable_difference, wilson


@pytest.mark.parametrize(("hits", "total"), [(0, 1), (1, 1), (0, 10), (3, 10), (10, 10), (123, 600)])
def test_wilson_agrees_with_scipy(hits, total):
    expected = stats.binomtest(hits, total).proportion_ci(method="wilson")
    assert wilson(hits, total) == pytest.approx({"value": hits / total, "low": expected.low, "high": expected.high})


def test_a_share_of_nothing_is_undefined_and_one_above_the_whole_is_refused():
    assert wilson(0, 0) == {"value": None, "low": None, "high": None}
    with pytest.raises(ValueError, match="not a share"):
        wilson(3, 2)


@pytest.mark.parametrize(("gained", "lost"), [(6, 0), (1, 0), (5, 5), (12, 3), (900, 1010), (3000, 2900)])
def test_mcnemar_is_the_exact_binomial_test(gained, lost):
    assert mcnemar(gained, lost) == pytest.approx(stats.binomtest(gained, gained + lost).pvalue)


def test_no_change_is_no_evidence():
    assert mcnemar(0, 0) == 1


def test_holm_steps_down_and_never_falls():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize("items", [60, 600, 3000])
def test_the_smallest_detectable_difference_is_found_about_four_times_in_five(items):
    difference = smallest_detectable_difference(items, 0.1)
    changed = max(0.1, difference)
    chances = [(changed + difference) / 2, (changed - difference) / 2, 1 - changed]
    draws = np.random.default_rng(0).multinomial(items, chances, 1000).tolist()
    assert 0.72 < np.mean([mcnemar(gained, lost) < 0.05 for gained, lost, _ in draws]) < 0.88


@pytest.mark.parametrize("items", [0, 5, 6, 8, 15])
def test_a_few_items_can_show_no_plausible_difference(items):
    assert smallest_detectable_difference(items) is None
