"""Runs with chosen outcomes, for tests of what reads them."""

from formatmix.core.records import Response
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.runs import write_run
from formatmix.formats import FORMATS
from formatmix.scoring.item_scores import Scores
from formatmix.storage.manifests import RunManifest, RunSettings, RunSummary
from formatmix.storage.stage import Stage
from tests.samples import sum_item

SIGNS = {"1": "correct", "0": "incorrect", "n": "no_answer", "t": "truncated", "e": "error"}
ALL, MCQ_ONLY, NONE = "111 111 111 111", "111 000 000 000", "000 000 000 000"


def responses(item_ids, patterns, text="reply"):
    """A pattern has a word for each format and a sign for each paraphrase; a dot was not asked."""
    return [
        Response(
            variant_id=f"{item_id}/{format}/{paraphrase}",
            item_id=item_id,
            format=format,
            paraphrase=paraphrase,
            response=f"{text} {sign}",
            outcome=SIGNS[sign],
            sure=True,
            graded_by="rules",
            finish_reason="stop",
        )
        for item_id, pattern in zip(item_ids, patterns, strict=True)
        for format, word in zip(FORMATS, pattern.split(), strict=True)
        for paraphrase, sign in enumerate(word)
        if sign != "."
    ]


def scores(*patterns, lazy=False):
    items = [sum_item(number) for number in range(len(patterns))]
    return Scores.tally(items, responses([item.id for item in items], patterns), lazy=lazy)


def training(strategy, seed=0):
    mix = {"settings": {"strategy": strategy, "seed": seed}, "summary": {"expanded_share": 0.3, "corpus": "c"}}
    return {"settings": {"model": "m", "seed": seed, "mix": mix}, "summary": {"tokens": 1000}}


def save_run(folder, questions, replies, settings, trained=None, command=None):
    """`settings` and `trained` are dictionaries with the keys of the manifests."""
    with Stage(folder, RunManifest, overwrite=True) as stage:
        return write_run(stage, questions, replies, RunSettings(**settings), RunSummary(training=trained), command)


def stored_run(folder, corpus, patterns, *, split="test", trained=None, text=None, **settings):
    questions = Questions.of_corpus(corpus, split)
    replies = responses([item.id for item in questions.items], patterns, text or folder.name)
    return save_run(folder, questions, replies, {"model": "m", "sampling": {}, "grader": {}} | settings, trained)
