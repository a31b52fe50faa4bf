"""Requests with a schema, a system message or shots."""

import json

import pytest

from formatmix.core.records import Message
from formatmix.models.local.forward import Forward
from formatmix.models.protocol import Request, RequestError
from tests.models.local.asking import ask
from tests.tiny_models import FALLBACK, save_tiny_model, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.slow

SCHEMA = json.dumps(
    {
        "type": "object",
        "properties": {"reason": {"type": "string", "maxLength": 6}, "verdict": {"enum": ["correct", "错误"]}},
        "required": ["reason", "verdict"],
        "additionalProperties": False,
    }
)
CONTEXT = (
    Message(role="system", content="Answer in a word."),
    *(Message(role=role, content=f"{role} {shot}") for shot in range(5) for role in ("user", "assistant")),
)


@pytest.mark.parametrize("architecture", ["llama", FALLBACK])
def test_random_weights_follow_a_schema_and_other_requests_are_as_before(tmp_path, architecture):
    folder = save_tiny_model(tmp_path, architecture, vocab_size=300)
    held = [Request(f"Judge {number}", 90, temperature=number % 2, schema=SCHEMA) for number in range(6)]
    free = Request("Judge 0", 8)
    *replies, unheld, unmet, unread = ask(
        folder, [*held, free, Request("?", 9, schema='{"type": "nothing"}'), Request("?", 9, schema="{")]
    )
    for reply in replies:
        found = json.loads(reply.text)
        assert (list(found), reply.finish_reason) == (["reason", "verdict"], "stop")
        assert found["verdict"] in ("correct", "错误") and len(found["reason"]) <= 6
    assert len({reply.text for reply in replies}) > 3
    assert [unheld] == ask(folder, [free])
    assert isinstance(unmet, RequestError) and isinstance(unread, RequestError)


@pytest.mark.parametrize("architecture", ["llama", FALLBACK])
def test_a_system_message_and_shots_give_the_reply_of_transformers(tmp_path, architecture):
    [reply] = ask(save_tiny_model(tmp_path, architecture), [Request("Why?", 8, context=CONTEXT)])
    tokenizer = tiny_tokenizer()
    messages = [*(message.model_dump() for message in CONTEXT), {"role": "user", "content": "Why?"}]
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    ids = tiny_model(architecture).generate(**inputs, max_new_tokens=8, do_sample=False)[0]
    assert reply.prompt_tokens == inputs["input_ids"].shape[1]
    assert reply.text == tokenizer.decode(ids[reply.prompt_tokens :], skip_special_tokens=True)


def test_shared_shots_are_computed_once(tmp_path, monkeypatch):
    computed, forward = [], Forward.__call__

    def counting(self, new, *numbers):
        computed.append(len(new.ids))
        return forward(self, new, *numbers)

    monkeypatch.setattr(Forward, "__call__", counting)
    replies = ask(save_tiny_model(tmp_path), [Request(f"{letter}?", 1, context=CONTEXT) for letter in "abcdefghij"])
    own = len(tiny_tokenizer().encode("a?<|im_end|>\n<|im_start|>assistant\n"))
    shared = replies[0].prompt_tokens - own
    assert shared > 10 * own
    assert sum(computed) == shared + len(replies) * own
