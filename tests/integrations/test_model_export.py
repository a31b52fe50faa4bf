"""A tuned model as a folder that can be shipped."""

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer

import formatmix
from formatmix.core.errors import InputError
from formatmix.integrations.files import render
from tests.samples import sum_corpus
from tests.tiny_models import save_tiny_model

pytestmark = pytest.mark.slow
ASKING = {"max_tokens": 6, "judges": ["none"], "lazy": True}


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """A folder with a corpus, a mix, a base model and an adapter that was trained hard enough to change replies."""
    folder = tmp_path_factory.mktemp("job")
    corpus = sum_corpus(folder / "corpus", train=2, test=2)
    mix = formatmix.mix(corpus, "full", folder / "mix", paraphrases=1)
    session = formatmix.Session(dtype="float32")
    formatmix.train(mix, save_tiny_model(folder / "base"), folder / "tuned", learning_rate=0.02, session=session)
    return folder


def plain_replies(loader, folder, prompts):
    model, tokenizer = loader.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    replies = []
    for prompt in prompts:
        inputs = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], add_generation_prompt=True, return_tensors="pt"
        )
        with torch.no_grad():
            ids = model.generate(**inputs, max_new_tokens=6, do_sample=False)
        replies.append(ids[0, inputs["input_ids"].shape[1] :].tolist())
    return replies


def test_the_merged_export_gives_the_adapters_replies_in_plain_transformers(job, cli, tmp_path):
    assert cli("export", job / "tuned", "--out", tmp_path / "merged").code == 0
    adapter = formatmix.export(job / "tuned", "adapter", tmp_path / "adapter")
    assert not (tmp_path / "merged" / "adapter_config.json").exists()
    prompts = [variant.prompt for variant in formatmix.Corpus(job / "corpus").variants()][::6]
    merged = plain_replies(AutoModelForCausalLM, tmp_path / "merged", prompts)
    assert merged == plain_replies(AutoPeftModelForCausalLM, adapter, prompts)
    assert merged != plain_replies(AutoModelForCausalLM, job / "base", prompts)
    assert "None were recorded" in (adapter / "README.md").read_text()


def test_the_card_gives_the_data_and_the_measured_changes_and_the_export_can_be_evaluated(job, tmp_path):
    # In bfloat16, an adapter and its merge round differently, and random weights have many near ties.
    how = {**ASKING, "session": formatmix.Session(dtype="float32")}
    asked = {name: formatmix.evaluate(job / "corpus", job / name, tmp_path / name, **how) for name in ("tuned", "base")}
    merged = formatmix.export(job / "tuned", "merged", tmp_path / "merged", runs=[run.path for run in asked.values()])
    card = (merged / "README.md").read_text()
    assert all(part in card for part in ("8 rows", "| mcq | 2 |", "| learning_rate | 0.02 |", "2 items", "| pass^4 |"))
    assert str(job) not in card

    again = formatmix.evaluate(job / "corpus", merged, tmp_path / "again", **how)
    assert [reply.response for reply in again.responses()] == [reply.response for reply in asked["tuned"].responses()]
    assert again.manifest.summary.training == asked["tuned"].manifest.summary.training
    with pytest.raises(InputError, match="--runs must hold"):
        formatmix.export(job / "tuned", "merged", tmp_path / "other", runs=[asked["base"].path, again.path])


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(job, tmp_path):
    full = formatmix.train(job / "mix", job / "base", tmp_path / "full", full=True)
    for source, to, cause in [
        (full, "adapter", "no adapter"),
        (job / "tuned", "trl", "--to merged"),
        (job / "base", "merged", "not a model that formatmix trained"),
        (job / "mix", "merged", "llama-factory"),
    ]:
        with pytest.raises(InputError, match=cause):
            formatmix.export(source, to, tmp_path / "out")
        assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="another --out"):
        formatmix.export(full, "merged", full)
    copied = formatmix.export(full, "merged", tmp_path / "out")
    assert (copied / "model.safetensors").read_bytes() == (full / "model.safetensors").read_bytes()


def test_a_sources_name_stays_text_in_the_card(job):
    mix = formatmix.Mix(job / "mix").manifest
    mix = mix.model_copy(update={"summary": mix.summary.model_copy(update={"trained_on": ["<b>a</b>|[b](c)\n# d"]})})
    values = {"base": "base", "revision": None, "as_adapter": True, "recipe": {}, "measured": []}
    card = render("model_card.md", mix=mix, training={"rows": 8, "steps": 1, "dtype": "float32"}, **values)
    assert r"- \<b\>a\</b\>\|[b\](c) # d" in card
