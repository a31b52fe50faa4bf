"""The diagnosis of simulated models whose faults are known. `ROUNDS=1000 pytest -s` gives the manual's figures."""

import os

import numpy as np
import pytest

from formatmix.diagnosis.biases import position_bias, verdict_bias
from formatmix.diagnosis.findings import Diagnosis, cause_changes
from tests.diagnosis.planted import FALSE, MCQ, OPEN, PLANTS, TF, TRUE, Simulated

ROUNDS = int(os.environ.get("ROUNDS", 200))
BIASES = {"option_position", "true_false_bias"}


def points_of(model):
    return {each["cause"]: each["points"]["value"] for each in Diagnosis.of(model.scores()).findings}


@pytest.mark.parametrize("cause", PLANTS)
@pytest.mark.parametrize("strength", [0.1, 0.3, 0.6, 1.0])
@pytest.mark.parametrize("others", ["known", "wrong everywhere"])
def test_a_planted_cause_comes_first_with_its_points(cause, strength, others):
    model = Simulated(np.random.default_rng(0))
    unknown = model.some_items(0.3 if others == "wrong everywhere" else 0)
    PLANTS[cause](model.errs(unknown), model.some_items(strength) & ~unknown)
    found = points_of(model)
    assert next(iter(found)) == cause
    assert found[cause] == pytest.approx(model.gap(), abs=2)


@pytest.mark.parametrize("cause", ["option_position", "true_false_bias", "unanswered", "cut_off"])
@pytest.mark.parametrize("strength", [0.3, 0.5, 0.8])
def test_a_cause_that_strikes_single_replies_is_found_too(cause, strength):
    model = Simulated(np.random.default_rng(1))
    PLANTS[cause](model, model.replies(strength))
    assert points_of(model) == {cause: pytest.approx(model.gap())}


def test_several_causes_each_get_their_own_points():
    model, planted = Simulated(np.random.default_rng(2), count=1400), {}
    for number, (cause, plant) in enumerate(PLANTS.items()):
        before = model.gap()
        plant(model, np.repeat(np.arange(1400)[:, None] % 10 == number, 3, axis=1))
        planted[cause] = model.gap() - before
    assert points_of(model) == pytest.approx(planted, abs=1)


def test_an_item_with_two_causes_is_shared_by_its_failed_formats():
    model = Simulated(np.random.default_rng(3), count=50)
    everywhere = model.some_items(1)
    PLANTS["cut_off"](PLANTS["option_position"](model, everywhere), everywhere)
    assert points_of(model) == pytest.approx({"cut_off": 200 / 3, "option_position": 100 / 3})


def test_uncertain_grades_are_not_blamed_where_the_model_is_certainly_wrong_too():
    model = Simulated(np.random.default_rng(3), count=50)
    everywhere = model.some_items(1)
    PLANTS["grader"](model, everywhere).ends(OPEN, everywhere & (np.arange(3) == 0), "incorrect")
    assert points_of(model) == pytest.approx({"recall": 100})


def test_a_bias_that_only_steers_guesses_is_named_and_costs_little():
    model = Simulated(np.random.default_rng(4))
    unknown = model.some_items(0.7)
    model.guesses(unknown).picks(MCQ, unknown, 2).picks(TF, unknown, FALSE)
    diagnosis = Diagnosis.of(model.scores())
    first, *biases = diagnosis.findings
    assert (first["cause"], first["points"]["value"]) == ("guessing", pytest.approx(model.gap()))
    assert {each["cause"] for each in biases} == BIASES and all(each["items"] for each in biases)
    assert "picks C in" in str(biases) and "says “false” to" in str(biases)


def test_the_evidence_gives_the_shares_that_were_planted():
    model = Simulated(np.random.default_rng(5), count=40)
    everywhere = model.some_items(1)
    model.picks(MCQ, everywhere, 0).picks(TF, everywhere, TRUE).ends(OPEN, everywhere, "truncated")
    found = {each["cause"]: each for each in Diagnosis.of(model.scores()).findings}
    assert "picks A in 100%" in found["option_position"]["evidence"] and "25%" in found["option_position"]["evidence"]
    assert "100% of the true ones and 100% of the false ones" in found["true_false_bias"]["evidence"]
    assert "120 of 480 replies" in found["cut_off"]["evidence"] and "limit of 64" in found["cut_off"]["evidence"]
    assert "--max-tokens 256" in found["cut_off"]["next_step"]


def test_a_consistent_model_has_no_findings():
    model = Simulated(np.random.default_rng(6))
    assert points_of(model.errs(model.some_items(0.4))) == {}


FAIR = {
    "guesses what it does not know": lambda model: model.guesses(model.some_items(0.6)),
    "slips on single replies": lambda model: model.errs(model.replies(0.25)),
    "believes wrong options": lambda model: model.believes_a_wrong_option(model.some_items(0.4)),
    "is wrong on whole items": lambda model: model.errs(model.some_items(0.4)),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", FAIR)
@pytest.mark.parametrize(("count", "options"), [(40, 4), (300, 4), (100, 10)])
def test_a_fair_model_seldom_gets_a_bias(kind, count, options):
    rng, rounds = np.random.default_rng(7), ROUNDS
    drawn = (FAIR[kind](Simulated(rng, count, options)).scores() for _ in range(rounds))
    biased = sum(bool(position_bias(scores) or verdict_bias(scores)) for scores in drawn)
    print(f"\n{kind}, {count} items of {options} options: a bias in {biased / rounds:.1%}")
    assert biased <= 0.05 * rounds


def in_noise(rng, cause, count):
    """A model that guesses a third of the items, with the cause planted on a quarter of the others."""
    model = Simulated(rng, count)
    unknown = model.some_items(1 / 3)
    before = model.guesses(unknown).gap()
    PLANTS[cause](model, model.some_items(0.25) & ~unknown)
    return model, model.gap() - (0 if cause == "guessing" else before)


@pytest.mark.slow
@pytest.mark.parametrize("cause", PLANTS)
def test_the_intervals_cover_the_planted_points(cause):
    rng, rounds = np.random.default_rng(8), ROUNDS // 2
    drawn = [in_noise(rng, cause, 400) for _ in range(rounds)]
    truth = np.mean([planted for _, planted in drawn])
    found = [
        each["points"] for model, _ in drawn for each in Diagnosis.of(model.scores()).findings if each["cause"] == cause
    ]
    covered = np.mean([points["low"] <= truth <= points["high"] for points in found])
    mean = np.mean([points["value"] for points in found])
    print(f"\n{cause}: planted {truth:.1f}, found in {len(found) / rounds:.0%} at {mean:.1f}, covered {covered:.0%}")
    assert covered >= 0.9 and mean == pytest.approx(truth, abs=1.5)


def test_the_causes_that_tuning_removed_reduced_and_added():
    base, tuned = Simulated(np.random.default_rng(9)), Simulated(np.random.default_rng(9))
    tenth = np.repeat(np.arange(400)[:, None] % 10, 3, axis=1)
    for model, plants in (
        (base, {"option_position": tenth < 3, "recall": tenth > 5, "unanswered": tenth == 4}),
        (tuned, {"recall": tenth > 7, "unanswered": tenth == 4, "cut_off": tenth == 0}),
    ):
        for cause, where in plants.items():
            PLANTS[cause](model, where)
    changes = cause_changes(Diagnosis.of(base.scores()), Diagnosis.of(tuned.scores()))
    assert [(each["cause"], each["outcome"], round(each["points"]["value"])) for each in changes] == [
        ("option_position", "removed", -30),
        ("recall", "reduced", -20),
        ("unanswered", "no significant change", 0),
        ("cut_off", "increased", 10),
    ]
