"""Save a whole model so that plain transformers and servers can load it."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers import GenerationConfig

from formatmix.pretrained.chat import Chat
from formatmix.pretrained.loading import quiet
from formatmix.pretrained.weights import Weights

# Servers do not start a model with a vision or audio tower unless its processor's files are beside the weights.
_PROCESSOR_FILES = ("preprocessor_config.json", "processor_config.json", "video_preprocessor_config.json")


def save_whole_model(
    model: Any, chat: Chat, origin: Weights, folder: Path, state: Mapping[str, Tensor] | None = None
) -> None:
    """Write the weights, the tokenizer and the chat template. `origin` is what the model was loaded from."""
    chat.save(folder)
    # Written anew, because transformers refuses to save the inconsistent sampling settings that many models ship.
    model.generation_config = GenerationConfig(eos_token_id=[chat.end_id, *sorted(chat.stop_ids - {chat.end_id})])
    with quiet():
        model.save_pretrained(folder, state_dict=state)
    if model.config.sub_configs:
        for name in _PROCESSOR_FILES:
            if file := (origin.base or origin).file(name):
                shutil.copyfile(file, folder / name)
