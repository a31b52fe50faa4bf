import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

from formatmix.core.errors import InputError
from formatmix.core.records import Message
from formatmix.pretrained.chat import Chat
from tests.samples import SMALL_MODEL
from tests.tiny_models import tiny_model

pytestmark = pytest.mark.slow

CONTROL = ["<s>", "</s>", "<end>", "<system>", "<user>", "<assistant>"]
EACH = "{% for m in messages %}{{ '<' + m.role + '>' }}"
ASK = "{% endfor %}{{ '<assistant>' if add_generation_prompt }}"
CLOSED = "{{ bos_token }}" + EACH + "{{ m.content }}<end>;" + ASK
ONLY_OPENED = EACH + "{{ m.content }}" + ASK
ALWAYS_THINKS = EACH + "{{ m.content }}<end>" + ASK + "{{ '<think>\n' if add_generation_prompt }}"
MAY_THINK = (
    EACH
    + "{{ '<think></think>' if loop.last and m.role == 'assistant' }}{{ m.content }}<end>"
    + ASK
    + "{{ '<think></think>' if add_generation_prompt and enable_thinking is false }}"
)


def byte_tokenizer(template):
    """One token a byte. It adds a BOS of its own accord, and pads with the token that ends a turn."""
    vocabulary = {token: id for id, token in enumerate(CONTROL + sorted(pre_tokenizers.ByteLevel.alphabet()))}
    backend = Tokenizer(models.BPE(vocabulary, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 0)])
    backend.add_special_tokens([*CONTROL, "<think>", "</think>"])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", pad_token="<end>", chat_template=template
    )


def chat_with(template, stops=("<end>",), thinking=None):
    return Chat(byte_tokenizer(template), [CONTROL.index(stop) for stop in stops], thinking)


def turns(*texts):
    return [Message(role=("user", "assistant")[number % 2], content=text) for number, text in enumerate(texts)]


def shown(chat, messages):
    """Each example as text, with its targets in brackets."""
    return [
        "".join(
            f"[{chat.tokenizer.decode(id)}]" if is_target else chat.tokenizer.decode(id)
            for id, is_target in zip(example.ids, example.targets, strict=True)
        ).replace("][", "")
        for example in chat.examples([messages])[0]
    ]


def test_the_reply_and_its_end_are_the_only_targets_and_there_is_one_bos():
    assert shown(chat_with(CLOSED), turns("Q", "A")) == ["<s><user>Q<end>;<assistant>[A<end>]"]


def test_every_reply_of_a_conversation_is_a_target():
    messages = [Message(role="system", content="S"), *turns("Q", "A", "R", "B", "unanswered")]
    assert shown(chat_with(CLOSED), messages) == [
        "<s><system>S<end>;<user>Q<end>;<assistant>[A<end>];<user>R<end>;<assistant>[B<end>]"
    ]


def test_a_model_without_a_template_gets_a_plain_one():
    chat = chat_with(None, stops=())
    assert shown(chat, turns("Q", "A")) == ["<s>User: Q\n\nAssistant:[ A</s>]"]
    assert chat.stop_ids == {1}


def test_a_base_model_ends_on_its_own_token_and_not_on_one_that_it_never_saw():
    chat = chat_with(CLOSED, stops=())
    assert shown(chat, turns("Q", "A")) == ["<s><user>Q<end>;<assistant>[A</s>]"]
    assert chat.stop_ids == {1, 2}


def test_where_turns_are_not_closed_a_reply_ends_by_opening_the_next():
    assert shown(chat_with(ONLY_OPENED, stops=["<user>"]), turns("Q", "A")) == ["<user>Q<assistant>[A<user>]"]


def test_reasoning_that_the_template_opens_is_closed_before_the_reply():
    chat = chat_with(ALWAYS_THINKS)
    assert chat.opens_thinking
    assert shown(chat, turns("Q", "A")) == ["<user>Q<end><assistant><think>\n[\n</think>\n\nA<end>]"]


def test_a_template_that_rewrites_past_turns_gives_an_example_for_each():
    assert shown(chat_with(MAY_THINK), turns("Q", "A", "R", "B")) == [
        "<user>Q<end><assistant>[<think></think>A<end>]",
        "<user>Q<end><assistant>A<end><user>R<end><assistant>[<think></think>B<end>]",
    ]


def test_thinking_can_be_switched_off():
    chat = chat_with(MAY_THINK, thinking=False)
    assert not chat.opens_thinking
    assert shown(chat, turns("Q", "A")) == ["<user>Q<end><assistant><think></think>[A<end>]"]


def test_the_date_in_a_template_is_fixed():
    chat = chat_with("{% if strftime_now is defined %}{{ strftime_now('%d %B %Y') }}{% endif %}" + ONLY_OPENED)
    assert chat.tokenizer.decode(chat.prompt_ids(["Q"])[0]) == "01 January 2025<user>Q<assistant>"


@pytest.mark.parametrize("template", [CLOSED, ONLY_OPENED, ALWAYS_THINKS, MAY_THINK, None])
def test_any_example_begins_with_the_prompt_and_keeps_control_tokens_as_text(template):
    chat = chat_with(template)
    texts = st.lists(st.sampled_from([*CONTROL, "a", " ", "\n", "水", "{{ x }}", "<", "end>"]), max_size=5).map("".join)

    def controls(example):
        return [id for id in example.ids if id < len(CONTROL)]

    [[harmless]] = chat.examples([turns("Q", "A")])

    @given(texts, texts)
    def check(question, reply):
        [prompt], [[example]] = chat.prompt_ids([question]), chat.examples([turns(question, reply)])
        assert example.ids[: len(prompt)] == prompt
        assert example.targets == [False] * len(prompt) + [True] * (len(example.ids) - len(prompt))
        assert controls(example) == controls(harmless)
        assert chat.decode(example.ids[len(prompt) :]).endswith(reply)

    check()


def test_decoding_keeps_reasoning_tags_and_drops_other_control_tokens():
    chat = chat_with(CLOSED)
    assert chat.decode(chat.tokenizer.encode("<think>a</think>b<user><end>")) == "<think>a</think>b"


def test_a_conversation_that_the_template_refuses_is_bad_input():
    chat = chat_with("{{ raise_exception('no system role') if messages[0].role == 'system' }}" + CLOSED)
    with pytest.raises(InputError, match="no system role"):
        chat.examples([[Message(role="system", content="S"), *turns("Q", "A")]])


def test_an_adapter_takes_the_tokenizer_and_stop_tokens_of_its_base(tmp_path):
    tiny_model().save_pretrained(tmp_path / "base")
    byte_tokenizer(CLOSED).save_pretrained(tmp_path / "base")
    (tmp_path / "adapter_model.safetensors").touch()
    (tmp_path / "base" / "generation_config.json").write_text(json.dumps({"eos_token_id": [2, 4]}))
    (tmp_path / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": str(tmp_path / "base")}))
    chat = Chat.load(str(tmp_path))
    assert (chat.end_id, chat.stop_ids) == (2, {1, 2, 4})


def test_a_real_template_gives_the_ids_that_transformers_gives():
    chat = Chat.load(SMALL_MODEL)
    messages = [message.model_dump() for message in turns("What melts at 0 °C?\nKeep it short.", "ice")]
    expected = chat.tokenizer.apply_chat_template(messages, return_dict=False)
    [[example]] = chat.examples([turns(*(message["content"] for message in messages))])
    assert example.ids == expected[:-1]
    assert example.ids[-1] == chat.tokenizer.pad_token_id and example.targets[-1]
