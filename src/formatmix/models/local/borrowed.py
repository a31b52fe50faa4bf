"""Answer with a model that belongs to the caller, and hand it back as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

from accelerate.utils import extract_model_from_parallel
from transformers import ProcessorMixin

from formatmix.core.errors import InputError
from formatmix.models.local.runner import Runner
from formatmix.pretrained.chat import Chat, token_ids


def language_model(model: Any) -> Any:
    """The transformers model inside the wrappers of peft, torch.compile and DDP. LoRA layers are part of it."""
    model = extract_model_from_parallel(model, keep_torch_compile=False)
    if hasattr(model, "get_base_model"):
        config = model.active_peft_config
        if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
            raise InputError(
                "this kind of adapter works only through peft's own generate: pass a function that calls it"
            )
        model = model.get_base_model()
    if not (hasattr(model, "can_generate") and model.can_generate()):
        raise InputError(f"a {type(model).__name__} cannot write replies: load the model with AutoModelForCausalLM")
    return model


def _own_text_tokenizer(given: Any) -> Any:
    """A copy of the caller's tokenizer. For a model that also reads images, TRL holds a processor around it."""
    if not isinstance(given, ProcessorMixin):
        return copy(given)
    tokenizer = copy(given.tokenizer)
    tokenizer.chat_template = given.chat_template or tokenizer.chat_template
    return tokenizer


@contextmanager
def borrow(name: str, model: Any, tokenizer: Any, thinking: bool | None) -> Iterator[Runner]:
    chat = Chat(_own_text_tokenizer(tokenizer), token_ids(model.generation_config.eos_token_id), thinking)
    modes = {module: module.training for module in model.modules()}
    try:
        for module in modes:
            module.training = False
        yield Runner(name, model, chat)
    finally:
        for module, training in modes.items():
            module.training = training
