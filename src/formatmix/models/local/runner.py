"""Requests in, replies out, in one process: by the engine where that is exact, and else by the plain path."""

from contextlib import ExitStack
from typing import Any, Self

import torch
from transformers.modeling_layers import GradientCheckpointingLayer

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.models.local import plain
from formatmix.models.local.backend import Arrivals, Results, Setup, StoppedError
from formatmix.models.local.completion import Completion
from formatmix.models.local.engine import Engine
from formatmix.models.local.linear import pack_model
from formatmix.models.local.memory import Capacity
from formatmix.models.local.schemas import Schemas
from formatmix.models.local.tree import obstacle, sliding_window, why_not_exact
from formatmix.models.protocol import Reply, Request, RequestError
from formatmix.pretrained.chat import Chat
from formatmix.pretrained.hardware import INT8
from formatmix.pretrained.loading import choose_device, choose_dtype, load_model
from formatmix.pretrained.weights import context_length


class Runner:
    """It leaves the model as it finds it whenever `answer` ends."""

    def __init__(self, name: str, model: Any, chat: Chat, limits: Capacity | None = None) -> None:
        self._name, self._model, self._chat = name, model, chat
        self._context = context_length(model.config.to_dict())
        self._schemas = Schemas(chat, model.config.get_text_config(decoder=True).vocab_size)
        self._limits = limits or Capacity.fit(model)
        self._engine = None if why_not_exact(model, length=1) else Engine(model, self._limits)
        self._longest_exact = min(self._limits.slots, sliding_window(model) or self._limits.slots)
        self._said_plain = False
        self._stopped = False

    @classmethod
    def load(cls, setup: Setup) -> Self:
        device = choose_device(setup.device)
        chat = Chat.load(setup.weights, setup.revision, setup.thinking)
        # Weights that are about to be rounded need not take up float32's memory first.
        dtype = torch.bfloat16 if setup.dtype == INT8 else choose_dtype(setup.dtype, device)
        model = load_model(setup.weights, revision=setup.revision, device=device, dtype=dtype)
        limits = Capacity.fit(model)
        if not obstacle(model.config.to_dict()):
            pack_model(model, int8=setup.dtype == INT8)
        return cls(setup.name, model, chat, limits)

    def answer(self, arrivals: Arrivals) -> Results:
        with ExitStack() as hooks:
            for layer in self._model.modules():
                if isinstance(layer, GradientCheckpointingLayer):
                    hooks.enter_context(layer.register_forward_pre_hook(self._check_stopped))
            yield from self._answer(arrivals)

    def _answer(self, arrivals: Arrivals) -> Results:
        for_plain: list[Completion] = []
        while True:
            for key, request in arrivals():
                try:
                    completion = self._begin(key, request)
                except RequestError as error:
                    yield key, error
                    continue
                if self._engine and completion.length <= self._longest_exact:
                    self._engine.add(completion)
                else:
                    self._say_plain(completion)
                    for_plain.append(completion)
            if not for_plain and not (self._engine and self._engine.busy):
                return
            for completion in self._work(for_plain):
                yield completion.key, self._reply(completion)

    def stop(self) -> None:
        self._stopped = True

    def _begin(self, key: int, request: Request) -> Completion:
        constraint = None
        candidates = {id: word for word in request.candidates for id in self._chat.word_ids(word)}
        if candidates:
            prompt = self._chat.direct_prompt_ids(request.prompt, request.context)
        elif request.schema is None:
            [prompt] = self._chat.prompt_ids([request.prompt], request.context)
        else:
            prompt, reasoning = self._chat.json_prompt_ids(request.prompt, request.context)
            constraint = self._schemas.constraint(request.schema, reasoning=reasoning)
        limit = request.max_tokens
        if self._context:
            if len(prompt) >= self._context:
                raise RequestError(
                    f"the prompt is too long: it has {len(prompt):,} tokens, "
                    f"and {self._name} takes {self._context:,} with the reply"
                )
            limit = min(limit, self._context - len(prompt))
        if limit < 1:
            raise InputError(f"a reply needs at least one token, and max_tokens is {limit}")
        return Completion(key, request, prompt, limit, self._chat.stop_ids, constraint, candidates)

    # Not inference_mode: a buffer that a borrowed model replaced under it could not be trained with afterwards.
    @torch.no_grad()
    def _work(self, for_plain: list[Completion]) -> list[Completion]:
        try:
            if self._engine and self._engine.busy:
                return self._engine.step()
            batch = plain.take_batch(for_plain, self._limits.slots // 2)
            plain.generate(self._model, batch)
            return batch
        except torch.OutOfMemoryError:
            raise InputError(f"{self._name} ran out of memory on {self._model.device}") from None

    def _reply(self, completion: Completion) -> Reply | RequestError:
        if completion.constraint and (failure := completion.constraint.failure):
            return failure
        return Reply(
            text=self._chat.decode(completion.reply, completion.prompt),
            finish_reason="stop" if completion.stopped else "length",
            prompt_tokens=len(completion.prompt),
            completion_tokens=len(completion.reply),
            next_tokens=completion.next_tokens,
        )

    def _say_plain(self, completion: Completion) -> None:
        if not self._said_plain:
            self._said_plain = True
            scope = f" for prompts that pass {self._longest_exact:,} tokens with their reply" if self._engine else ""
            reason = why_not_exact(self._model, completion.length) or "the engine holds no more"
            log.info("%s takes the plain generate path%s, which is slower: %s", self._name, scope, reason)

    def _check_stopped(self, _layer: object, _inputs: object) -> None:
        if self._stopped:
            raise StoppedError
