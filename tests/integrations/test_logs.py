import json

import pytest

from formatmix.core.errors import IncompleteError, InputError
from formatmix.evaluation.evaluate import evaluate
from formatmix.integrations.logs import evaluate_log
from formatmix.storage.folders import Run
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=1, test=3)


def samples(corpus, split="test"):
    return [
        {"doc": {"id": variant.id, "prompt": variant.prompt}, "resps": [[variant.target]]}
        for variant in corpus.variants()
        if variant.split == split
    ]


def log_of(tmp_path, rows, name="samples_formatmix_1.jsonl"):
    path = tmp_path / "logs" / "model" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_a_sample_repeated_for_each_filter_counts_once(corpus, tmp_path):
    log_of(tmp_path, samples(corpus) * 2)
    run = evaluate_log(corpus, tmp_path / "logs", tmp_path / "run")
    assert (run.metrics["items"], run.metrics["outcomes"]["fib"]["correct"]) == (3, 9)


def test_the_split_is_the_logs(corpus, tmp_path):
    run = evaluate_log(corpus, log_of(tmp_path, samples(corpus, "train")), tmp_path / "run")
    assert (run.manifest.settings["split"], run.metrics["items"]) == ("train", 1)


def test_a_missing_reply_is_an_error_and_not_a_wrong_answer(corpus, tmp_path):
    with pytest.raises(IncompleteError, match="the log has no reply"):
        evaluate_log(corpus, log_of(tmp_path, samples(corpus)[:24]), tmp_path / "run")
    figures = Run(tmp_path / "run").metrics
    assert (figures["items"], figures["left_out"], figures["pass_all"]["value"]) == (2, 1, 1)


def test_logs_that_could_be_misread_are_refused(corpus, tmp_path):
    first, *_ = rows = samples(corpus)
    for bad, cause in [
        ([first | {"doc": first["doc"] | {"prompt": "Another question?"}}], "was not made from"),
        ([*rows, first | {"resps": [["Z"]]}], "different replies"),
        ([first, {"doc": {}}], "line 2"),
        ([], "no replies"),
    ]:
        with pytest.raises(InputError, match=cause):
            evaluate_log(corpus, log_of(tmp_path, bad), tmp_path / "run")
    log_of(tmp_path, rows, "samples_formatmix_2.jsonl")
    with pytest.raises(InputError, match="holds 2 logs"):
        evaluate_log(corpus, tmp_path / "logs", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("lazy", [False, True])
def test_a_run_is_graded_again_without_its_model_or_its_cache(corpus, tmp_path, monkeypatch, lazy):
    with ScriptedServer(lambda model, prompt: "True") as server:
        first = evaluate(corpus, server.spec(), tmp_path / "run", lazy=lazy)
    monkeypatch.setenv("FORMATMIX_CACHE", str(tmp_path / "empty"))
    again = evaluate_log(corpus, first, tmp_path / "again")
    assert again.manifest.files == first.manifest.files


@pytest.mark.slow
def test_a_sample_that_inspect_saw_filtered_is_an_error(corpus, tmp_path):
    log = pytest.importorskip("inspect_ai.log")
    from inspect_ai.model import ModelOutput

    def sample(variant):
        text, ending = ("", "content_filter") if variant.format == "open" else (variant.target, "stop")
        output = ModelOutput.from_content("m", text, stop_reason=ending)
        return log.EvalSample(id=variant.id, epoch=1, input=variant.prompt, target=variant.target, output=output)

    spec = log.EvalSpec(created="2026-01-01T00:00:00", task="t", model="m", dataset={}, config={})
    asked = [sample(variant) for variant in corpus.variants() if variant.split == "test"]
    log.write_eval_log(log.EvalLog(status="success", eval=spec, samples=asked), str(tmp_path / "log.eval"))
    with pytest.raises(IncompleteError):
        evaluate_log(corpus, tmp_path / "log.eval", tmp_path / "run")
    outcomes = {(response.format == "open", response.outcome) for response in Run(tmp_path / "run").responses()}
    assert outcomes == {(True, "error"), (False, "correct")}
