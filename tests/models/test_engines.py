"""Where vLLM's and SGLang's own defaults or limits would spoil a study, and which engine runs by default."""

import json
import logging
import shutil
from types import SimpleNamespace

import pytest

from formatmix.models.protocol import Request
from formatmix.models.session import Session
from formatmix.models.started.plan import ServingPlan
from formatmix.pretrained import hardware
from formatmix.pretrained.weights import locate
from formatmix.training.lora import add_adapters, save_adapter
from tests.models.asking import ask
from tests.models.stand_in import weights
from tests.scripted_server import ScriptedServer
from tests.tiny_models import TEMPLATE, TINY, save_tiny_model, tiny_model, tiny_tokenizer

pytestmark = pytest.mark.slow

SCHEMA = {"type": "object", "properties": {"reason": {"type": "string", "maxLength": 9}}}
FAMILIES = {
    "llama": {},
    "glm4": {},
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"]},
    "gemma4_text": {"vocab_size_per_layer_input": 259, "hidden_size_per_layer_input": 8, "global_head_dim": 8},
}


def adapter_of(model, base, folder):
    """An adapter as formatmix's trainer writes it."""
    add_adapters(model, rank=2, seed=0)
    folder.mkdir()
    trained = {name: weight.detach() for name, weight in model.named_parameters() if weight.requires_grad}
    save_adapter(model, trained, folder, base, None)
    return str(folder)


def tiny_adapter(tmp_path, family="llama"):
    base = save_tiny_model(tmp_path / "base", family, **FAMILIES[family])
    return base, adapter_of(tiny_model(family, **FAMILIES[family]), base, tmp_path / "adapter")


@pytest.mark.parametrize(
    ("family", "name", "layer"),
    [("glm4", "vllm", "gate_up_proj"), ("qwen3_5_text", "sglang", "in_proj_"), ("gemma4_text", "sglang", "per_layer_")],
)
def test_adapters_that_a_server_cannot_load_are_foreseen_and_merged(tmp_path, engine, caplog, family, name, layer):
    base, adapter = tiny_adapter(tmp_path, family)
    caplog.set_level(logging.INFO, "formatmix")
    session = Session(engine=name)
    session.check_future_adapters(base)
    assert "served merged" in caplog.text and layer in caplog.text
    assert ask(adapter, ["a"], session) == ["merged"]
    (command,) = engine.commands()
    assert "lora" not in command.replace(str(tmp_path), "")


def test_a_study_does_not_train_what_it_has_no_room_to_merge(tmp_path, engine, cli, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    base, _ = tiny_adapter(tmp_path, "glm4")
    result = cli("run", "--model", base, "--engine", "vllm", "--judge", "none", "--out", tmp_path / "job")
    assert (result.code, "a merged copy" in result.err) == (2, True)
    assert not engine.starts() and not (tmp_path / "job" / "models").exists()


@pytest.mark.parametrize(
    ("fault", "reply"),
    [("", "adapter"), ("refuses adapters", "merged"), ("no effect", "merged"), ("no probabilities", "merged")],
)
def test_an_adapter_that_the_server_turns_out_not_to_apply_is_merged(tmp_path, engine, monkeypatch, fault, reply):
    base, adapter = tiny_adapter(tmp_path)
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    session = Session(engine="vllm")
    with session.serving([adapter]):
        assert [ask(spec, ["a"], session) for spec in (base, adapter)] == [["base"], [reply]]


def test_a_merged_model_that_reads_images_keeps_its_processor(tmp_path):
    from transformers import AutoConfig, AutoModelForImageTextToText

    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = AutoConfig.for_model("gemma3", text_config=TINY, vision_config=vision, mm_tokens_per_image=4)
    model, base = AutoModelForImageTextToText.from_config(config), tmp_path / "base"
    model.save_pretrained(base)
    tiny_tokenizer().save_pretrained(base)
    files = {"preprocessor_config.json": '{"size": 224}', "processor_config.json": '{"image_seq_length": 4}'}
    for name, content in files.items():
        (base / name).write_text(content)
    adapter = adapter_of(model, str(base), tmp_path / "adapter")
    plan = ServingPlan.of("adapter", Session(engine="vllm").options(adapter), locate(adapter)).merged()
    plan.write_files(tmp_path / "merged")
    assert {name: (tmp_path / "merged" / name).read_text() for name in files} == files


@pytest.mark.parametrize("name", ["vllm", "sglang"])
def test_a_base_and_its_float32_copy_are_served_in_one_number_format(tmp_path, name):
    def served_as(stored, **config):
        folder = weights(tmp_path / stored, dtype=stored, **config)
        plan = ServingPlan.of("m", Session(engine=name).options(folder), locate(folder))
        by_itself = {"vllm": "bfloat16", "sglang": "float16"}[name] if stored == "float32" else stored
        return plan.options.dtype or by_itself

    assert {served_as(stored) for stored in ("float32", "float16", "bfloat16")} == {"bfloat16"}
    assert served_as("float16", quantization_config={"bits": 4}) == "float16"


def test_vllm_gets_a_context_that_fits_its_key_and_a_grammar_that_allows_quotes(tmp_path, engine, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "local-key-123")
    adapter = weights(tmp_path / "adapter", weights(tmp_path / "base"))
    assert ask(adapter, [Request("a", 4, schema=json.dumps(SCHEMA))], Session(engine="vllm")) == ["adapter"]
    (command,) = engine.commands()
    assert " --max-model-len auto " in command and " --structured-outputs-config.backend guidance " in command
    assert engine.requests()[-1]["response_format"]["json_schema"]["schema"] == SCHEMA


def test_other_servers_get_schemas_without_length_limits():
    with ScriptedServer() as server:
        ask(server.spec(), [Request("a", 4, schema=json.dumps(SCHEMA))])
    sent = server.requests[0].body["response_format"]["json_schema"]["schema"]
    assert sent == {"type": "object", "properties": {"reason": {"type": "string"}}}


@pytest.mark.parametrize("name", ["vllm", "sglang"])
def test_gemma_4_gets_its_reasoning_parser(tmp_path, engine, name):
    ask(weights(tmp_path / "base", template="<|channel>thought\n<channel|>"), ["a"], Session(engine=name))
    assert " --reasoning-parser gemma4 " in engine.commands()[0]


def test_gemma_4s_reasoning_is_never_graded_as_its_answer():
    replies = {"kept": "<|channel>thought\nA or B?<channel|>B", "stripped": "thought\nA or B?B", "word": "thought\n"}
    with ScriptedServer(lambda _, prompt: replies[prompt]) as server:
        kept, stripped, word = ask(server.spec(), list(replies))
    assert (kept.replace("\n", ""), word) == ("<think>A or B?</think>B", "thought\n")
    assert "--reasoning-parser gemma4" in str(stripped)


def test_reasoning_that_the_template_opened_gets_its_tag(tmp_path, engine, monkeypatch):
    monkeypatch.setenv("STAND_IN_REPLY", "Perhaps B, but")
    base = save_tiny_model(tmp_path / "base", template=TEMPLATE + "{% if add_generation_prompt %}<think>\n{% endif %}")
    assert ask(base, ["a"], Session(engine="vllm")) == ["<think>Perhaps B, but"]


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(hardware, "_gpus", lambda: 1)


def test_on_a_gpu_vllm_is_the_default_and_is_named(tmp_path, engine, gpu, caplog):
    caplog.set_level(logging.INFO, "formatmix")
    assert ask(weights(tmp_path / "base"), ["a"]) == ["base"]
    assert "starting vllm" in caplog.text and "--engine builtin" in caplog.text


@pytest.mark.parametrize("settings", [{"engine": "builtin"}, {"device": "cpu"}, {"ray": "local"}])
def test_the_users_choice_overrides_that_default(engine, gpu, settings):
    assert Session(**settings).options("some/model").backend == "builtin"


def test_vllm_is_no_default_without_a_gpu_beside_a_loaded_model_or_if_absent(tmp_path, engine, monkeypatch):
    monkeypatch.setattr(hardware, "_gpus", lambda: 0)
    assert Session().options("some/model").backend == "builtin"
    monkeypatch.setattr(hardware, "_gpus", lambda: 1)
    session = Session()
    assert session.options("some/model").backend == "started"
    session.adopt(lambda prompts: prompts)
    assert session.options("some/model").backend == "builtin"
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    assert Session().options("some/model").backend == "builtin"
