"""Seeded simulations of the intervals of differences. `pytest -s` prints the table of docs/method.md."""

import numpy as np
import pytest
from scipy import stats

from formatmix.scoring.item_scores import CORRECT, INCORRECT, Scores
from formatmix.statistics.intervals import t_over_seeds
from formatmix.statistics.paired import arm_shares, differences, mark_significant, share_of_gain
from formatmix.statistics.run_metrics import metrics
from tests.evaluation.runs import ALL, MCQ_ONLY, NONE, scores
from tests.samples import sum_item

ITEM = sum_item(0)


def run(solved_i):
    outcome_ifp = np.where(solved_i, CORRECT, INCORRECT).astype(np.int8)[:, None, None]
    return Scores((ITEM,) * len(solved_i), ("open",), outcome_ifp, np.zeros(outcome_ifp.shape, bool))


def first(solved, items=300):
    return run(np.arange(items) < solved)


def change(before, after):
    pair = differences(before, after)
    mark_significant([pair])
    return pair["pass_all"]


def simulated(rng, shape, level, spread, items):
    """Results with the axes (trial, seed, item). Two seeds at one level disagree on about a tenth of the items."""
    trials, _ = shape
    difficulty = np.random.default_rng(1).normal(0, np.sqrt(0.95), (trials, 1, items))
    ability = stats.norm.ppf(level + rng.normal(0, spread, (*shape, 1)))
    return difficulty + rng.normal(0, np.sqrt(0.05), (*shape, items)) < ability


def share_called_clear(before, after):
    """The interval of `differences`, with the items' variance by formula so that many trials are quick."""
    moved = after.mean(axis=1) - before.mean(axis=1)
    arms = [arm.mean(axis=2) for arm in (before, after) if arm.shape[1] > 1]
    p_values = [
        t_over_seeds(
            moved_i.mean(),
            moved_i.var() / len(moved_i),
            [(arm[trial].var(ddof=1) / arm.shape[1], arm.shape[1]) for arm in arms],
        )[1]
        for trial, moved_i in enumerate(moved)
    ]
    return np.mean(np.array(p_values) < 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0, 0.02, 0.05])
@pytest.mark.parametrize("seeds", [2, 3])
@pytest.mark.parametrize("against", ["one run", "as many seeds"])
def test_at_most_7_in_100_differences_are_clear_by_chance(against, seeds, spread):
    rng, trials = np.random.default_rng(0), 2000
    others, their_spread = (1, 0) if against == "one run" else (seeds, spread)
    before = simulated(rng, (trials, others), 0.4, their_spread, 300)
    rate = share_called_clear(before, simulated(rng, (trials, seeds), 0.4, spread, 300))
    print(f"\n{seeds} seeds against {against}, {spread=}: {rate:.2%}")
    assert rate <= 0.07


@pytest.mark.parametrize(("seeds", "least"), [(2, 0.65), (3, 0.95)])
def test_a_gain_of_10_points_is_usually_found(seeds, least):
    rng = np.random.default_rng(0)
    rate = share_called_clear(simulated(rng, (1000, 1), 0.1, 0, 300), simulated(rng, (1000, seeds), 0.2, 0, 300))
    print(f"\n{seeds} seeds find the gain: {rate:.1%}")
    assert rate >= least


def test_the_simulations_formula_gives_the_interval_of_the_real_comparison():
    rng = np.random.default_rng(0)
    before, after = simulated(rng, (1, 2), 0.3, 0.02, 300)[0], simulated(rng, (1, 3), 0.4, 0.02, 300)[0]
    moved_i = after.mean(axis=0) - before.mean(axis=0)
    seeds = [(arm.mean(axis=1).var(ddof=1) / len(arm), len(arm)) for arm in (before, after)]
    expected, _ = t_over_seeds(moved_i.mean(), moved_i.var() / 300, seeds)
    found = change(list(map(run, before)), list(map(run, after)))
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=0.002)


def test_without_variance_from_the_items_it_is_students_interval():
    values = [0.10, 0.13, 0.19]
    figure, p = t_over_seeds(np.mean(values), 0, [(np.var(values, ddof=1) / 3, 3)])
    expected = stats.ttest_1samp(values, 0)
    assert (figure["low"], figure["high"], p) == pytest.approx((*expected.confidence_interval(), expected.pvalue))


def test_ten_points_from_two_close_seeds_are_clear_and_from_two_far_ones_are_not():
    assert change([first(6)], [first(34), first(38)])["clear"]
    assert not change([first(6)], [first(16), first(56)])["clear"]


def test_seeds_that_agree_make_five_changed_items_no_clearer():
    assert not change([first(0, 40)], [first(5, 40)] * 3)["clear"]


def test_intervals_over_seeds_stay_within_what_is_possible():
    figure = arm_shares([first(10), first(290)])["pass_all"]
    assert (figure["low"], figure["value"], figure["high"]) == (0, 0.5, 1)


def test_a_share_of_a_gain_widens_with_the_seeds_spread():
    base, full = [first(0)], [first(200)] * 3
    steady, shaky = (share_of_gain(base, full, list(map(first, arm))) for arm in ([100] * 3, [70, 100, 130]))
    assert steady["value"] == shaky["value"] == pytest.approx(0.5)
    assert (steady["low"], steady["high"]) == pytest.approx((0.43, 0.57), abs=0.01)
    assert shaky["high"] > 0.8


@pytest.mark.slow
def test_the_interval_of_a_difference_covers_the_truth_about_95_times_in_100(monkeypatch):
    monkeypatch.setattr("formatmix.statistics.intervals.RESAMPLES", 1000)
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        was_i = rng.random(300) < 0.3
        found = change([run(was_i)], [run(rng.random(300) < np.where(was_i, 0.8, 0.2))])
        covered.append(found["low"] <= 0.7 * 0.2 - 0.3 * 0.2 <= found["high"])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("seeds", [1, 2])
@pytest.mark.parametrize("pattern", [NONE, ALL, MCQ_ONLY])
def test_no_interval_is_without_width_where_all_items_and_seeds_agree(pattern, seeds):
    arm = [scores(*[pattern] * 11)] * seeds
    figures = list(figures_in([arm_shares(arm), differences(arm[:1], arm), metrics(arm[0])]))
    assert len(figures) > 20 and all(figure["high"] - figure["low"] > 0.15 for figure in figures)


def figures_in(result):
    if isinstance(result, dict) and result.get("value") is not None:
        yield result
    elif isinstance(result, dict | list):
        for part in result.values() if isinstance(result, dict) else result:
            yield from figures_in(part)


def test_an_arm_that_equals_the_full_mix_has_recovered_its_gain_only_roughly():
    figure = share_of_gain([first(0, 40)], [first(20, 40)], [first(20, 40)])
    assert figure["low"] < 0.9 and figure["value"] == 1 and figure["high"] > 1.1
