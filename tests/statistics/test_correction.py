"""Seeded simulations of the corrected score. `pytest -s` prints the coverage that docs/audit.md gives."""

import numpy as np
import pytest
from scipy import stats

from formatmix.statistics.correction import chance_solved, prediction_powered_mean
from formatmix.statistics.intervals import wilson

TRIALS = 1000


def graded(rng, truth_i, refuses, credits):
    """A grader that refuses this share of the solved items, and credits that share of the others."""
    return (rng.random(len(truth_i)) < np.where(truth_i, 1 - refuses, credits)).astype(float)


def coverage(draw, truth, labelled, least):
    """How often the interval covers the true rate, and the labels' mean on the whole run; and the mean error."""
    rng, of_truth, of_run, errors = np.random.default_rng(0), 0, 0, []
    for _ in range(TRIALS):
        label_i, grade_i = draw(rng)
        found = prediction_powered_mean(grade_i.mean(), len(grade_i), label_i[:labelled], grade_i[:labelled], least)
        of_truth += found["low"] <= truth <= found["high"]
        of_run += found["low"] <= label_i.mean() <= found["high"]
        errors.append(found["value"] - truth)
    print(f"\ncovers the rate {of_truth / TRIALS:.1%}, the run {of_run / TRIALS:.1%}; bias {np.mean(errors):+.3f}")
    return min(of_truth, of_run) / TRIALS, np.mean(errors)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rate", "refuses", "credits", "items", "labelled"),
    [
        (0.4, 0.75, 0.0, 1000, 50),
        (0.64, 0.25, 0.03, 300, 50),
        (0.03, 0.5, 0.0, 1000, 50),
        (0.03, 0.0, 0.1, 1000, 50),
        (0.97, 0.2, 0.0, 1000, 50),
        (0.95, 0.0, 0.7, 80, 50),
        (0.3, 0.3, 0.1, 2000, 300),
    ],
)
def test_a_corrected_share_covers_the_truth_despite_a_biased_grader(rate, refuses, credits, items, labelled):
    def draw(rng):
        truth_i = rng.random(items) < rate
        return truth_i.astype(float), graded(rng, truth_i, refuses, credits)

    covered, bias = coverage(draw, rate, labelled, least=0)
    # The estimate is cut off at 0 and 1, which pulls it inwards by up to a point where the truth is near either.
    assert covered >= 0.93 and abs(bias) < 0.015


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after"), [(0.4, 0.4), (0.02, 0.06), (0.97, 0.9), (0.3, 0.5)])
def test_a_corrected_difference_covers_the_truth_where_the_grader_favours_one_model(before, after):
    def draw(rng):
        difficulty_i = rng.normal(0, np.sqrt(0.9), 1000)
        was_i, is_i = (difficulty_i + rng.normal(0, np.sqrt(0.1), 1000) < stats.norm.ppf(p) for p in (before, after))
        return is_i.astype(float) - was_i, graded(rng, is_i, 0.05, 0.03) - graded(rng, was_i, 0.4, 0.0)

    covered, bias = coverage(draw, after - before, 50, least=-1)
    # The estimate is cut off at 0 and 1, which pulls it inwards by up to a point where the truth is near either.
    assert covered >= 0.93 and abs(bias) < 0.015


def test_with_every_item_labelled_it_is_the_labels_own_score():
    label_i, grade_i = (np.arange(200) < solved for solved in (80, 20))
    found = prediction_powered_mean(0.1, 200, label_i.astype(float), grade_i.astype(float), 0)
    assert found == pytest.approx(wilson(80, 200))


def test_a_good_grader_narrows_the_interval_of_the_labels_alone():
    label_i = (np.arange(100) < 50).astype(float)
    found, alone = prediction_powered_mean(0.5, 5000, label_i, label_i, 0), wilson(50, 100)
    assert 0 < found["high"] - found["low"] < (alone["high"] - alone["low"]) / 2


@pytest.mark.parametrize(
    ("credits", "chance"), [([1, 1, 0], 1), ([1, 0, 0], 0), ([1, 0.5, 0], 0.5), ([1, 1], 1), ([1, 0], 0.5), ([0, 0], 0)]
)
def test_a_format_is_solved_by_most_of_its_paraphrases(credits, chance):
    assert chance_solved(credits, 3) == chance
