"""Models that also read images, such as Gemma 3, come with a processor around their tokenizer."""

import pytest
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor, Gemma3Processor

import formatmix
from tests.samples import sum_corpus
from tests.tiny_models import TEMPLATE, TINY, tiny_tokenizer
from tests.training.rows import write_mix

pytestmark = pytest.mark.slow

IMAGE_TOKENS = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}


@pytest.fixture
def base(tmp_path):
    pytest.importorskip("PIL")
    from transformers import Gemma3ImageProcessorPil

    folder, tokenizer = tmp_path / "base", tiny_tokenizer(special=IMAGE_TOKENS.values())
    tokenizer = type(tokenizer)(
        tokenizer_object=tokenizer.backend_tokenizer, extra_special_tokens=IMAGE_TOKENS, **tokenizer.special_tokens_map
    )
    images = Gemma3ImageProcessorPil(size={"height": 32, "width": 32})
    Gemma3Processor(images, tokenizer, chat_template=TEMPLATE, image_seq_length=4).save_pretrained(folder)
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = TINY | {"vocab_size": len(tokenizer)}
    config = AutoConfig.for_model("gemma3", text_config=text, vision_config=vision, mm_tokens_per_image=4)
    AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("how", ["fully tuned", "merged"])
def test_a_whole_tuned_model_keeps_a_processor_that_loads(base, tmp_path, cli, how):
    folder = tmp_path / "tuned"
    formatmix.train(write_mix(tmp_path / "mix"), base, folder, full=how == "fully tuned")
    if how == "merged":
        assert cli("export", folder, "--out", tmp_path / "merged").code == 0
        folder = tmp_path / "merged"
    processor = AutoProcessor.from_pretrained(folder)
    assert (type(processor), processor.image_seq_length) == (Gemma3Processor, 4)
    assert processor.image_processor.size["height"] == 32


def test_the_callback_runs_in_a_trl_trainer_that_holds_a_processor(base, tmp_path):
    trl = pytest.importorskip("trl")
    from datasets import Dataset

    rows = Dataset.from_list([{"text": "Ice is frozen water."}] * 2)
    steps = {"max_steps": 1, "eval_strategy": "steps", "eval_steps": 1, "save_strategy": "no"}
    config = trl.SFTConfig(str(tmp_path / "sft"), use_cpu=True, bf16=False, report_to="none", **steps)
    trainer = trl.SFTTrainer(base, config, train_dataset=rows, eval_dataset=rows)
    assert isinstance(trainer.processing_class, Gemma3Processor)
    corpus = sum_corpus(tmp_path / "corpus", test=1)
    trainer.add_callback(formatmix.EvaluationCallback(trainer, corpus.path, max_tokens=2, judges=["none"]))
    trainer.train()
    assert any("eval_formatmix_pass_all" in entry for entry in trainer.state.log_history)
