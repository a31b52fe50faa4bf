"""A seeded simulation of the stopping gate. `pytest -s` prints the table of docs/gate.md."""

import numpy as np
import pytest
from scipy import stats

from formatmix.statistics.sequential import first_settled, looks

MAX_DROP, TRIALS = 0.02, 1000


def fails_at_the_end(change_ti):
    """The rule of `compare --max-drop`, with a normal interval in place of the bootstrap so that it is quick."""
    gained, lost = (change_ti > 0).sum(axis=1), (change_ti < 0).sum(axis=1)
    high = change_ti.mean(axis=1) + 1.96 * change_ti.std(axis=1) / np.sqrt(change_ti.shape[1])
    return (2 * stats.binom.cdf(gained, gained + lost, 0.5) < 0.05) & (high < -MAX_DROP)


def simulate(items, gained, lost):
    """The shares of trials that fail and that pass before the end, and the mean share of the items asked."""
    change_ti = np.random.default_rng(0).choice([1.0, -1.0, 0.0], (TRIALS, items), p=[gained, lost, 1 - gained - lost])
    stop_t, dropped_t = first_settled(change_ti, MAX_DROP)
    ends = np.array(looks(items))
    asked = ends[np.searchsorted(ends, np.minimum(stop_t + 1, items))].mean() / items
    fails = np.where(stop_t < items, dropped_t, fails_at_the_end(change_ti)).mean()
    passes_early = ((stop_t < items) & ~dropped_t).mean()
    whole = fails_at_the_end(change_ti).mean()
    print(f"\n{items=} {gained=} {lost=}: {fails=:.1%} {passes_early=:.1%} {asked=:.0%}; compare fails {whole:.1%}")
    return fails, passes_early, asked


@pytest.mark.parametrize(("items", "gained", "lost"), [(300, 0, 0.02), (300, 0.05, 0.07), (1000, 0.2, 0.22)])
def test_at_a_true_drop_of_just_the_limit_both_errors_are_within_their_bounds(items, gained, lost):
    fails, passes_early, _ = simulate(items, gained, lost)
    assert fails <= 0.05 and passes_early <= 0.025


@pytest.mark.parametrize(("items", "gained", "lost"), [(300, 0.02, 0.22), (1000, 0.02, 0.12)])
def test_a_clear_regression_fails_on_under_a_third_of_the_items(items, gained, lost):
    fails, _, asked = simulate(items, gained, lost)
    assert fails > 0.99 and asked < 1 / 3


def test_a_smaller_regression_fails_as_often_as_on_all_the_items():
    assert simulate(300, 0.02, 0.12)[0] > 0.95


def test_an_equal_model_passes_and_a_better_one_passes_early():
    assert simulate(1000, 0.02, 0.02)[0] == 0
    fails, _, asked = simulate(1000, 0.12, 0.02)
    assert fails == 0 and asked < 1 / 3


def test_the_first_verdict_stands_whatever_follows():
    stop, dropped = first_settled(np.array([-1.0] * 20 + [1.0] * 5000), MAX_DROP)
    assert (stop < 20, dropped) == (True, True)
