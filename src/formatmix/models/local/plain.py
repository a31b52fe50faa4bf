"""The plain path: transformers' `generate` on padded batches, for what the engine cannot serve exactly."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import GenerationConfig

from formatmix.models.local.completion import Completion
from formatmix.models.local.sampling import choose_tokens
from formatmix.pretrained.loading import quiet

_MOST_ROWS = 64


def take_batch(waiting: list[Completion], tokens: int) -> list[Completion]:
    """Remove and return the oldest completion and those nearest it in length, within `tokens` once padded."""
    oldest = waiting[0]
    batch: list[Completion] = []
    for completion in sorted(waiting, key=lambda other: abs(len(other.prompt) - len(oldest.prompt)))[:_MOST_ROWS]:
        # Every row runs as long as the longest, so unequal limits could carry one past the model's context.
        if completion.limit == oldest.limit:
            wider = [*batch, completion]
            if batch and len(wider) * max(member.length for member in wider) > tokens:
                break
            batch = wider
    taken = set(batch)
    waiting[:] = [completion for completion in waiting if completion not in taken]
    return batch


def generate(model: Any, batch: Sequence[Completion]) -> None:
    """Complete them all. The model's own generation settings, such as a repetition penalty, play no part."""
    stop_ids = sorted(batch[0].stop_ids)
    width = max(len(completion.prompt) for completion in batch)
    ids = torch.full((len(batch), width), stop_ids[0])
    mask = torch.zeros_like(ids)
    for row, completion in enumerate(batch):
        ids[row, -len(completion.prompt) :] = torch.tensor(completion.prompt)
        mask[row, -len(completion.prompt) :] = 1

    def choose(_ids: Tensor, logits: Tensor) -> Tensor:
        rows = [row for row, completion in enumerate(batch) if not completion.done]
        tokens = choose_tokens(logits[rows], [batch[row] for row in rows])
        for row, token in zip(rows, tokens, strict=True):
            batch[row].append(token)
        # generate takes the likeliest token, so the chosen one is made that.
        logits[rows, tokens] = torch.inf
        return logits

    # Settings passed to generate would be filled up from the model's own, so those are set aside.
    theirs, model.generation_config = (
        model.generation_config,
        GenerationConfig(
            do_sample=False,
            max_new_tokens=batch[0].limit,
            eos_token_id=stop_ids,
            pad_token_id=stop_ids[0],
            use_cache=True,
        ),
    )
    try:
        with quiet():
            model.generate(ids.to(model.device), attention_mask=mask.to(model.device), logits_processor=[choose])
    finally:
        model.generation_config = theirs
