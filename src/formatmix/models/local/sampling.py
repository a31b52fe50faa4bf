"""Choose the next token of many replies at once, on the device that holds their logits.

A sampled token depends on its logits, its request and its position, and on nothing else in the batch. torch's random
generators cannot give that, since they draw for a whole batch from one stream. So the random numbers are hashes.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from formatmix.models.local.completion import Completion
from formatmix.models.local.schemas import forbidden_tokens
from formatmix.models.local.tuning import tuning_for

# Dividing by less could overflow, and this already leaves only the likeliest token.
_LEAST_TEMPERATURE = 1e-6
_LEAST_TOP_P = 1e-30
# The constants of the SplitMix64 generator, as signed numbers, which is what torch computes with.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_MIXING = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64))
_RANDOM_BITS = 23
# Each position starts 2^32 numbers further along its request's stream, which leaves room for every redraw.
_POSITION_SHIFT = 32


def choose_tokens(logits: Tensor, completions: Sequence[Completion]) -> list[int]:
    """Each completion's next token, from its row of `logits`, which may be overwritten."""
    at_once = tuning_for(logits.device).sampled_rows
    tokens: list[int] = []
    for start in range(0, len(completions), at_once):
        part = slice(start, start + at_once)
        tokens += _choose(logits[part], completions[part]).tolist()
    return tokens


def _choose(logits: Tensor, completions: Sequence[Completion]) -> Tensor:
    if constraints := {row: one.constraint for row, one in enumerate(completions) if one.constraint}:
        logits.masked_fill_(forbidden_tokens(constraints, logits), -torch.inf)
    if any(completion.candidates for completion in completions):
        _note_probabilities(logits, completions)
    sampled = [row for row, completion in enumerate(completions) if completion.temperature]
    if len(sampled) == len(completions):
        return _sample(logits, completions)
    tokens = logits.argmax(-1)
    if sampled:
        tokens[sampled] = _sample(logits[sampled], [completions[row] for row in sampled])
    return tokens


def _note_probabilities(logits: Tensor, completions: Sequence[Completion]) -> None:
    rows = [row for row, completion in enumerate(completions) for _ in completion.candidates]
    ids = [id for completion in completions for id in completion.candidates]
    probabilities = iter(logits.softmax(-1, dtype=torch.float32)[rows, ids].tolist())
    for completion in completions:
        completion.next_tokens = tuple((word, next(probabilities)) for word in completion.candidates.values())


def _sample(logits: Tensor, completions: Sequence[Completion]) -> Tensor:
    """Sample with each completion's temperature and top-p.

    Sorting the vocabulary would cost more than all the rest. So a token is drawn from the whole of it, and drawn again
    if the likelier tokens already hold top-p. That gives the same distribution.
    """
    settings = [[one.temperature for one in completions], [one.request.top_p for one in completions]]
    counters = [[one.seed for one in completions], [len(one.reply) for one in completions]]
    temperatures, top_ps = torch.as_tensor(np.array(settings, np.float32), device=logits.device)
    seeds, positions = torch.as_tensor(np.array(counters, np.int64), device=logits.device)
    states = seeds + (positions << _POSITION_SHIFT) * _INCREMENT

    side = math.isqrt(logits.shape[1] - 1) + 1
    scores = functional.pad(logits.float(), (0, side * side - logits.shape[1]), value=-torch.inf)
    weights = scores.div_(temperatures.clamp(min=_LEAST_TEMPERATURE)[:, None]).softmax(-1)
    del scores
    tokens = _draw(weights, states, side)
    if all(top_p >= 1 for top_p in settings[1]):
        return tokens

    rows, drawn = torch.arange(len(tokens), device=logits.device), tokens
    # The likeliest token is never refused, and at a top-p of 1 none is, however the sum is rounded.
    top_ps = torch.where(top_ps < 1, top_ps.clamp(min=_LEAST_TOP_P), torch.inf)
    while True:
        # Tokens that are no likelier than a refused one would be refused too, so each redraw has fewer to pick from.
        # A CPU compares several times as fast into floats as into booleans.
        weights *= torch.gt(weights, weights.gather(1, drawn[:, None]), out=torch.empty_like(weights))
        [refused] = (weights.sum(-1) >= top_ps).nonzero(as_tuple=True)
        if not len(refused):
            return tokens
        rows, weights, top_ps, states = (each.index_select(0, refused) for each in (rows, weights, top_ps, states))
        states += _wrapped(2 * side * _INCREMENT)
        drawn = _draw(weights, states, side)
        tokens.index_copy_(0, rows, drawn)


def _draw(weights: Tensor, states: Tensor, side: int) -> Tensor:
    """For each row, a column with a probability in proportion to its weight.

    The draw is a race of exponential clocks, so rounding in the logits changes the winner only where two nearly tie.
    The vocabulary is laid out as a square. Its lines race first and then the winner's tokens, which takes two random
    numbers for each line in place of one for each token.
    """
    square = weights.view(-1, side, side)
    clocks = _exponentials(states, 2 * side)
    line = (square.sum(-1) / clocks[:, :side]).argmax(-1)
    in_line = square.gather(1, line[:, None, None].expand(-1, 1, side))[:, 0]
    return line * side + (in_line / clocks[:, side:]).argmax(-1)


def _exponentials(states: Tensor, count: int) -> Tensor:
    """[row, count]: exponentially distributed numbers, from the next outputs of SplitMix64 in each row's state."""
    bits = states[:, None] + torch.arange(1, count + 1, device=states.device) * _INCREMENT
    for shift, multiplier in _MIXING:
        bits = (bits ^ _top_bits(bits, 64 - shift)) * multiplier
    # The half keeps the number off 0 and 1, whose clocks would be infinite and zero.
    uniform = (_top_bits(bits, _RANDOM_BITS) + 0.5) / 2**_RANDOM_BITS
    return -torch.log(uniform)


def _top_bits(numbers: Tensor, count: int) -> Tensor:
    """A shift to the right that does not spread the sign."""
    return (numbers >> (64 - count)) & ((1 << count) - 1)


def _wrapped(number: int) -> int:
    """The signed 64-bit number to which this one overflows."""
    return (number + 2**63) % 2**64 - 2**63
