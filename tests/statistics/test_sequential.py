import numpy as np

from formatmix.statistics.sequential import EARLY_ALPHA, round_ends, shown_above, shown_below


def test_a_mean_right_at_the_bound_is_rarely_shown_to_be_on_either_side():
    change_ti = np.random.default_rng(0).choice([1.0, -1.0, 0.0], (1000, 400), p=[0.05, 0.07, 0.88])
    for shown in (shown_above, shown_below):
        assert shown(change_ti, -0.02)[:, -1].mean() <= EARLY_ALPHA


def test_what_was_shown_stands_whatever_follows():
    dropped_i = shown_below(np.array([-1.0] * 20 + [1.0] * 5000), -0.02)
    assert not dropped_i[5] and dropped_i[19:].all()


def test_the_rounds_grow_and_end_with_the_last_item():
    ends = round_ends(2000)
    assert (ends[:3], ends[-1], round_ends(5)) == ([8, 16, 24], 2000, [5]) and len(ends) < 50
