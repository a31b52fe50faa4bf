import random
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from formatmix.models.local import plain
from formatmix.models.local.completion import Completion
from formatmix.models.local.engine import Engine
from formatmix.models.local.linear import pack_model
from formatmix.models.local.memory import Capacity
from formatmix.models.local.tree import ARCHITECTURES
from formatmix.models.local.tuning import TUNINGS
from formatmix.models.protocol import Request
from tests.tiny_models import tiny_model

pytestmark = pytest.mark.slow

ROOMY = Capacity(slots=4096, tokens=640, rows=384)
# One token in sixteen ends a reply, so replies end at different steps.
STOPS = frozenset(range(2, 259, 16))


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(params=["cpu", "gpu", "gpu with little room"])
def tuning(request, monkeypatch):
    """A GPU's ways of attending and sampling also run on a CPU."""
    tight = replace(TUNINGS["gpu"], gathered_bytes=6000, sampled_rows=3)
    monkeypatch.setitem(TUNINGS, "cpu", TUNINGS.get(request.param, tight))


def family_of_prompts(items=3):
    """A header for all, a stem for each item, and endings; with a repeat, a prefix of another, and a single token."""
    tokens = random.Random(0)

    def some(least, most):
        return [tokens.randrange(3, 259) for _ in range(tokens.randint(least, most))]

    header = some(9, 9)
    prompts = [header + stem + some(1, 12) for stem in [some(5, 30) for _ in range(items)] for _ in range(4)]
    return [*prompts, prompts[0], prompts[1][:-3], [7]]


def completions(prompts, limit=8, stops=STOPS, **sampling):
    return [
        Completion(key, Request(str(prompt), limit, **sampling), prompt, limit, stops)
        for key, prompt in enumerate(prompts)
    ]


def by_engine(model, limits, batch):
    pack_model(model)
    engine = Engine(model, limits)
    for completion in batch:
        engine.add(completion)
    finished = []
    while engine.busy:
        finished += engine.step()
    assert sorted(completion.key for completion in finished) == [completion.key for completion in batch]
    return [completion.reply for completion in batch]


def by_generate(model, batch):
    plain.generate(model, batch)
    return [completion.reply for completion in batch]


def reference(architecture, **config):
    model = tiny_model(architecture, **config)
    model.set_attn_implementation("eager")
    return model


def record_logits(monkeypatch):
    """Make sampling greedy, and keep the logits that each completion is shown."""
    shown = {}

    def choose(logits, batch):
        for completion, row in zip(batch, logits, strict=True):
            shown.setdefault(completion.key, []).append(row.float())
        return logits.argmax(-1).tolist()

    monkeypatch.setattr("formatmix.models.local.engine.choose_tokens", choose)
    return shown


def count_tokens(model):
    counts = []

    def count(_model, _arguments, options):
        counts.append(int(options["input_ids"].count_nonzero()))

    model.register_forward_pre_hook(count, with_kwargs=True)
    return counts


@pytest.mark.parametrize("architecture", sorted(ARCHITECTURES))
def test_logits_and_greedy_replies_match_the_plain_path(architecture, monkeypatch):
    prompts, model = family_of_prompts(), reference(architecture)
    expected = by_generate(model, completions(prompts))
    assert len({tuple(reply) for reply in expected}) > 5
    assert by_engine(tiny_model(architecture), Capacity(4096, 50, 6), completions(prompts)) == expected

    shown = record_logits(monkeypatch)
    assert by_engine(tiny_model(architecture), ROOMY, completions(prompts, temperature=1)) == expected
    for key, (prompt, reply) in enumerate(zip(prompts, expected, strict=True)):
        logits = model(torch.tensor([prompt + reply[:-1]])).logits[0, len(prompt) - 1 :]
        torch.testing.assert_close(torch.stack(shown[key]), logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "limits", [Capacity(4096, 1, 1), Capacity(4096, 7, 3), Capacity(64, 16, 16), Capacity(150, 640, 384)]
)
@pytest.mark.parametrize("sampling", [{}, {"temperature": 0.8, "top_p": 0.9}])
def test_batch_size_and_memory_change_no_reply(limits, sampling, tuning):
    prompts = family_of_prompts()
    expected = by_generate(reference("llama"), completions(prompts, **sampling))
    assert by_engine(tiny_model(), limits, completions(prompts, **sampling)) == expected


def test_replies_that_outgrow_the_store_give_way_and_resume():
    def long_replies():
        return completions(family_of_prompts(items=1), limit=90, stops=frozenset({0}))

    roomy, tight = tiny_model(), tiny_model()
    once, again = count_tokens(roomy), count_tokens(tight)
    assert by_engine(tight, Capacity(260, 640, 384), long_replies()) == by_engine(roomy, ROOMY, long_replies())
    assert sum(again) > sum(once)


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_long_prompts_and_long_replies_run_beside_short_ones(architecture, tuning):
    """Prompts and replies both outgrow the first width of the table of slots."""
    long = random.Random(1).choices(range(3, 259), k=600)
    prompts = [long[:250], *family_of_prompts(items=1), long, [*long[:550], 9]]
    expected = by_generate(reference(architecture), completions(prompts, limit=12, stops=frozenset({0})))
    batch = completions(prompts, limit=12, stops=frozenset({0}))
    assert by_engine(tiny_model(architecture), Capacity(4096, 70, 5), batch) == expected


@pytest.mark.parametrize("limits", [ROOMY, Capacity(4096, 5, 1)])
def test_each_shared_beginning_is_computed_once(limits):
    prompts = family_of_prompts()[:-3]
    model = tiny_model()
    counts = count_tokens(model)
    replies = by_engine(model, limits, completions(prompts))
    beginnings = {tuple(prompt[: end + 1]) for prompt in prompts for end in range(len(prompt))}
    assert sum(counts) == len(beginnings) + sum(len(reply) - 1 for reply in replies)
    assert max(counts) <= limits.tokens


def test_a_vocabulary_of_several_slices_gives_the_same_replies():
    prompts = family_of_prompts(items=1)
    expected = by_generate(reference("qwen3", vocab_size=5000), completions(prompts))
    assert max(map(max, expected)) > 4096
    assert by_engine(tiny_model("qwen3", vocab_size=5000), ROOMY, completions(prompts)) == expected


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_bfloat16_stays_near_float32(architecture, monkeypatch, tuning):
    prompts = family_of_prompts(items=1)
    shown = record_logits(monkeypatch)
    replies = by_engine(tiny_model(architecture).bfloat16(), ROOMY, completions(prompts, temperature=1))
    model = reference(architecture)
    for key, (prompt, reply) in enumerate(zip(prompts, replies, strict=True)):
        logits = model(torch.tensor([prompt + reply[:-1]])).logits[0, len(prompt) - 1 :]
        assert (torch.stack(shown[key]) - logits).abs().mean() < 0.05 * logits.std()


def test_a_small_gpu_runs_no_more_replies_than_it_can_sample(monkeypatch):
    config = tiny_model().config
    config.vocab_size = 262_144
    model = SimpleNamespace(config=config, device=torch.device("cuda"), dtype=torch.bfloat16)

    def rows(free_bytes):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free_bytes, free_bytes))
        return Capacity.fit(model).rows

    assert (rows(4 * 10**9), rows(60 * 10**9)) == (254, 1024)
