from pathlib import Path

from formatmix.storage.folders import Run


def test_a_run_from_an_earlier_release_has_its_picks_and_verdicts():
    run = Run(Path(__file__).parents[1] / "stored/1/run")
    answers = {variant.id: variant.answer for variant in run.variants()}
    for response in run.responses():
        if response.format in ("mcq", "tf"):
            assert response.picked is not None
            assert (response.picked == answers[response.variant_id]) == (response.outcome == "correct")
        else:
            assert response.picked is None
