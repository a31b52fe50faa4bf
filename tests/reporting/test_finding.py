import re

import pytest

from formatmix.comparison.compare import Comparison
from formatmix.evaluation.questions import Questions
from formatmix.reporting.finding import finding
from formatmix.reporting.limits import limits
from formatmix.reporting.page import report
from tests.reporting.made_up import made_up_run, solving, training
from tests.samples import sum_corpus


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return sum_corpus(tmp_path_factory.mktemp("finding") / "corpus", test=40)


@pytest.fixture
def opening(corpus, tmp_path):
    """The finding on runs that solve the given numbers of items in all formats, and 30 as MCQ."""

    def of(**solved):
        runs = [made_up_run(tmp_path / name, corpus, solving(30, n, n, n)) for name, n in solved.items()]
        return finding(Comparison(runs).result())

    return of


def test_one_run_gives_both_shares_and_the_floor(opening):
    found = opening(base=4)
    assert found.sentence == (
        "“base” solves 75.0% of 40 items in at least one format, and 10.0% (95% CI 4.0 to 23.1%) in all 4. "
        "The largest cause of its inconsistency is failures of recall."
    )
    assert found.details == ["It is not significantly better than guessing in TF."]


def test_a_significant_gain_comes_with_its_interval(opening):
    sentence = opening(base=4, full=24).sentence
    assert sentence.startswith("“full” solves significantly more items in all 4 formats than “base”: +50.0 points (9")


def test_a_gain_that_the_exact_test_cannot_show_is_not_claimed(opening):
    found = opening(base=4, full=9)
    assert found.sentence.startswith("There is no significant difference between “base” and “full”")
    assert "does not prove" in found.details[-1]


def test_holms_correction_can_take_a_gain_away(opening):
    assert "significantly more" in opening(base=4, full=10).sentence
    assert opening(base=4, full=10, mcq=5).sentence.startswith("There is no significant difference")


def test_regressions_gains_and_doubts_open_together(opening):
    assert opening(base=14, full=28, random=26, broken=0, mcq=15).sentence == (
        "“broken” is significantly worse than “base” in TF (−35.0 points), FIB (−35.0 points) and OPEN (−35.0 "
        "points). "
        "“broken” solves significantly fewer items in all 4 formats than “base”; “full” and “random” "
        "solve significantly more; “mcq” shows no significant difference."
    )


def test_a_gain_from_readable_answers_alone_is_flagged(corpus, tmp_path):
    base = made_up_run(tmp_path / "base", corpus, lambda number, _: "correct" if number < 10 else "no_answer")
    full = made_up_run(tmp_path / "full", corpus, lambda *_: "correct")
    assert "is not significant on the 10 items that both" in finding(Comparison([base, full]).result()).details[1]


def test_a_gain_names_the_format_that_it_cost(corpus, tmp_path):
    base = made_up_run(tmp_path / "base", corpus, solving(4, 30, 30, 40))
    full = made_up_run(tmp_path / "full", corpus, solving(40, 30, 30, 24))
    assert (
        finding(Comparison([base, full]).result())
        .details[1]
        .endswith("These move significantly the other way: OPEN −40.0.")
    )


def test_regressions_open_the_sentence_that_claims_a_gain(corpus, tmp_path):
    def scattered(number, variant):
        return "incorrect" if variant.format == ("tf" if number % 2 else "fib") else "correct"

    base = made_up_run(tmp_path / "base", corpus, scattered)
    full = made_up_run(tmp_path / "full", corpus, solving(24, 24, 24, 20))
    assert finding(Comparison([base, full]).result()).sentence.startswith(
        "“full” is significantly worse than “base” in MCQ (−40.0 points) and OPEN (−50.0 points). “full” solves "
        "significantly more items in all 4 formats than “base”: +50.0 points (95% CI"
    )


def test_one_run_names_its_largest_cause_and_not_its_weakest_format(corpus, tmp_path):
    def outcome(number, variant):
        return "truncated" if variant.format == "open" and number < 20 else "correct"

    found = finding(Comparison([made_up_run(tmp_path / "base", corpus, outcome)]).result())
    assert found.sentence.endswith("The largest cause of its inconsistency is cut-off replies.")


@pytest.mark.parametrize(("judges", "headline"), [([], "solves 25.0 to 100.0% of 40"), (["j"], "and 25.0% (95% CI")])
def test_without_a_judge_a_wide_range_is_the_headline(corpus, tmp_path, judges, headline):
    def outcome(number, variant):
        return "no_answer" if variant.format == "open" and number >= 10 else "correct"

    compared = Comparison([made_up_run(tmp_path / "run", corpus, outcome, grader={"judges": judges})]).result()
    assert headline in finding(compared).sentence
    assert "could be 25.0 to 100.0%" in limits(compared)[-1] and ("--judge" in limits(compared)[-1]) == (not judges)


def test_unrelated_models_get_the_same_story_in_either_order(corpus, tmp_path):
    runs = [
        made_up_run(tmp_path / "wide", corpus, solving(24, 24, 24, 24), model="wide"),
        made_up_run(tmp_path / "narrow", corpus, solving(40, 10, 6, 6), model="narrow"),
    ]
    found = finding(Comparison(runs).result())
    assert found == finding(Comparison(runs[::-1]).result())
    assert found.sentence.startswith(
        "“wide” is significantly more consistent than “narrow”. It solves 60.0% of 40 items in all 4 formats, against "
        "15.0%: a difference of +45.0 points (95% CI"
    )
    assert "“wide” is significantly behind “narrow” in MCQ (−40.0 points)." in found.details
    for order in (runs, runs[::-1]):
        shown = report(order, tmp_path / "page.html").read_text().partition("<body>")[2].partition("<script")[0]
        assert not re.search("regression|training|tuning|worse", shown.partition('<section id="corpus"')[0])


@pytest.mark.parametrize(
    "sign",
    [
        {"trained": training("full")},
        {"identity": {"weights": "adapter+abc"}},
        {"step": 200},
    ],
)
def test_a_tuned_model_has_regressions_even_when_it_is_given_first(corpus, tmp_path, sign):
    original = made_up_run(tmp_path / "original", corpus, solving(30, 30, 30, 30), identity={"weights": "abc"})
    tuned = made_up_run(tmp_path / "new", corpus, solving(30, 30, 30, 10), model="new", **sign)
    page = report([tuned, original], tmp_path / "page.html").read_text()
    assert "<h1>“new” is significantly worse than “original” in OPEN (−50.0 points)." in page
    assert "Significant regressions" in page and "tuning increased failures of recall (+50.0 points)" in page


def test_nothing_is_said_of_no_items(corpus, tmp_path):
    base = made_up_run(tmp_path / "base", corpus, lambda *_: "no_answer")
    page = report(
        [base, made_up_run(tmp_path / "full", corpus, lambda *_: "correct")], tmp_path / "page.html"
    ).read_text()
    assert "Too few replies held an answer" in page
    assert 'id="readable"' not in page
    assert not re.search(r"\b0 items", page)


def test_seeds_are_one_arm(corpus, tmp_path):
    runs = [made_up_run(tmp_path / "base", corpus, solving(30, 2, 2, 2))] + [
        made_up_run(tmp_path / f"full-seed{seed}", corpus, solving(30, n, n, n), trained=training("full", seed, 1.0))
        for seed, n in enumerate((20, 24, 28))
    ]
    assert finding(Comparison(runs).result()).sentence.startswith(
        "“full” solves significantly more items in all 4 formats"
    )
    page = report(runs, tmp_path / "report.html").read_text()
    assert "+55.0 points" in page
    assert "Each seed by itself" in page


@pytest.mark.parametrize(
    ("items", "outcomes", "sentence"),
    [
        (5, ["incorrect"], "“run0” solves none of 5 items in any format."),
        (1, ["correct"], "of 1 item in all 4 formats, and none in only some."),
        (1, ["incorrect", "correct"], "“run1” and “run0” do not differ significantly in pass^4."),
        (5, ["no_answer", "truncated", "no_answer"], "“run0” and “run1”, the most consistent of the 3 models, do not"),
        (5, ["error"], "No item could be scored"),
    ],
)
def test_extreme_runs_make_a_whole_page(tmp_path, items, outcomes, sentence):
    corpus = sum_corpus(tmp_path / "corpus", test=items)
    runs = [
        made_up_run(tmp_path / f"run{at}", corpus, lambda *_, it=outcome: it, trained=training(f"mix{at}"))
        for at, outcome in enumerate(outcomes)
    ]
    shown = report(runs, tmp_path / "report.html").read_text().partition("<body>")[2].partition("<script")[0]
    assert sentence in shown
    assert not re.search(r"\b(None|nan|inf|0 items)\b", shown)


def test_a_bank_as_it_stands_has_no_figures_across_formats(corpus, tmp_path):
    questions = Questions.as_they_stand("bank", corpus.items(), {})
    run = made_up_run(tmp_path / "base", None, solving(20, 0, 0, 0), questions=questions)
    page = report(run, tmp_path / "report.html").read_text()
    assert "“base” solves 50.0% (95% CI 35.2 to 64.8%) of 40 items." in page
    assert "pass^" not in page
    assert 'id="transfer"' not in page
