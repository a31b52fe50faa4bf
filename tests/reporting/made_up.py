"""Runs whose results a test dictates."""

from formatmix.evaluation.questions import Questions
from formatmix.evaluation.runs import write_run
from formatmix.records import Response


def training(strategy, seed=0, expanded_share=0.0, tokens=1000):
    mix = {"settings": {"strategy": strategy, "seed": seed}, "summary": {"expanded_share": expanded_share}}
    return {"settings": {"model": "tiny", "seed": seed, "mix": mix}, "summary": {"tokens": tokens}}


def solving(*counts):
    """Outcomes in which the first `counts[f]` items solve format f."""
    formats = dict(zip(("mcq", "tf", "fib", "open"), counts, strict=True))
    return lambda number, variant: "correct" if number < formats[variant.format] else "incorrect"


def made_up_run(out, corpus, outcome_of, *, trained=None, text=None, questions=None, **settings):
    """`outcome_of(item number, variant)` gives an outcome, or None for a variant that was not asked."""
    questions = questions or Questions.of_corpus(corpus, "test")
    numbers = {item.id: number for number, item in enumerate(questions.items)}
    responses = [
        Response(
            variant_id=variant.id,
            item_id=variant.item_id,
            format=variant.format,
            paraphrase=variant.paraphrase,
            response=text(variant, outcome) if text else f"{out.name} replies to {variant.id}",
            outcome=outcome,
            sure=outcome != "no_answer",
            graded_by="rules",
            reason=f"the test says {outcome}",
            finish_reason="stop",
        )
        for variant in questions.variants()
        if (outcome := outcome_of(numbers[variant.item_id], variant))
    ]
    settings = {"model": "tiny", "command": f"formatmix eval corpus --model tiny --out {out.name}", **settings}
    return write_run(out, questions, responses, settings, trained)
