"""A small multilingual embedding model that says how alike texts are, as a model whose replies the cache can keep."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from formatmix.models.function import FunctionModel
from formatmix.models.local.backend import LOADING
from formatmix.models.protocol import Model, Request
from formatmix.pretrained.weights import locate

_TEXTS_AT_ONCE = 32
_MOST_TOKENS = 64


class SimilarityModel(FunctionModel):
    """Takes milliseconds a text, so it stays on the CPU. Its weights load with the first request that is not cached."""

    def __init__(self, repository: str) -> None:
        super().__init__(self._compare)
        self._weights = locate(repository)
        self.name, self.identity = repository, {"model": repository, "weights": self._weights.fingerprint()}

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        with LOADING:
            return self._load()

    def _load(self) -> tuple[Any, Any]:
        import torch
        from transformers import AutoModel, AutoTokenizer

        from formatmix.pretrained.loading import explained

        source, options = self._weights.source, {"revision": self._weights.commit, "trust_remote_code": False}
        # Loading draws random numbers, which must not disturb a training loop that is being evaluated.
        with explained(source), torch.random.fork_rng(devices=[]):
            model = AutoModel.from_pretrained(source, dtype=torch.float32, **options).eval()
            return AutoTokenizer.from_pretrained(source, split_special_tokens=True, **options), model

    def _embed(self, texts: list[str]) -> Any:
        """For each text, the mean of its tokens' states, scaled to a length of 1."""
        import torch

        tokenizer, model = self._loaded
        tokens = tokenizer(texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt")
        with torch.no_grad():
            states = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
        return torch.nn.functional.normalize(states.sum(dim=1), dim=1)

    def _compare(self, prompts: list[str]) -> list[str]:
        groups: list[list[str]] = [json.loads(prompt) for prompt in prompts]
        # Texts of about one length need little padding.
        texts = sorted({text for group in groups for text in group}, key=lambda text: (len(text), text))
        vectors: dict[str, Any] = {}
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            batch = texts[start : start + _TEXTS_AT_ONCE]
            vectors.update(zip(batch, self._embed(batch), strict=True))
        return [
            json.dumps([round(float(vectors[first] @ vectors[other]), 3) for other in others])
            for first, *others in groups
        ]

    async def close(self) -> None:
        await super().close()
        vars(self).pop("_loaded", None)


async def similarities(model: Model, text: str, others: Sequence[str]) -> list[float]:
    """The cosine of the text with each of the others, by a `SimilarityModel`."""
    reply = await model.ask(Request(json.dumps([text, *others], ensure_ascii=False), max_tokens=1))
    cosines: list[float] = json.loads(reply.text)
    return cosines
