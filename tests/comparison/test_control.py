"""The opening says whether a gain goes beyond the format-only control."""

import pytest

import formatmix
from formatmix.comparison.control import control_verdicts
from tests.evaluation.runs import ALL, NONE, stored_run, training
from tests.samples import sum_corpus

ITEMS = 30


@pytest.mark.parametrize(
    ("tuned", "control", "verdict"),
    [
        (25, 5, "The gain of “full” goes beyond the format-only control, by +66.7 points of pass^4 (95%"),
        (15, 13, "The gain of “full” is not shown to go beyond the format-only control."),
        (10, 25, "“full” does significantly worse than the format-only control"),
        (
            2,
            2,
            "“full” shows no significant gain over the base, and differs from the format-only control by 0.0 points",
        ),
        (25, None, "No format-only control was run"),
    ],
)
def test_each_outcome_has_its_sentence(tuned, control, verdict, tmp_path):
    corpus = sum_corpus(tmp_path / "corpus", train=1, test=ITEMS)

    def run(name, solved, trained=None):
        return stored_run(tmp_path / name, corpus, [ALL] * solved + [NONE] * (ITEMS - solved), trained=trained)

    runs = [run("base", 0), run("full", tuned, training("full"))]
    if control is not None:
        runs.append(run("manners", control, training("manners")))
    [sentence] = control_verdicts(formatmix.compare(runs))
    assert sentence.startswith(verdict)
