"""Checkpoints with a vision tower, adapters that do not fit, custom code, and models without a chat template."""

import json
from pathlib import Path

import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from formatmix.core.errors import InputError
from formatmix.models.protocol import Request
from formatmix.pretrained import templates
from formatmix.pretrained.chat import Chat
from formatmix.pretrained.loading import load_model
from formatmix.training.recipe import Recipe
from formatmix.training.train import train
from tests.models.local.asking import PROMPTS, ask, one_by_one, opened
from tests.tiny_models import TEMPLATE, TINY, save_tiny_model, tiny_tokenizer
from tests.training.rows import ROWS, write_mix

pytestmark = pytest.mark.slow

IDS = torch.tensor([[5, 6, 7, 8]])
COMPOSITES = {
    "mistral3": (
        {"model_type": "mistral"},
        {"model_type": "pixtral", "num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 8, "image_size": 28},
    ),
    "qwen3_5": (
        {
            "layer_types": ["linear_attention", "full_attention"],
            **dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim"], 8),
            **dict.fromkeys(["linear_num_key_heads", "linear_num_value_heads"], 2),
        },
        {"depth": 1, "num_heads": 2, "out_hidden_size": 32, "num_position_embeddings": 4},
    ),
}


def save_composite(folder, architecture):
    text, vision = COMPOSITES[architecture]
    vision = {"hidden_size": 16, "intermediate_size": 16, **vision}
    config = AutoConfig.for_model(architecture, text_config=TINY | text, vision_config=vision)
    torch.manual_seed(0)
    model = AutoModelForImageTextToText.from_config(config).eval()
    model.save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)
    return model


def logits(folder):
    return load_model(str(folder), device="cpu", dtype=torch.float32)(IDS).logits


def save_adapter(model, folder):
    tuned = get_peft_model(model, LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights=False))
    tuned.save_pretrained(folder, save_embedding_layers=False)
    return tuned


@pytest.mark.parametrize("architecture", COMPOSITES)
def test_a_checkpoint_with_a_vision_tower_answers_and_its_adapter_fits_the_whole_model(architecture, tmp_path):
    model = save_composite(tmp_path / "base", architecture)
    assert ask(tmp_path / "base", [Request(prompt, 10) for prompt in PROMPTS[:2]]) == one_by_one(model, PROMPTS[:2])

    before, mix = model(IDS).logits, write_mix(tmp_path / "mix", ROWS[:2])
    out = train(mix, tmp_path / "base", tmp_path / "out", recipe=Recipe(learning_rate=0.01))
    names = load_file(out / "adapter_model.safetensors")
    assert all(name.startswith("base_model.model.model.language_model.layers.") for name in names)
    by_peft = PeftModel.from_pretrained(model, out)(IDS).logits
    assert (by_peft - before).abs().max() > 0.1
    torch.testing.assert_close(logits(out), by_peft, atol=1e-4, rtol=1e-4)


def test_an_adapter_of_the_text_model_alone_still_loads(tmp_path):
    save_composite(tmp_path / "base", "qwen3_5")
    tuned = save_adapter(AutoModelForCausalLM.from_pretrained(tmp_path / "base"), tmp_path / "adapter")
    assert "language_model" not in "".join(load_file(tmp_path / "adapter" / "adapter_model.safetensors"))
    torch.testing.assert_close(logits(tmp_path / "adapter"), tuned(IDS).logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("kept", [4, 0])
def test_an_adapter_that_would_change_nothing_is_an_error(kept, tmp_path):
    save_adapter(AutoModelForCausalLM.from_pretrained(save_tiny_model(tmp_path / "base")), tmp_path)
    file = tmp_path / "adapter_model.safetensors"
    renamed = [(name.replace(".layers.", ".blocks."), tensor) for name, tensor in load_file(file).items()]
    save_file(dict(renamed[:kept]), file)
    with pytest.raises(InputError, match="fit no layer" if kept else "holds no tensors"):
        logits(tmp_path)


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("config.json", {"auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}),
        ("tokenizer_config.json", {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}),
    ],
)
def test_train_never_offers_to_run_a_repositorys_code(file, change, cli, tmp_path, monkeypatch):
    folder = Path(save_tiny_model(tmp_path / "model"))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name, fields in (("config.json", {"model_type": "homemade"}), (file, change)):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | fields))
    asked = []
    monkeypatch.setattr("builtins.input", lambda question: asked.append(question) or "y")
    result = cli("train", write_mix(tmp_path / "mix"), "--model", folder, "--out", tmp_path / "out")
    assert result.code == 2 and "-hf" in result.err
    assert not asked and not (tmp_path / "ran").exists()


def test_only_a_substitute_template_joins_the_cache_key(tmp_path, monkeypatch):
    own, bare = save_tiny_model(tmp_path / "own"), save_tiny_model(tmp_path / "bare", template=None)
    before = opened(own).identity, opened(bare).identity
    assert list(before[0]) == ["weights", "dtype", "thinking", "path"]
    monkeypatch.setattr(templates, "PLAIN_TEMPLATE", templates.PLAIN_TEMPLATE + " Well,")
    assert opened(own).identity == before[0]
    assert opened(bare).identity != before[1]


def test_a_template_that_only_the_image_processor_has_is_used(tmp_path):
    folder = save_tiny_model(tmp_path, template=None)
    (tmp_path / "chat_template.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    assert Chat.load(folder).prompt_ids(["Q"]) == Chat(tiny_tokenizer()).prompt_ids(["Q"])
