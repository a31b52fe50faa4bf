"""The default judge's two models, which are free and run on this machine: a chat model and an embedding model."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property

from pydantic import JsonValue

from formatmix.core.progress import log
from formatmix.core.prose import counted
from formatmix.grading.calibration import Nearness
from formatmix.grading.judge_prompt import excerpt
from formatmix.grading.settings import EMBEDDED
from formatmix.grading.task import Task
from formatmix.models.handle import ModelHandle
from formatmix.models.local import open_local
from formatmix.models.local.similarity import SimilarityModel, similarities
from formatmix.models.money import estimate_tokens
from formatmix.models.protocol import Reply, Request
from formatmix.models.session import Session
from formatmix.pretrained.hardware import INT8, cpu_flags, roomiest_device
from formatmix.pretrained.weights import locate

REPOSITORY = "HuggingFaceTB/SmolLM3-3B"
SIMILARITY_REPOSITORY = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The chat model's weights in bfloat16, and a small KV cache.
_GPU_BYTES = 8 * 2**30
_WINDOW = 2048
# Measured in int8 on one core with AVX2, and on one with AVX-512's instructions for int8.
_TOKENS_PER_CORE_SECOND, _TOKENS_PER_CORE_SECOND_WITH_VNNI = 30, 110
_CORE_SECONDS_TO_LOAD = 60
_TEMPLATE_TOKENS = 12


def embedded_identity() -> dict[str, JsonValue]:
    """Raises InputError where the model cannot be had. Downloads no weights."""
    # The device and its number format are left out, so that runs from different machines can be compared.
    return {
        "model": REPOSITORY,
        "weights": locate(REPOSITORY).fingerprint(),
        "similarity": dict(SimilarityModel(SIMILARITY_REPOSITORY).identity),
    }


class EmbeddedJudge:
    """The chat model, on a GPU that has room for it or else on the CPU.

    It chooses the device at its first use, because the model under test has taken its memory by then.
    """

    name, window = EMBEDDED, _WINDOW

    def __init__(self, session: Session) -> None:
        self.identity: Mapping[str, JsonValue] = embedded_identity()
        self._session = session
        self._similarity = session.cached(SimilarityModel(SIMILARITY_REPOSITORY))

    @cached_property
    def _device(self) -> str:
        return roomiest_device(_GPU_BYTES, within=self._session.settings.device)

    @property
    def is_on_cpu(self) -> bool:
        return self._device == "cpu"

    @cached_property
    def _handle(self) -> ModelHandle:
        dtype = INT8 if self.is_on_cpu else None
        return self._session.cached(
            open_local(REPOSITORY, name=EMBEDDED, device=self._device, dtype=dtype, thinking=False)
        )

    def announce(self, requests: Iterable[Request]) -> None:
        """Say how long a CPU will take over those of the requests that are not cached."""
        prompts = {request.prompt for request in requests if not self._handle.has_reply(request)}
        if not (prompts and self.is_on_cpu):
            return
        import torch

        tokens = sum(estimate_tokens(prompt) + _TEMPLATE_TOKENS for prompt in prompts)
        speed = _TOKENS_PER_CORE_SECOND_WITH_VNNI if "avx512_vnni" in cpu_flags() else _TOKENS_PER_CORE_SECOND
        seconds = (_CORE_SECONDS_TO_LOAD + tokens / speed) / torch.get_num_threads()
        log.info(
            "The judge %s (a download of 6 GB) checks up to %s on the CPU, which takes about %s. "
            "--judge none chooses the rules alone.",
            REPOSITORY,
            counted(len(prompts), "uncertain grade"),
            counted(math.ceil(seconds / 60), "minute"),
        )

    async def ask(self, request: Request) -> Reply:
        return await (await self._handle.open()).ask(request)

    async def nearness(self, task: Task, reply: str) -> Nearness:
        answers = [task.answer, *task.aliases]
        texts = [excerpt(text) for text in (*answers, *task.distractors)]
        cosines = await similarities(await self._similarity.open(), excerpt(reply), texts)
        return Nearness(max(cosines[: len(answers)]), max(cosines[len(answers) :], default=None))

    async def close(self) -> None:
        """The session closes the models behind it."""
