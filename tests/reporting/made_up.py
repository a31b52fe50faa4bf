"""Runs whose results a test dictates."""

import json
import re

from formatmix.core.records import Response
from formatmix.evaluation.questions import Questions
from formatmix.regression.forgetting.records import GuardChange, GuardedModel, GuardRegression, GuardReply, GuardResult
from formatmix.regression.verdicts import NO_WORSE, WORSE, verdict_of
from formatmix.storage.manifests import GuardManifest
from formatmix.storage.stage import write_folder
from tests.evaluation.runs import save_run


def training(strategy, seed=0, expanded_share=0.0, tokens=1000):
    mix = {"settings": {"strategy": strategy, "seed": seed}, "summary": {"expanded_share": expanded_share}}
    return {"settings": {"model": "tiny", "seed": seed, "mix": mix}, "summary": {"tokens": tokens}}


def solving(*counts):
    """Outcomes in which the first `counts[f]` items solve format f."""
    formats = dict(zip(("mcq", "tf", "fib", "open"), counts, strict=True))
    return lambda number, variant: "correct" if number < formats[variant.format] else "incorrect"


def made_up_run(out, corpus, outcome_of, *, trained=None, text=None, questions=None, **settings):
    """`outcome_of(item number, variant)` gives an outcome, a list with one for each sample, or None if not asked."""
    questions = questions or Questions.of_corpus(corpus, "test")
    numbers = {item.id: number for number, item in enumerate(questions.items)}
    responses = [
        Response(
            variant_id=variant.id,
            item_id=variant.item_id,
            format=variant.format,
            paraphrase=variant.paraphrase,
            sample=sample if isinstance(outcomes, list) else None,
            response=text(variant, outcome) if text else f"{out.name} replies to {variant.id}",
            outcome=outcome,
            sure=outcome != "no_answer",
            graded_by="rules",
            reason=f"the test says {outcome}",
            finish_reason="stop",
        )
        for variant in questions.variants()
        if (outcomes := outcome_of(numbers[variant.item_id], variant))
        for sample, outcome in enumerate(outcomes if isinstance(outcomes, list) else [outcomes])
    ]
    command = settings.pop("command", f"formatmix eval corpus --model tiny --out {out.name}")
    return save_run(out, questions, responses, {"model": "tiny", **settings}, trained, command)


def made_up_guard(out, tuned, *, words):
    """A guard of the model with the identity `{"model": tuned}`, whose base writes 80 words."""
    change = words / 80 - 1
    length = GuardChange(
        prompts=6, base=80, tuned=words, change={"value": change, "low": change - 0.04, "high": change + 0.04}
    )
    base, tuned = (GuardedModel(name=name, identity={"model": name}, cut_off=0) for name in ("tiny", tuned))
    losses = (
        [GuardRegression(measure="length", sentence=f"Replies fell from 80 to {words} words.")] if words < 60 else []
    )
    found = {"length": length, "losses": losses, "verdict": verdict_of(WORSE if losses else NO_WORSE)}
    result = GuardResult(base=base, tuned=tuned, languages={}, no_kl_reason="a test", **found)
    replies = [
        GuardReply(prompt=f"Tell me about topic {n}.", lang="en", base="long " * 80, tuned="short " * words)
        for n in range(6)
    ]
    write_folder(out, GuardManifest(), {"replies.jsonl": replies, "guard.json": result.to_json()})
    return out


def embedded(page, name):
    """JSON that a report holds: its explorer's `index`, or the `files` that it can save."""
    return json.loads(re.search(f'id="{name}">(.*?)</script>', page.read_text("utf-8"), re.DOTALL)[1])
