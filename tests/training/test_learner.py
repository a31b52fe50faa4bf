"""Speed changes no result: every path is held to transformers' own loss on a padded batch, with peft's adapters."""

import copy
from dataclasses import replace
from statistics import fmean

import pytest
import torch
from peft import PeftModel
from torch.nn.functional import kl_div, nll_loss
from torch.nn.utils.rnn import pad_sequence

from formatmix.core.errors import InputError
from formatmix.models.local.tree import ARCHITECTURES, why_not_exact
from formatmix.pretrained.chat import Chat
from formatmix.training.learner import Learner
from formatmix.training.lora import add_adapters, save_adapter
from formatmix.training.parallel import World
from formatmix.training.recipe import Recipe
from tests.tiny_models import FALLBACK, FAMILIES, tiny_model, tiny_tokenizer
from tests.training.rows import ROWS

pytestmark = pytest.mark.slow

BATCH = [example for row in Chat(tiny_tokenizer()).examples([row.messages for row in ROWS]) for example in row]
TOKENS = sum(len(example.ids) for example in BATCH)


def learner_of(model, dtype=torch.float32, **recipe):
    shared = why_not_exact(model, max(len(example.ids) for example in BATCH)) is None
    return Learner(
        model, Recipe(**{"row_weight": "tokens"} | recipe), World(torch.device("cpu")), dtype=dtype, shared=shared
    )


def padded_loss(model):
    """Sets the model's gradients."""
    ids = pad_sequence([torch.tensor(example.ids) for example in BATCH], batch_first=True)
    real = pad_sequence([torch.ones(len(example.ids), dtype=torch.long) for example in BATCH], batch_first=True)
    targets = pad_sequence([torch.tensor(example.targets) for example in BATCH], batch_first=True)
    if getattr(model.config, "attn_logit_softcapping", None):
        model.set_attn_implementation("eager")
    loss = model(input_ids=ids, attention_mask=real, labels=ids.where(targets, -100)).loss
    loss.backward()
    return loss.item()


def adapt(model):
    """With an adapter that already changes the model, so that both of its halves have gradients."""
    add_adapters(model, rank=4, seed=0)
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        if name.endswith("lora_B"):
            parameter.data.normal_(std=0.05, generator=generator)
    return model


def assert_gradients_match(learner, expected):
    assert learner.parameters.keys() == expected.keys()
    for name, parameter in learner.parameters.items():
        torch.testing.assert_close(parameter.grad, expected[name], rtol=1e-3, atol=2e-5)


def check_full(model, **recipe):
    reference = copy.deepcopy(model)
    learner = learner_of(model, **recipe)
    loss, computed = learner.find_gradients(BATCH)
    assert loss == pytest.approx(padded_loss(reference), rel=1e-5)
    assert_gradients_match(learner, {name: parameter.grad for name, parameter in reference.named_parameters()})
    return computed


@pytest.mark.parametrize("architecture", sorted(ARCHITECTURES))
def test_the_tree_gives_the_loss_and_gradients_of_padded_rows(architecture):
    beginnings = {tuple(example.ids[:end]) for example in BATCH for end in range(1, len(example.ids))}
    assert check_full(tiny_model(architecture)) == len(beginnings)


@pytest.mark.parametrize(
    ("architecture", "config"), [(FALLBACK, {}), ("gpt2", {}), ("gemma3_text", {"sliding_window": 16})]
)
def test_a_model_that_cannot_share_gives_them_too(architecture, config):
    assert check_full(tiny_model(architecture, **config)) > TOKENS


@pytest.mark.parametrize("architecture", ["llama", FALLBACK])
@pytest.mark.parametrize("tokens", [1, 100, 250])
def test_micro_batches_and_recomputation_change_nothing(architecture, tokens):
    check_full(tiny_model(architecture), micro_batch_tokens=tokens, activation_checkpointing=tokens == 100)


@pytest.mark.parametrize("architecture", ["llama", FALLBACK])
@pytest.mark.parametrize("tokens", [100, None])
def test_by_default_a_row_counts_by_the_root_of_its_replys_length(architecture, tokens):
    model = tiny_model(architecture)
    weights = [sum(example.targets) ** 0.5 for example in BATCH]
    means = []
    for example in BATCH:
        ids = torch.tensor([example.ids])
        means.append(model(input_ids=ids, labels=ids.where(torch.tensor([example.targets]), -100)).loss.item())
    loss, _ = learner_of(model, row_weight=Recipe().row_weight, micro_batch_tokens=tokens).find_gradients(BATCH)
    assert len(set(weights)) > 1
    assert loss == pytest.approx(fmean(means, weights), rel=1e-5)


@pytest.mark.parametrize("architecture", ["llama", FALLBACK, "gpt2"])
@pytest.mark.parametrize("tokens", [100, None])
def test_a_held_example_costs_its_divergence_from_the_base(architecture, tokens):
    batch = [replace(example, held=number % 2 == 0) for number, example in enumerate(BATCH)]
    base, model = tiny_model(architecture).eval(), adapt(tiny_model(architecture))
    reference, losses = copy.deepcopy(model).eval(), []
    for example in batch:
        ids, targets = torch.tensor([example.ids]), torch.tensor(example.targets[1:])
        ours, theirs = (each(input_ids=ids).logits[0, :-1].log_softmax(-1) for each in (reference, base))
        divergence = kl_div(ours, theirs.detach(), log_target=True, reduction="none").sum(-1)
        losses.append((divergence if example.held else nll_loss(ours, ids[0, 1:], reduction="none"))[targets])
    (expected := torch.cat(losses).mean()).backward()

    learner = learner_of(model, micro_batch_tokens=tokens, activation_checkpointing=tokens == 100)
    assert learner.find_gradients(batch)[0] == pytest.approx(expected.item(), rel=1e-5)
    assert_gradients_match(learner, {name: one.grad for name, one in reference.named_parameters() if one.requires_grad})


@pytest.mark.parametrize("architecture", [*FAMILIES, FALLBACK, "gpt2", "glm4_moe"])
def test_an_adapter_has_the_loss_and_gradients_that_peft_finds_for_its_files(architecture, tmp_path):
    model = adapt(tiny_model(architecture))
    learner = learner_of(model, activation_checkpointing=architecture == "llama")
    loss, _ = learner.find_gradients(BATCH)

    save_adapter(model, {name: value.detach() for name, value in learner.parameters.items()}, tmp_path, "base", None)
    reference = PeftModel.from_pretrained(tiny_model(architecture), tmp_path, is_trainable=True).eval()
    assert loss == pytest.approx(padded_loss(reference), rel=1e-5)
    expected = {
        name.removeprefix("base_model.model.").removesuffix(".default.weight"): parameter.grad
        for name, parameter in reference.named_parameters()
        if parameter.requires_grad
    }
    assert_gradients_match(learner, expected)


@pytest.mark.parametrize("full", [False, True])
def test_bfloat16_products_keep_float32_weights_and_the_direction_of_the_gradient(full):
    def gradient(dtype):
        learner = learner_of(tiny_model() if full else adapt(tiny_model().to(dtype)), dtype)
        learner.find_gradients(BATCH)
        assert {parameter.dtype for parameter in learner.parameters.values()} == {torch.float32}
        return torch.cat([parameter.grad.flatten() for parameter in learner.parameters.values()])

    exact, rounded = gradient(torch.float32), gradient(torch.bfloat16)
    assert not torch.equal(exact, rounded)
    assert torch.cosine_similarity(exact, rounded, dim=0) > 0.99


def test_bfloat16_on_a_cpu_rounds_the_tokens_up_and_keeps_the_loss():
    for size in range(2, len(BATCH)):
        exact, tokens = learner_of(adapt(tiny_model())).find_gradients(BATCH[:size])
        loss, computed = learner_of(adapt(tiny_model().bfloat16()), torch.bfloat16).find_gradients(BATCH[:size])
        assert computed == (tokens if tokens <= 32 else -(-tokens // 32) * 32)
        assert loss == pytest.approx(exact, rel=0.01)


def test_a_loss_that_is_not_finite_is_an_error_and_moves_no_weight():
    model = tiny_model()
    model.model.norm.weight.data[0] = torch.inf
    learner, before = learner_of(model), model.lm_head.weight.clone()
    with pytest.raises(InputError, match="not finite at step 1"):
        learner.step(*learner.find_gradients(BATCH), rate=1e-3)
    assert torch.equal(model.lm_head.weight, before)
