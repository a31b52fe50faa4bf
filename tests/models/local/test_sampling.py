import numpy as np
import pytest
import torch
from scipy import stats

from formatmix.models.local.completion import Completion
from formatmix.models.local.sampling import choose_tokens
from formatmix.models.local.schemas import Schemas, forbidden_tokens
from formatmix.models.local.tuning import TUNINGS
from formatmix.models.protocol import Request
from formatmix.pretrained.chat import Chat
from tests.tiny_models import tiny_tokenizer

pytestmark = pytest.mark.slow

DRAWS = 20_000
# Not a square, so the last line of the vocabulary is padded.
LOGITS = 1.5 * torch.randn(23, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def large_batches(monkeypatch):
    monkeypatch.setitem(TUNINGS, "cpu", TUNINGS["gpu"])


def completion(sample=0, position=0, **sampling):
    return Completion(0, Request("p", 1, sample=sample, **sampling), [1], 1, frozenset(), reply=[1] * position)


def drawn(logits, batch):
    return np.array(choose_tokens(logits.expand(len(batch), -1).clone(), batch))


def distribution(temperature, top_p):
    """The fewest likeliest tokens that hold top-p, found by sorting."""
    ranked, order = (LOGITS.double() / temperature).softmax(-1).sort(descending=True)
    kept = torch.zeros_like(ranked).scatter(0, order, ranked * (ranked.cumsum(0) - ranked < top_p))
    return (kept / kept.sum()).numpy()


@pytest.mark.parametrize(("temperature", "top_p"), [(1, 1), (2, 1), (1, 0.95), (0.7, 0.8), (3, 0.3)])
def test_samples_have_the_distribution_that_sorting_gives(temperature, top_p):
    batch = [completion(sample, temperature=temperature, top_p=top_p) for sample in range(DRAWS)]
    counts, expected = np.bincount(drawn(LOGITS, batch), minlength=len(LOGITS)), distribution(temperature, top_p)
    assert not counts[expected == 0].any()
    assert stats.chisquare(counts[expected > 0], DRAWS * expected[expected > 0]).pvalue > 0.001


def test_one_requests_positions_are_independent():
    batch = [completion(position=position, temperature=1, top_p=0.9) for position in range(2000)]
    tokens = drawn(torch.zeros(5), batch)
    pairs = np.bincount(5 * tokens[::2] + tokens[1::2], minlength=25)
    assert stats.chisquare(pairs).pvalue > 0.001


def test_a_token_does_not_depend_on_the_rest_of_its_batch():
    settings = [{}, {"temperature": 1}, {"temperature": 2, "top_p": 0.4}, {"temperature": 0.5, "top_p": 0.9}]
    batch = [completion(number, number % 7, **settings[number % 4]) for number in range(80)]
    assert drawn(LOGITS, batch).tolist() == [drawn(LOGITS, [one])[0] for one in batch]


@pytest.mark.parametrize("sampling", [{"temperature": 1e-40}, {"temperature": 5, "top_p": 0}])
def test_extreme_settings_leave_the_likeliest_token(sampling):
    assert set(drawn(LOGITS, [completion(sample, **sampling) for sample in range(50)])) == {int(LOGITS.argmax())}


def test_rounding_in_the_logits_seldom_changes_a_sample():
    logits = torch.randn(5000, generator=torch.Generator().manual_seed(0))
    batch = [completion(sample, temperature=1, top_p=0.95) for sample in range(500)]
    assert (drawn(logits, batch) == drawn(logits.bfloat16(), batch)).mean() > 0.98


def test_a_batchs_masks_are_those_that_llguidance_gives_one_by_one():
    chat = Chat(tiny_tokenizer())
    schemas = Schemas(chat, words=300)
    begun, inside, broken, reasoning = (schemas.constraint('{"type": "string"}', reasoning=n == 3) for n in range(4))
    inside.advance(chat.tokenizer.encode('"'))
    broken.advance(chat.tokenizer.encode("7"))
    forbidden = forbidden_tokens({0: begun, 2: inside, 3: broken, 4: reasoning}, torch.zeros(5, 300))
    for row, constraint in {0: begun, 2: inside}.items():
        assert forbidden[row].tolist() == [not allowed for allowed in constraint.matcher.compute_logit_bias()]
    assert not forbidden[1].any()
    assert broken.failure and set((~forbidden[3]).nonzero().flatten().tolist()) == chat.stop_ids
    assert set(forbidden[4].nonzero().flatten().tolist()) == chat.stop_ids
