"""The other tools themselves read our exports, with a real model."""

import json
import subprocess
import sys

import pytest

from formatmix.grading.files import grade
from formatmix.integrations.export import export
from formatmix.mixing.mix import mix
from formatmix.storage.folders import Run
from tests.samples import SMALL_MODEL, sum_corpus

pytestmark = pytest.mark.slow


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=1, test=1)


def tool(module, *arguments, cwd):
    done = subprocess.run([sys.executable, "-m", module, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_graded_like_grade(corpus, cli, tmp_path, printed):
    assert cli("eval", corpus.path, "--from-log", tmp_path / "logs", "--out", tmp_path / "run").code == 0
    run = Run(tmp_path / "run")
    responses = list(run.responses())
    lines = [
        variant.model_dump(mode="json") | response.model_dump(include={"response", "finish_reason"})
        for variant, response in zip(run.variants(), responses, strict=True)
    ]
    shown = {"pass^4": run.metrics["pass_all"], "pass@4": run.metrics["pass_any"], **run.metrics["formats"]}
    assert "robustness" in printed
    assert {name: printed[name] for name in shown} == {name: figure["value"] for name, figure in shown.items()}
    assert len(responses) == 12
    assert all(response.response for response in responses)
    assert [response.outcome for response in responses] == [line["outcome"] for line in grade(lines)]


def test_lm_eval_runs_the_task_and_its_log_comes_back(corpus, cli, tmp_path):
    task = export(corpus, "lm-eval", tmp_path / "the task")
    model = ("--model", "hf", "--model_args", f"pretrained={SMALL_MODEL},dtype=float32", "--device", "cpu")
    asking = ("--apply_chat_template", "--batch_size", 12, "--gen_kwargs", "max_gen_toks=8")
    logging = ("--log_samples", "--output_path", "logs")
    out = tool("lm_eval", *model, "--tasks", "formatmix", "--include_path", task, *asking, *logging, cwd=tmp_path)
    [results] = tmp_path.glob("logs/*/results_*.json")
    figures = json.loads(results.read_text())["results"]["formatmix"]
    assert "pass^4" in out
    assert_graded_like_grade(corpus, cli, tmp_path, {name.removesuffix(",none"): x for name, x in figures.items()})


@pytest.mark.parametrize(("split", "train"), [("test", 3), ("all", 3), ("test", 0)])
def test_lm_evals_shots_are_other_training_items_in_the_prompts_format(tmp_path, monkeypatch, split, train):
    import datasets
    from lm_eval.tasks import TaskManager

    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    corpus = sum_corpus(tmp_path / "corpus", train=train, test=2)
    folder = export(corpus, "lm-eval", tmp_path / "task", split=split)
    task = TaskManager(include_path=str(folder), include_defaults=False).load("formatmix")["tasks"]["formatmix"]
    for doc in task.eval_docs:
        assert task.fewshot_context(doc, 0) == doc["prompt"]
        with pytest.raises(ValueError, match="training examples"):
            task.fewshot_context(doc, train + 1)
        if train:
            context = task.fewshot_context(doc, 2).removesuffix(doc["prompt"])
            shots = [variant for variant in corpus.variants() if variant.prompt in context]
            assert [(shot.split, shot.format) for shot in shots] == [("train", doc["format"])] * 2
            assert doc["item_id"] not in {shot.item_id for shot in shots}


def test_inspect_runs_the_task_and_its_log_comes_back(corpus, cli, tmp_path):
    export(corpus, "inspect", tmp_path / "task")
    model = ("--model", f"hf/{SMALL_MODEL}", "-M", "device=cpu", "-M", "do_sample=false", "-M", "dtype=float32")
    out = tool("inspect_ai", "eval", "task/task.py", *model, "--max-tokens", 8, "--log-dir", "logs", cwd=tmp_path)
    from inspect_ai.log import read_eval_log

    [scores] = read_eval_log(str(next(tmp_path.glob("logs/*.eval"))), header_only=True).results.scores
    assert "pass^4" in out
    assert_graded_like_grade(corpus, cli, tmp_path, {name: metric.value for name, metric in scores.metrics.items()})


def test_trl_trains_on_the_reply_alone(corpus, tmp_path):
    import torch
    from datasets import load_dataset
    from peft import LoraConfig
    from trl import SFTConfig, SFTTrainer

    written = mix(corpus, "full", tmp_path / "mix", paraphrases=1)
    rows = load_dataset(str(export(written, "trl", tmp_path / "rows")), split="train", cache_dir=tmp_path / "datasets")
    settings = SFTConfig(
        tmp_path / "trl",
        use_cpu=True,
        bf16=False,
        max_steps=2,
        learning_rate=1e-3,
        logging_steps=1,
        save_strategy="no",
        activation_checkpointing=False,
        model_init_kwargs={"dtype": torch.float32},
    )
    trainer = SFTTrainer(SMALL_MODEL, settings, train_dataset=rows, peft_config=LoraConfig())
    labels = trainer.data_collator([trainer.train_dataset[0]])["labels"][0]
    trainer.train()
    learned = trainer.processing_class.decode(labels[labels >= 0], skip_special_tokens=True)
    assert learned.strip() == next(written.rows()).messages[-1].content
    first, second = (entry["loss"] for entry in trainer.state.log_history[:2])
    assert second < first
