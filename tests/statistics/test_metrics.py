import json
from itertools import product

import numpy as np
import pytest

from formatmix.formats import FORMATS
from formatmix.scoring.item_scores import CORRECT, INCORRECT, Scores
from formatmix.statistics.run_metrics import metrics
from tests.evaluation.runs import ALL, MCQ_ONLY, NONE, scores
from tests.samples import sum_item


def test_four_items_worked_out_by_hand():
    figures = metrics(scores("111 110 101 011", "110 011 n00 t01", "100 000 110 001", NONE))
    assert figures["items"] == 4
    assert figures["pass_any"]["value"] == 3 / 4
    assert figures["pass_all"]["value"] == 1 / 4
    assert figures["robustness"]["value"] == pytest.approx(1 / 3)
    assert {name: figure["value"] for name, figure in figures["formats"].items()} == {
        "mcq": 2 / 4,
        "tf": 2 / 4,
        "fib": 2 / 4,
        "open": 1 / 4,
    }
    assert figures["transfer"]["mcq"]["tf"]["value"] == 1
    assert figures["transfer"]["mcq"]["open"]["value"] == 1 / 2
    assert figures["transfer"]["open"]["mcq"]["value"] == 1
    assert figures["accuracy"]["mcq"]["value"] == 6 / 12
    assert figures["robustness_if_independent"]["value"] == pytest.approx((1 / 32) / (1 - 3 / 32))
    # Nine of the sixteen formats are split two to one, which is two of a format's three pairs.
    assert figures["disagreement"]["within"]["value"] == pytest.approx(18 / 48)
    # The items have 9 x 3, 5 x 7 and 4 x 8 pairs that disagree, among 66 each.
    assert figures["disagreement"]["between"]["value"] == pytest.approx((27 + 35 + 32 - 18) / (4 * 54))
    assert figures["outcomes"]["fib"] == {"correct": 4, "incorrect": 7, "no_answer": 1, "truncated": 0, "error": 0}


def test_guessing_floors_with_four_options():
    figures = metrics(scores(ALL, NONE))
    floors = {name: figure["floor"] for name, figure in figures["formats"].items()}
    assert floors == pytest.approx({"mcq": 10 / 64, "tf": 0.5, "fib": 0, "open": 0})
    assert figures["pass_any"]["floor"] == pytest.approx(1 - (54 / 64) * 0.5)
    assert figures["pass_all"]["floor"] == figures["robustness"]["floor"] == 0
    assert figures["transfer"]["tf"]["mcq"]["floor"] == pytest.approx(10 / 64)
    assert figures["transfer"]["fib"]["mcq"]["floor"] is None


def test_the_floor_follows_each_items_number_of_options():
    items = [sum_item(0), sum_item(1).model_copy(update={"options": ("6001", "7")})]
    both = Scores(tuple(items), tuple(FORMATS), np.full((2, 4, 3), CORRECT, np.int8), np.zeros((2, 4, 3), bool))
    assert metrics(both)["formats"]["mcq"]["floor"] == pytest.approx((10 / 64 + 1 / 2) / 2)


def test_nothing_solved_leaves_ratios_undefined():
    figures = metrics(scores(NONE, NONE))
    assert figures["pass_any"]["value"] == figures["pass_any"]["low"] == 0
    assert figures["pass_any"]["high"] == pytest.approx(0.6576, abs=1e-4)
    for undefined in (figures["robustness"], figures["transfer"]["mcq"]["tf"], figures["robustness_if_independent"]):
        assert (undefined["value"], undefined["low"], undefined["high"]) == (None, None, None)


def test_one_item_has_wide_intervals():
    figures = metrics(scores(MCQ_ONLY))
    assert figures["pass_any"] == pytest.approx({"value": 1, "low": 0.2065, "high": 1, "floor": 0.5781}, abs=1e-4)
    assert figures["robustness"]["value"] == 0
    assert figures["disagreement"]["between"] == pytest.approx({"value": 0.5, "low": 0.1, "high": 0.9}, abs=0.01)


def test_no_scored_item_gives_valid_json():
    figures = json.loads(json.dumps(metrics(scores("eee 111 111 111")), allow_nan=False))
    assert (figures["items"], figures["left_out"], figures["pass_all"]["value"]) == (0, 1, None)
    assert figures["outcomes"]["mcq"]["error"] == 3


@pytest.mark.parametrize("signs", ["".join(signs) for signs in product("10e", repeat=3)])
def test_an_item_is_left_out_only_where_a_failure_could_change_it(signs):
    best, worst = (signs.replace("e", sign).count("1") >= 2 for sign in "10")
    figures = metrics(scores(f"{signs} 111 111 111"))
    assert figures["items"] == (best == worst)
    assert figures["pass_all"]["value"] == (best if best == worst else None)


def test_a_lazy_runs_third_paraphrase_does_not_bias_disagreement():
    figures = metrics(scores("11. 00. 101 11.", "11. 00. 11. 010", lazy=True))
    assert figures["formats"]["fib"]["value"] == 1
    assert figures["disagreement"]["within"]["value"] == 2 / 8


def simulate(rng, size):
    """Items differ in difficulty, which ties their formats and paraphrases together."""
    logit_if = rng.normal(0, 1.5, (size, 1)) + rng.normal(0, 0.7, (size, 4)) + [1, 0.8, -0.2, 0]
    right_ifp = rng.random((size, 4, 3)) < 1 / (1 + np.exp(-logit_if[:, :, None]))
    outcome_ifp = np.where(right_ifp, CORRECT, INCORRECT).astype(np.int8)
    return Scores((sum_item(0),) * size, tuple(FORMATS), outcome_ifp, np.zeros_like(right_ifp))


def headline(figures):
    return [
        *(figures[name] for name in ("pass_any", "pass_all", "robustness", "robustness_if_independent")),
        figures["formats"]["fib"],
        figures["transfer"]["mcq"]["open"],
        figures["accuracy"]["tf"],
        *figures["disagreement"].values(),
    ]


@pytest.mark.slow
def test_intervals_cover_the_truth_about_95_times_in_100(monkeypatch):
    monkeypatch.setattr("formatmix.statistics.intervals.RESAMPLES", 400)
    monkeypatch.setattr(Scores, "chance_if", property(lambda self: np.zeros((len(self.items), 4))))
    rng = np.random.default_rng(0)
    truths = [figure["value"] for figure in headline(metrics(simulate(rng, 50_000)))]
    covered = [
        [figure["low"] <= truth <= figure["high"] for figure, truth in zip(headline(figures), truths, strict=True)]
        for figures in (metrics(simulate(rng, 200)) for _ in range(300))
    ]
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.04)
