"""A model that is already in memory."""

import asyncio
import random

import numpy as np
import pytest
import torch
from peft import LoraConfig, PromptTuningConfig, get_peft_model

from formatmix.core.errors import InputError
from formatmix.models.local import open_loaded
from formatmix.models.protocol import Request
from tests.models.local.asking import PROMPTS, ask_model, one_by_one
from tests.tiny_models import FALLBACK, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.slow

REQUESTS = [Request(prompt, 10) for prompt in PROMPTS]


def in_training(architecture="llama"):
    torch.manual_seed(1)
    config = LoraConfig(
        r=2, target_modules="all-linear", init_lora_weights=False, lora_dropout=0.5, task_type="CAUSAL_LM"
    )
    model = get_peft_model(tiny_model(architecture), config).train()
    model.get_input_embeddings().eval()
    model.config.use_cache = False
    return model


def state_of(model):
    return (
        [
            (module, module.training, {**module._forward_hooks, **module._forward_pre_hooks}, list(vars(module)))
            for module in model.modules()
        ],
        [(name, value.data_ptr(), value.requires_grad, value.tolist()) for name, value in model.named_parameters()],
        (model.config.to_dict(), model.config._attn_implementation, model.generation_config.to_dict()),
        (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),
    )


@pytest.mark.parametrize("architecture", ["llama", FALLBACK])
def test_a_model_in_training_answers_with_its_adapter_and_is_left_as_it_was(architecture):
    model = in_training(architecture)
    expected = one_by_one(in_training(architecture).eval())
    before, used = state_of(model), []
    with model.get_input_embeddings().register_forward_hook(lambda *_: used.append(True)):
        *replies, _ = ask_model(open_loaded(model, tiny_tokenizer(), name="m"), [*REQUESTS, Request("?", 4, 1.0)])
    assert used, "the replies came from a copy"
    assert replies == expected != one_by_one(tiny_model(architecture))
    assert state_of(model) == before
    ids = torch.tensor([[5, 6, 7]])
    model(input_ids=ids, labels=ids).loss.backward()


def test_closing_half_way_restores_the_model_and_the_tokenizer_too():
    model, tokenizer = in_training(), tiny_tokenizer(None)
    before = state_of(model)

    async def leave_early():
        opened = open_loaded(model, tokenizer, name="m")
        long = [asyncio.ensure_future(opened.ask(Request(f"{number}?", 900))) for number in range(20)]
        await opened.ask(Request("Quick", 1))
        await opened.close()
        return any(reply.cancelled() for reply in (await asyncio.wait(long))[0])

    assert asyncio.run(leave_early())
    assert state_of(model) == before
    assert tokenizer.chat_template is None


def test_changed_weights_have_another_identity_and_give_their_own_replies():
    model = tiny_model()
    first = open_loaded(model, tiny_tokenizer(), name="m")
    ask_model(first, REQUESTS)
    model.load_state_dict(tiny_model(seed=1).state_dict())
    second = open_loaded(model, tiny_tokenizer(), name="m")
    assert second.identity != first.identity
    assert ask_model(second, REQUESTS) == one_by_one(tiny_model(seed=1))


def test_what_would_answer_without_its_adapter_or_not_at_all_is_refused():
    tuned = get_peft_model(tiny_model(), PromptTuningConfig(num_virtual_tokens=2, task_type="CAUSAL_LM"))
    for model, message in ((tuned, "pass a function"), (tiny_model().model, "AutoModelForCausalLM")):
        with pytest.raises(InputError, match=message):
            open_loaded(model, tiny_tokenizer(), name="m")
