"""The KL divergence of a tuned model from its base, along the base's replies. One model is in memory at a time."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from formatmix.core.progress import progress
from formatmix.core.records import Message
from formatmix.models.config import Options
from formatmix.pretrained.chat import Chat
from formatmix.pretrained.loading import choose_device, choose_dtype, load_model
from formatmix.pretrained.weights import locate
from formatmix.regression.forgetting.records import GuardReply

# Whole distributions would take gigabytes. Counting the base's less likely tokens as one can only lower the result.
_TOKENS_KEPT = 1024
# The base's probabilities are held in memory for every token read, so a long reply is read only this far.
_LONGEST_REPLY_READ = 256
# A GPU needs thousands of tokens at once, and their logits take a gigabyte. One reply already keeps a CPU busy.
_BATCH_TOKENS = {"cuda": 4096, "cpu": 0}
_TINY = 1e-30


@dataclass(frozen=True)
class _Scorer:
    """A local model that reads given replies."""

    options: Options
    chat: Chat

    @classmethod
    def of(cls, options: Options) -> "_Scorer":
        weights = locate(options.model, options.revision)
        return cls(options, Chat.load(weights.source, weights.commit, options.thinking))

    def reply_ids(self, reply: GuardReply) -> list[int]:
        turns = (Message(role="user", content=reply.prompt), Message(role="assistant", content=reply.base))
        [[example]] = self.chat.examples([turns])
        ids = [token for token, is_reply in zip(example.ids, example.targets, strict=True) if is_reply]
        # The last token ends the turn, which a reply that was cut off never did.
        if reply.base_cut_off and len(ids) > 1:
            ids = ids[:-1]
        return ids[:_LONGEST_REPLY_READ]

    def predictions(self, prompts: Sequence[str], replies: Sequence[list[int]]) -> Iterator[tuple[int, Tensor]]:
        """Each reply's number, and [token, vocabulary]: the probabilities that the model gives at each token's place.

        They come in order of length, and stay on the model's device.
        """
        device = choose_device(self.options.device)
        dtype = choose_dtype(self.options.dtype, device)
        model = load_model(self.options.model, revision=self.options.revision, device=device, dtype=dtype)
        rows = [prompt + reply[:-1] for prompt, reply in zip(self.chat.prompt_ids(prompts), replies, strict=True)]
        with progress("measuring KL divergence", len(replies)) as advance:
            for batch in _batches(rows, _BATCH_TOKENS[device.type]):
                # The padding follows each row, where no token sees it, so no mask is needed.
                ids = pad_sequence([torch.tensor(rows[number]) for number in batch], batch_first=True)
                # Logits are kept from the first place at which any reply begins.
                kept = ids.shape[1] - min(len(rows[number]) - len(replies[number]) for number in batch)
                logits = model(ids.to(device), use_cache=False, logits_to_keep=kept).logits[:, -kept:]
                for row, number in enumerate(batch):
                    end = kept - (ids.shape[1] - len(rows[number]))
                    # Models pad their vocabularies to different sizes.
                    own = logits[row, end - len(replies[number]) : end, : len(self.chat.tokenizer)]
                    yield number, own.softmax(-1, dtype=torch.float32)
                advance(len(batch))
        del model
        gc.collect()


def _batches(rows: Sequence[list[int]], most_tokens: int) -> Iterator[list[int]]:
    """The rows' numbers, longest first, in groups of at most so many tokens once padded. A longer row goes alone."""
    waiting = sorted(range(len(rows)), key=lambda number: -len(rows[number]))
    while waiting:
        count = max(1, most_tokens // len(rows[waiting[0]]))
        yield waiting[:count]
        waiting = waiting[count:]


@torch.no_grad()
def with_divergence(base: Options, tuned: Options, replies: Sequence[GuardReply]) -> list[GuardReply] | None:
    """The replies with their `kl` and `kl_tokens`, or None where the models' vocabularies differ."""
    first, second = _Scorer.of(base), _Scorer.of(tuned)
    if first.chat.tokenizer.get_vocab() != second.chat.tokenizer.get_vocab():
        return None
    prompts, ids = [reply.prompt for reply in replies], [first.reply_ids(reply) for reply in replies]
    likeliest, expected = {}, {}
    for number, predicted in first.predictions(prompts, ids):
        kept = predicted.topk(min(_TOKENS_KEPT, predicted.shape[-1])).indices
        likeliest[number], expected[number] = kept.cpu(), _lumped(predicted, kept).cpu()
    measured = list(replies)
    for number, predicted in second.predictions(prompts, ids):
        p, q = expected[number], _lumped(predicted, likeliest[number].to(predicted.device)).cpu()
        total = (p * (p.log() - q.log())).sum().item()
        measured[number] = replies[number].model_copy(update={"kl": round(max(total, 0.0), 6), "kl_tokens": len(p)})
    return measured


def _lumped(probabilities: Tensor, kept: Tensor) -> Tensor:
    """The probabilities of the kept tokens, and last that of all the others."""
    others = probabilities.scatter(-1, kept, 0.0).sum(-1, keepdim=True)
    return torch.cat([probabilities.gather(-1, kept), others], -1).clamp(min=_TINY)
