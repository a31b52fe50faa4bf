"""Reasoning models, on their published chat templates and a byte-level tokenizer with their control tokens."""

import json

import pytest

from formatmix.core.records import Message
from formatmix.grading.reasoning import final_text
from formatmix.models.local.completion import Completion
from formatmix.models.protocol import Request
from formatmix.pretrained.chat import Chat
from formatmix.pretrained.templates import has_thinking_switch
from formatmix.pretrained.weights import locate
from tests.models.local.asking import ask, opened
from tests.tiny_models import TEMPLATE, published_template, save_tiny_model, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.slow

THINK = {"ordinary": ["<think>", "</think>"]}
TOKENS = {
    "gptoss": {"special": ["<|start|>", "<|end|>", "<|channel|>", "<|message|>", "<|return|>"], "eos": "<|return|>"},
    "gemma4_v10": {"special": ["<|turn>", "<turn|>", "<|channel>", "<channel|>", "<|think|>"], "eos": "<turn|>"},
    "qwen3": THINK,
    "qwen3_5_think": THINK,
    "deepseek_r1_distill": THINK,
}
# What each model writes after its prompt, when it reasons "Not A." and answers "B".
WRITTEN = {
    "gptoss": "<|channel|>analysis<|message|>Not A.<|end|><|start|>assistant<|channel|>final<|message|>B<|return|>",
    "gemma4_v10": "<|channel>thought\nNot A.<channel|>B<turn|>",
    "qwen3": "<think>\nNot A.\n</think>\n\nB<|im_end|>",
    "qwen3_5_think": "Not A.\n</think>\n\nB<|im_end|>",
    "deepseek_r1_distill": "Not A.\n</think>\n\nB<|im_end|>",
}


def tokenizer_of(family):
    return tiny_tokenizer(published_template(family), **TOKENS[family])


def folder_of(family, folder, architecture="llama", **config):
    tokenizer = tokenizer_of(family)
    tiny_model(architecture, vocab_size=270, eos_token_id=tokenizer.eos_token_id, **config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def dictate(monkeypatch, ids):
    """Make every reply begin with these tokens, whatever the weights prefer."""
    append = Completion.append

    def dictated(self, token):
        append(self, ids[len(self.reply)] if len(self.reply) < len(ids) else token)

    monkeypatch.setattr(Completion, "append", dictated)


def target(chat, reply):
    [[example]] = chat.examples([[Message(role="user", content="Q"), Message(role="assistant", content=reply)]])
    [prompt] = chat.prompt_ids(["Q"])
    assert example.ids[: example.targets.index(True)] == prompt
    return example.ids[len(prompt) :]


@pytest.mark.parametrize(
    ("family", "architecture", "config"),
    [
        ("gptoss", "gpt_oss", {"num_local_experts": 2, "num_experts_per_tok": 1}),
        ("gemma4_v10", "gemma4_text", {"vocab_size_per_layer_input": 270, "hidden_size_per_layer_input": 4}),
    ],
)
def test_an_answer_after_a_channel_of_reasoning_is_graded_alone(family, architecture, config, tmp_path, monkeypatch):
    folder = folder_of(family, tmp_path, architecture, **config)
    dictate(monkeypatch, tokenizer_of(family).encode(WRITTEN[family]))
    whole, cut = ask(folder, [Request("Q", 50), Request("Q", 13)], thinking=True)
    assert (final_text(whole.text), whole.finish_reason) == ("B", "stop")
    assert (final_text(cut.text), cut.finish_reason) == (None, "length")
    assert opened(folder).identity["channels"], "replies that were cached without their marks would be used"


@pytest.mark.parametrize("family", WRITTEN)
def test_reasoning_is_trained_as_the_model_writes_it(family):
    chat = Chat(tokenizer_of(family), thinking=True)
    written = chat.tokenizer.encode(WRITTEN[family])
    reply = chat.decode(written, chat.prompt_ids(["Q"])[0])
    assert chat.thinks
    assert reply.replace("\n", "") == "<think>Not A.</think>B"
    assert target(chat, reply) == target(chat, "<think>Not A.</think>B") == written


def test_an_answer_without_reasoning_has_no_tags():
    chat = Chat(tokenizer_of("gptoss"))
    assert chat.decode(target(chat, "B")) == "B"


@pytest.mark.parametrize("family", ["qwen3", "qwen3_5_think", "gemma4_v10"])
def test_with_thinking_off_a_model_is_trained_on_the_answer_as_it_is_asked(family, tmp_path):
    chat = Chat(tokenizer_of(family), thinking=False)
    assert not chat.thinks
    assert target(chat, "B") == target(chat, "<think>Not A.</think>B") == [*chat.tokenizer.encode("B"), chat.end_id]
    assert has_thinking_switch(locate(str(folder_of(family, tmp_path))))


def test_a_model_without_a_switch_is_told_apart(tmp_path):
    assert not has_thinking_switch(locate(save_tiny_model(tmp_path, template=TEMPLATE)))


def test_smollm3_keeps_its_reasoning_or_is_asked_and_trained_without(tmp_path):
    # The part of its template that matters here: with thinking on, it writes no tag itself.
    tokenizer = tiny_tokenizer(
        "{% set tags = '<think>\n\n</think>\n' if enable_thinking is false else '' %}"
        "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ tags if m.role == 'assistant' }}{{ m.content }}<|im_end|>"
        "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{{ tags }}{% endif %}",
        **THINK,
    )
    assert target(Chat(tokenizer), "<think>Not A.</think>B") == tokenizer.encode(WRITTEN["qwen3"])
    assert target(Chat(tokenizer, thinking=False), "<think>Not A.</think>B") == tokenizer.encode("B<|im_end|>")


@pytest.mark.parametrize(
    ("family", "thinking", "reasoning"),
    [
        ("qwen3", None, ""),
        ("gptoss", None, ""),
        ("qwen3", True, "Hm.\n</think>"),
        ("deepseek_r1_distill", None, "Hm.\n</think>"),
        ("gptoss", True, "Hm.<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_a_schema_holds_after_any_reasoning(family, thinking, reasoning, tmp_path, monkeypatch):
    dictate(monkeypatch, tokenizer_of(family).encode(reasoning))
    request = Request("Q", 60, schema='{"enum": ["yes", "no"]}')
    [reply] = ask(folder_of(family, tmp_path), [request], thinking=thinking)
    assert json.loads(final_text(reply.text)) in ("yes", "no")
    assert reply.text.startswith("<think>Hm.") == bool(reasoning)
