"""Seeded simulations of the verdicts. `pytest -s` prints the tables of docs/gate.md.

An item changes in one format or not at all, so that the format and pass^4 change together.
"""

from collections import Counter
from functools import cache

import numpy as np
import pytest

from formatmix.regression.verdicts import CANNOT_TELL, NO_WORSE, WORSE, Check
from formatmix.statistics.bounded_mean import bounded_mean
from formatmix.statistics.intervals import ALPHA, mcnemar
from formatmix.statistics.sequential import round_ends, shown_above, shown_below

LIMIT, TRIALS = 0.02, 1000
pytestmark = pytest.mark.slow


@cache
def check_of(gained, lost, items, limit=LIMIT):
    change_i = np.repeat([1.0, -1.0, 0.0], [gained, lost, items - gained - lost])
    significant = mcnemar(gained, lost) < ALPHA
    figures = {"change": bounded_mean(change_i), "variance": change_i.var(), "significant": significant}
    return Check(sentence="", limit=limit, count=items, **figures)


def simulate(items, gained, lost, limit=LIMIT, trials=TRIALS):
    """The shares of each verdict by `compare` and by `gate`, and the mean share of the items that `gate` asks."""
    change_ti = np.random.default_rng(0).choice([1.0, -1.0, 0.0], (trials, items), p=[gained, lost, 1 - gained - lost])
    ends = np.array(round_ends(items))
    by_compare, by_gate, asked = Counter(), Counter(), 0
    for change_i in change_ti:
        at_the_end = check_of(int((change_i > 0).sum()), int((change_i < 0).sum()), items, limit).outcome
        held, dropped = (shown(change_i, -limit)[ends[:-1] - 1] for shown in (shown_above, shown_below))
        settled = np.flatnonzero(held | dropped)
        by_compare[at_the_end] += 1 / trials
        by_gate[(WORSE if dropped[settled[0]] else NO_WORSE) if len(settled) else at_the_end] += 1 / trials
        asked += ends[settled[0] if len(settled) else -1] / items / trials

    def shown(shares):
        return " / ".join(f"{100 * shares[outcome]:.1f}" for outcome in (NO_WORSE, WORSE, CANNOT_TELL))

    print(f"\n{items=} {gained=} {lost=} {limit=}: compare {shown(by_compare)}, gate {shown(by_gate)}, {asked=:.0%}")
    return by_compare, by_gate, asked


@pytest.mark.parametrize("items", [5, 20, 50, 200, 400, 2000])
@pytest.mark.parametrize(("gained", "limit"), [(0, 0.02), (0.04, 0.02), (0.2, 0.02), (0, 0.1), (0.05, 0.3)])
def test_at_a_true_drop_of_just_the_limit_each_wrong_verdict_comes_at_most_5_times_in_100(items, gained, limit):
    # Larger drops pass less often, and smaller ones fail less often, so this is the worst case of both errors.
    for shares in simulate(items, gained, gained + limit, limit, trials=500 if items > 400 else TRIALS)[:2]:
        assert shares[NO_WORSE] <= 0.05 and shares[WORSE] <= 0.05


def test_the_same_replies_pass_from_189_items():
    assert [check_of(0, 0, items).outcome for items in (5, 188, 189, 400)] == [CANNOT_TELL] * 2 + [NO_WORSE] * 2


@pytest.mark.parametrize(("limit", "items"), [(0.02, 2000), (0.03, 900), (0.05, 330), (0.1, 95)])
def test_an_equal_model_of_which_a_tenth_of_the_items_change_passes_about_four_times_in_five(limit, items):
    assert 0.75 <= simulate(items, 0.05, 0.05, limit)[0][NO_WORSE] <= 0.87


@pytest.mark.parametrize(("gained", "lost", "verdict"), [(5, 5, NO_WORSE), (0, 0, NO_WORSE), (3, 9, WORSE)])
def test_the_number_of_items_that_is_said_to_settle_it_does(gained, lost, verdict):
    needed = check_of(gained, lost, 100).count_needed
    assert simulate(needed, gained / 100, lost / 100, trials=300)[0][verdict] >= 0.75
    assert simulate(needed // 2, gained / 100, lost / 100, trials=300)[0][verdict] < 0.75


@pytest.mark.parametrize(
    ("items", "gained", "lost", "verdict"),
    [(300, 0.02, 0.22, WORSE), (1000, 0.02, 0.12, WORSE), (1000, 0.12, 0.02, NO_WORSE)],
)
def test_a_large_change_is_settled_on_under_a_third_of_the_items(items, gained, lost, verdict):
    _, by_gate, asked = simulate(items, gained, lost)
    assert by_gate[verdict] > 0.99 and asked < 1 / 3
