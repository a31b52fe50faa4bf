import runpy
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM

import formatmix
from tests.samples import sum_corpus
from tests.tiny_models import TEMPLATE, save_tiny_model, tiny_model, tiny_tokenizer


@pytest.fixture
def corpus(tmp_path):
    return sum_corpus(tmp_path / "corpus", train=2, test=2)


def replies(run):
    return [response.response for response in run.responses()]


def test_a_function_is_asked_afresh_each_time(corpus, tmp_path):
    answers = {variant.prompt: variant.target for variant in corpus.variants()}

    def model(prompts):
        return [answers.get(prompt, "No idea.") for prompt in prompts]

    assert formatmix.evaluate(corpus, model, tmp_path / "run").metrics["pass_all"]["value"] == 1
    answers.clear()
    assert formatmix.evaluate(corpus, model, tmp_path / "run").metrics["pass_any"]["value"] == 0


def test_a_loaded_model_answers_as_its_folder_does_until_its_weights_change(corpus, tmp_path):
    folder = save_tiny_model(tmp_path / "tiny")
    model = AutoModelForCausalLM.from_pretrained(folder).train()
    saved = formatmix.evaluate(corpus, folder, tmp_path / "a", max_tokens=4, session=formatmix.Session(dtype="float32"))
    assert replies(formatmix.evaluate(corpus, model, tmp_path / "b", max_tokens=4)) == replies(saved)
    assert model.training
    with torch.no_grad():
        model.lm_head.weight.neg_()
    assert replies(formatmix.evaluate(corpus, model, tmp_path / "b", max_tokens=4)) != replies(saved)


def test_the_callback_logs_through_trls_trainer_and_keeps_each_step(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", str(corpus.path), str(tmp_path), save_tiny_model(tmp_path / "tiny")])
    trainer = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "sft_callback.py"))["trainer"]
    logged = {entry["step"]: entry for entry in trainer.state.log_history if "eval_formatmix_pass_all" in entry}
    assert list(logged) == [2, 4]
    last = formatmix.Run(tmp_path / "sft" / "formatmix" / "step-4")
    assert last.manifest.settings["step"] == 4
    for name, figure in last.metrics["formats"].items():
        assert logged[4][f"eval_formatmix_{name}"] == figure["value"]
    assert (tmp_path / "report.html").is_file()


@pytest.mark.slow
def test_a_processor_serves_as_the_tokenizer(corpus, tmp_path):
    """For a model that also reads images, that is what TRL's trainer holds as its `processing_class`."""
    from transformers import ProcessorMixin

    class Processor(ProcessorMixin):
        def __init__(self, tokenizer, chat_template=None):
            super().__init__(tokenizer, chat_template=chat_template)

    model, processor = tiny_model(), Processor(tiny_tokenizer(template=None), chat_template=TEMPLATE)
    runs = [
        formatmix.evaluate(corpus.path, model, tmp_path / name, tokenizer=tokenizer, max_tokens=3, judges=["none"])
        for name, tokenizer in {"processor": processor, "tokenizer": tiny_tokenizer()}.items()
    ]
    assert list(runs[0].responses()) == list(runs[1].responses())
    assert processor.tokenizer.chat_template is None
