"""Ask which option's letter is likeliest to begin a model's reply, as lm-eval scores MMLU.

A tuned model can name the right option in its reply and still fall to chance by this measure, if training taught it to
begin with something else.
"""

from formatmix.core.records import Variant
from formatmix.formats import SOURCE_FORMAT
from formatmix.models.next_token import next_token_probabilities
from formatmix.models.protocol import Model, Request


def is_scored_by_first_letter(variant: Variant, sample: int) -> bool:
    """Each item counts once, by its first multiple-choice prompt."""
    return variant.format == SOURCE_FORMAT and variant.paraphrase == 0 and sample == 0


async def likeliest_letter(model: Model, request: Request) -> str:
    """The likeliest of the request's letters, or "" where a server lists none of them among its likeliest tokens."""
    probabilities = await next_token_probabilities(model, request.prompt, request.candidates, request.context)
    highest = max(probabilities)
    return request.candidates[probabilities.index(highest)] if highest > 0 else ""
