"""Replay: the base model's own replies to ordinary prompts, which keep a tuned model from forgetting."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path

from formatmix.chats.layouts import has_canary
from formatmix.core.errors import InputError
from formatmix.core.progress import log, progress
from formatmix.core.records import Message, Row
from formatmix.core.text import identity
from formatmix.languages import read_text
from formatmix.mixing.targets import REASONING_MAX_TOKENS
from formatmix.models.handle import ModelHandle
from formatmix.models.protocol import Model, Request, RequestError
from formatmix.models.stream import for_each
from formatmix.regression.forgetting.prompts import in_turns, read_prompts, shipped_prompts

REPLAY = "replay"
_MAX_TOKENS = 1024
_EXPECTED_REPLY_TOKENS = 200
# Each round asks for the rows that are still missing. The limit bounds the cost of a model that never ends a reply.
_ROUNDS = 2


def replay_prompts(own: str | None) -> list[str]:
    """The user's prompts, or else the shipped ones, two English to one Chinese. None of them is a guard's prompt.

    Some shipped prompts ask for a single word. Without them, a model that is trained on sentences stops obeying that.
    """
    if own is None:
        english, chinese = (read_text(lang, "replay.txt").splitlines() for lang in ("en", "zh"))
        return in_turns([english[::2], english[1::2], chinese])
    prompts = read_prompts(Path(own), "--replay-prompts")
    if any(map(has_canary, prompts)):
        raise InputError(f"--replay-prompts {own} carries a canary, so its authors forbid training on it")
    guarded = {identity(prompt) for each in shipped_prompts().values() for prompt in each.all_prompts()}
    kept = [prompt for prompt in prompts if identity(prompt) not in guarded]
    if not kept:
        raise InputError(f"--replay-prompts {own}: the guard asks all of these, so none can be replayed")
    if len(kept) < len(prompts):
        log.warning("%d prompts of %s are not replayed, because the guard asks them", len(prompts) - len(kept), own)
    return kept


@dataclass
class Replayed:
    rows: list[Row] = field(default_factory=list)
    cut_off: int = 0
    """Replies left out because they reached the token limit: they would teach the model to stop mid-sentence."""
    failed: int = 0


async def replay(model: Model, prompts: Sequence[str], wanted: int, reasons: bool) -> Replayed:
    """At most `wanted` rows. They do not depend on a mix's seed, so the arms of a study share their requests."""
    max_tokens = REASONING_MAX_TOKENS if reasons else _MAX_TOKENS
    requests = enumerate(_requests(prompts, max_tokens))
    replayed = Replayed()
    rows: dict[int, Row] = {}

    async def ask(numbered: tuple[int, Request]) -> None:
        number, request = numbered
        try:
            reply = await model.ask(request)
        except RequestError:
            replayed.failed += 1
        else:
            if reply.finish_reason == "length":
                replayed.cut_off += 1
            elif reply.text.strip():
                rows[number] = _row(f"{REPLAY}/{number}", request.prompt, reply.text)
        advance(1)

    for _ in range(_ROUNDS):
        missing = wanted - len(rows) - replayed.failed
        if missing:
            with progress(f"replaying {model.name}", missing) as advance:
                await for_each(islice(requests, missing), ask, window=model.window)
    replayed.rows = [rows[number] for number in sorted(rows)]
    return replayed


def expect_replay(model: ModelHandle, prompts: Sequence[str], wanted: int) -> None:
    model.expect(islice(_requests(prompts, _MAX_TOKENS), wanted), reply_tokens=_EXPECTED_REPLY_TOKENS)


def _requests(prompts: Sequence[str], max_tokens: int) -> Iterator[Request]:
    """Each prompt greedily, and then again and again with sampling, so that a large mix repeats no reply."""
    for lap in count():
        yield from (Request(prompt, max_tokens, 1.0 if lap else 0.0, sample=lap) for prompt in prompts)


def _row(row_id: str, prompt: str, reply: str) -> Row:
    messages = (Message(role="user", content=prompt), Message(role="assistant", content=reply))
    return Row(variant_id=row_id, item_id=row_id, format=REPLAY, messages=messages)
