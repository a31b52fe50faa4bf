import asyncio
import json
import logging
import shutil
import subprocess
import sys
import threading
import time

import pytest
import torch
from peft import LoraConfig, get_peft_model

from formatmix.core.errors import InputError
from formatmix.models.local import check_local, open_local
from formatmix.models.protocol import Request, RequestError
from formatmix.pretrained import hardware
from formatmix.storage.manifests import CorpusManifest, ModelManifest
from formatmix.storage.store import write_manifest
from tests.models.local.asking import PROMPTS, ask, one_by_one, opened
from tests.tiny_models import FALLBACK, TEMPLATE, save_tiny_model, tiny_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("llama"))


def save_adapter(folder, base):
    torch.manual_seed(1)
    config = LoraConfig(r=2, target_modules="all-linear", init_lora_weights=False)
    tuned = get_peft_model(tiny_model(), config)
    tuned.peft_config["default"].base_model_name_or_path = str(base)
    tuned.save_pretrained(folder, save_embedding_layers=False)
    return tuned


def test_replies_are_those_of_transformers_and_nothing_is_printed(llama, capfd, caplog):
    capfd.readouterr()
    with caplog.at_level(logging.INFO, "formatmix"):
        replies = ask(llama, [Request(prompt, 10) for prompt in PROMPTS])
    assert capfd.readouterr() == ("", "")
    assert not caplog.messages
    assert replies == one_by_one(tiny_model())


@pytest.mark.parametrize(
    ("architecture", "config", "path", "reason"),
    [
        (FALLBACK, {}, "generate", "its architecture, lfm2"),
        ("granitemoehybrid", {"layer_types": ["mamba", "attention"], "mamba_chunk_size": 16}, "generate", "recurrent"),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, "generate", "position encoding"),
        ("gemma3_text", {"sliding_window": 48}, "engine", "sliding window of 48 tokens"),
    ],
)
def test_what_the_engine_cannot_serve_takes_the_plain_path(tmp_path, caplog, architecture, config, path, reason):
    folder = save_tiny_model(tmp_path, architecture, **config)
    (tmp_path / "generation_config.json").write_text('{"do_sample": true, "repetition_penalty": 3, "eos_token_id": 2}')
    with caplog.at_level(logging.INFO, "formatmix"):
        replies = ask(folder, [Request(prompt, 10) for prompt in PROMPTS])
    (said,) = caplog.messages
    assert replies == one_by_one(tiny_model(architecture, **config))
    assert opened(folder).identity["path"] == path
    assert "plain generate path" in said
    assert reason in said


def test_an_adapter_is_merged(llama, tmp_path):
    tuned = save_adapter(tmp_path, llama)
    replies = ask(tmp_path, [Request(prompt, 10) for prompt in PROMPTS])
    assert replies == one_by_one(tuned.eval()) != one_by_one(tiny_model())


@pytest.mark.parametrize("architecture", ["llama", FALLBACK])
def test_a_prompt_too_long_fails_alone_and_one_that_just_fits_gets_a_short_reply(tmp_path, architecture):
    folder = save_tiny_model(tmp_path, architecture, max_position_embeddings=64)
    short, tight, long = ask(folder, [Request("a" * letters, 10) for letters in (5, 43, 45)])
    assert short.completion_tokens == 10
    assert (tight.prompt_tokens, tight.completion_tokens, tight.finish_reason) == (62, 2, "length")
    assert isinstance(long, RequestError)
    assert "too long: it has 64 tokens, and tiny takes 64" in str(long)


def test_a_sample_depends_on_its_request_alone(llama):
    requests = [Request("Say something.", 10, temperature=1.0, top_p=0.95, sample=sample) for sample in range(3)]
    together = ask(llama, requests)
    assert len(set(together)) == 3
    assert ask(llama, [Request("Another", 10), requests[2]])[1] == together[2]


def test_reasoning_that_the_template_opens_is_marked(tmp_path):
    folder = save_tiny_model(tmp_path, template=TEMPLATE + "{% if add_generation_prompt %}<think>\n{% endif %}")
    assert ask(folder, [Request("Why?", 3)])[0].text.startswith("<think>")


def test_short_replies_arrive_first_and_closing_stops_the_rest(llama):
    async def leave_early():
        model = opened(llama)
        long = [asyncio.ensure_future(model.ask(Request(f"{number}?", 900))) for number in range(20)]
        await model.ask(Request("Quick", 1))
        waiting = [reply for reply in long if not reply.done()]
        await model.close()
        await asyncio.wait(long)
        return waiting

    assert any(reply.cancelled() for reply in asyncio.run(leave_early()))
    assert "formatmix-model" not in [thread.name for thread in threading.enumerate()]


def test_identity_follows_content_and_not_the_path(llama, tmp_path):
    copy = shutil.copytree(llama, tmp_path / "copy")
    write_manifest(copy, ModelManifest())
    save_adapter(tmp_path / "adapter", copy)
    identities = [opened(llama).identity, opened(tmp_path / "adapter").identity]
    assert opened(copy).identity == identities[0]

    identities += [opened(llama, dtype="bfloat16").identity, opened(llama, thinking=False).identity]
    (copy / "chat_template.jinja").write_text(TEMPLATE + "Well, ")
    identities.append(opened(copy).identity)
    save_tiny_model(copy, seed=1)
    identities += [opened(copy).identity, opened(tmp_path / "adapter").identity]
    assert len({json.dumps(identity) for identity in identities}) == len(identities)
    assert str(tmp_path) not in json.dumps(identities)


def test_opening_loads_no_torch(llama):
    code = (
        "import sys; from formatmix.models.local import open_local; "
        f"open_local({llama!r}, name='tiny', device='cpu').identity; print('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "has neither config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "not a JSON object"),
        (lambda folder: (folder / "config.json").write_text("{}"), "no model_type"),
        (lambda folder: (folder / "model.safetensors").unlink(), "no weights"),
        (lambda folder: write_manifest(folder, ModelManifest(complete=False)), "unfinished"),
        (lambda folder: write_manifest(folder, CorpusManifest()), "is a corpus folder"),
        (lambda folder: save_adapter(folder, folder.parent / "gone"), "needs its base model"),
        (shutil.rmtree, "no such folder"),
    ],
)
def test_a_folder_that_is_no_model_is_refused(llama, tmp_path, spoil, message):
    folder = shutil.copytree(llama, tmp_path / "model")
    spoil(folder)
    with pytest.raises(InputError, match=message):
        check_local(str(folder))


def test_an_unknown_hub_id_is_refused(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="unknown model nobody/nothing"):
        check_local("nobody/nothing")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"num_hidden_layers": 3}, "its files lack 9 of the model's tensors"),
        ({"model_type": "homemade", "auto_map": {"AutoConfig": "code.Config"}}, "never runs.*-hf"),
    ],
)
def test_weights_that_cannot_load_fail_every_request(llama, tmp_path, change, message):
    config = shutil.copytree(llama, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    for failure in ask(config.parent, [Request("a", 1), Request("b", 1)]):
        with pytest.raises(InputError, match=message):
            raise failure


@pytest.mark.parametrize(
    ("options", "message"),
    [({"device": "cuda:99"}, "CUDA devices"), ({"device": "gpu"}, "unknown device"), ({"dtype": "int4"}, "dtype")],
)
def test_a_device_or_dtype_that_is_not_there_is_refused(llama, options, message):
    with pytest.raises(InputError, match=message):
        opened(llama, **options)


@pytest.mark.parametrize(
    ("device", "flag", "dtype"),
    [
        ("cpu", "avx2", "float32"),
        ("cpu", "avx512_bf16", "bfloat16"),
        ("cpu", "amx_bf16", "bfloat16"),
        ("cuda", "avx2", "bfloat16"),
    ],
)
def test_the_default_dtype_is_the_one_the_device_is_fast_at(monkeypatch, device, flag, dtype):
    monkeypatch.setattr(hardware, "cpu_flags", lambda: {flag})
    assert hardware.dtype_name(None, device) == dtype


def test_two_models_that_start_together_load_one_after_the_other(tmp_path, monkeypatch):
    from formatmix.models.local.runner import Runner

    load, loading, most_at_once = Runner.load, [], []

    def watched(setup):
        loading.append(setup)
        time.sleep(0.2)
        most_at_once.append(len(loading))
        runner = load(setup)
        loading.pop()
        return runner

    async def ask_both():
        models = [open_local(save_tiny_model(tmp_path / name), name=name) for name in ("one", "two")]
        await asyncio.gather(*(model.ask(Request("Hi", 1)) for model in models))
        await asyncio.gather(*(model.close() for model in models))

    monkeypatch.setattr(Runner, "load", watched)
    asyncio.run(ask_both())
    assert most_at_once == [1, 1]
