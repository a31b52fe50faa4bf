import asyncio
import os
import resource
import signal
import socket
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from formatmix.core.errors import InputError
from formatmix.models.local import open_local
from formatmix.models.protocol import Request
from formatmix.models.session import Session
from formatmix.pretrained.chat import Chat
from formatmix.storage.store import peek_manifest
from formatmix.training.learner import Learner
from formatmix.training.recipe import Recipe
from formatmix.training.train import train
from tests.samples import SMALL_MODEL, sum_corpus
from tests.tiny_models import FALLBACK, TEMPLATE, save_tiny_model
from tests.training.rows import ROWS, row, write_mix

pytestmark = pytest.mark.slow

SHORT = Recipe(batch_size=4, epochs=2)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"), tie_word_embeddings=True)


@pytest.fixture
def mix(tmp_path):
    return write_mix(tmp_path / "mix")


def contents(folder):
    """The folder's files, apart from its own path in the recorded command."""
    return {path.name: path.read_bytes().replace(f"--out {folder}".encode(), b"") for path in folder.iterdir()}


def replies(weights, *prompts):
    """As evaluation gets them."""

    async def ask():
        model = open_local(str(weights), name="model", dtype="float32")
        try:
            return await asyncio.gather(*(model.ask(Request(prompt, max_tokens=12)) for prompt in prompts))
        finally:
            await model.close()

    return [(reply.text.strip(), reply.finish_reason) for reply in asyncio.run(ask())]


def interrupt_after(monkeypatch, steps):
    """Press Ctrl-C once, in the backward pass that follows so many steps."""
    find_gradients = Learner.find_gradients

    def interrupted(self, batch):
        found = find_gradients(self, batch)
        if len(self.losses) == steps:
            monkeypatch.setattr(Learner, "find_gradients", find_gradients)
            raise KeyboardInterrupt
        return found

    monkeypatch.setattr(Learner, "find_gradients", interrupted)


def test_a_real_model_learns_its_replies_and_to_stop(tmp_path):
    facts = {"Describe the sky.": "green", "Describe the sea.": "dry"}
    mix = write_mix(tmp_path / "mix", [row(*fact) for fact in facts.items()])
    before = replies(SMALL_MODEL, *facts)
    out = train(mix, SMALL_MODEL, tmp_path / "out", recipe=Recipe(epochs=12, learning_rate=1e-3))

    losses = peek_manifest(out).summary["losses"]
    assert losses[-1] < losses[0] / 10
    assert [reason for _, reason in before] == ["length", "length"]
    assert replies(out, *facts) == [("green", "stop"), ("dry", "stop")]


@pytest.mark.parametrize(
    ("architecture", "template", "full"), [("llama", None, False), ("llama", None, True), (FALLBACK, TEMPLATE, False)]
)
def test_a_result_answers_and_stops_from_any_working_folder(architecture, template, full, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_tiny_model(Path("base"), architecture, template=template)
    mix = write_mix(Path("mix"), [row("up", "down"), row("left", "right")])
    train(mix, "base", "out", full=full, recipe=Recipe(epochs=40, learning_rate=1e-2))

    monkeypatch.chdir(mix)
    assert replies("../out", "up", "left") == [("down", "stop"), ("right", "stop")]
    summary = peek_manifest(tmp_path / "out").summary
    assert summary["path"] == ("plain" if architecture == FALLBACK else "tree")
    assert (FALLBACK in str(summary["plain_reason"])) == (architecture == FALLBACK)


def test_the_command_takes_a_configured_name_with_its_options(cli, mix, tmp_path):
    base = save_tiny_model(tmp_path / "base", template=TEMPLATE + "{{ '!' if enable_thinking is false }}")
    (tmp_path / "models.toml").write_text(f"[models.quick]\nmodel = '{base}'\nthinking = false\n")
    result = cli("train", mix, "--model", "quick", "--config", tmp_path / "models.toml", "--out", tmp_path / "out")
    assert result.code == 0
    assert "9 rows in 1 steps" in result.out and "mcq" in result.out
    assert Chat.load(str(tmp_path / "out")).prompt_ids(["Q"]) == Chat.load(base, thinking=False).prompt_ids(["Q"])
    assert Chat.load(str(tmp_path / "out"), thinking=True).prompt_ids(["Q"]) == Chat.load(base).prompt_ids(["Q"])


@pytest.mark.parametrize("full", [False, True])
def test_ctrl_c_and_a_repeat_give_the_files_of_an_unbroken_run(full, tiny, mix, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO", "formatmix")
    unbroken = train(mix, tiny, tmp_path / "unbroken", full=full, recipe=SHORT)
    interrupt_after(monkeypatch, 4)
    with pytest.raises(KeyboardInterrupt):
        train(mix, tiny, tmp_path / "out", full=full, recipe=SHORT)
    with pytest.raises(InputError, match="unfinished"):
        replies(tmp_path / "out", "Q")

    assert contents(train(mix, tiny, tmp_path / "out", full=full, recipe=SHORT)) == contents(unbroken)
    assert "resuming after step 4" in caplog.text


def test_so_do_a_kill_and_a_repeat(cli, tiny, mix, tmp_path):
    command = ["train", mix, "--model", tiny, "--epochs", "20", "--batch-size", "4", "--out"]
    out = tmp_path / "out"
    with subprocess.Popen([sys.executable, "-m", "formatmix", *command, out, "--checkpoint-seconds", "0"]) as process:
        while process.poll() is None and not (out / "checkpoint.pt").exists():
            time.sleep(0.005)
        process.kill()
    assert process.returncode == -signal.SIGKILL

    assert "resuming after step" in cli(*command, out).err
    cli(*command, tmp_path / "unbroken")
    assert contents(out) == contents(tmp_path / "unbroken")


@pytest.mark.parametrize("damaged", [False, True])
def test_a_checkpoint_of_another_run_or_a_damaged_one_is_not_resumed(damaged, tiny, mix, tmp_path, monkeypatch):
    out = tmp_path / "out"
    interrupt_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        train(mix, tiny, out, seed=0 if damaged else 1, recipe=SHORT)
    if damaged:
        (out / "checkpoint.pt").write_bytes((out / "checkpoint.pt").read_bytes()[:5000])
    assert contents(train(mix, tiny, out, recipe=SHORT)) == contents(train(mix, tiny, tmp_path / "new", recipe=SHORT))


@pytest.mark.parametrize("checkpoint_seconds", [0, 1000])
def test_a_full_disk_is_one_message_and_a_repeat_finishes(checkpoint_seconds, cli, tiny, mix, tmp_path):
    command = ["train", mix, "--model", tiny, "--out", tmp_path / "out", "--checkpoint-seconds", checkpoint_seconds]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, limits[1]))
    try:
        result = cli(*command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (result.code, result.err.count("\n")) == (3, 1)
    assert cli(*command).code == 0


def test_a_finished_result_returns_without_torch(tiny, mix, tmp_path):
    train(mix, tiny, tmp_path / "out", session=Session(device="cpu"))
    script = (
        "import sys, formatmix.cli as cli; assert cli.dispatch(sys.argv[1:]) == 0; assert 'torch' not in sys.modules"
    )
    arguments = ["train", mix, "--model", tiny, "--out", tmp_path / "out", "--micro-batch-tokens", "50"]
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)


def test_a_changed_mix_base_setting_or_result_is_trained_again(mix, tmp_path):
    base, out = save_tiny_model(tmp_path / "base"), tmp_path / "out"

    def adapter(**settings):
        return (train(mix, base, out, **settings) / "adapter_model.safetensors").read_bytes()

    adapters = [adapter(), adapter(seed=1), adapter(recipe=Recipe(learning_rate=5e-3))]
    write_mix(mix, ROWS[1:])
    adapters.append(adapter())
    save_tiny_model(base, seed=1)
    adapters.append(adapter())
    assert len(set(adapters)) == 5
    (out / "adapter_model.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="--overwrite"):
        adapter()
    assert adapter(overwrite=True) == adapters[-1]


def test_an_adapter_whose_base_was_replaced_is_refused(cli, mix, tmp_path):
    base = Path(save_tiny_model(tmp_path / "base"))
    adapter = train(mix, base, tmp_path / "adapter")
    evaluate = ("eval", sum_corpus(tmp_path / "corpus", test=1).path, "--model", adapter, "--max-tokens", 1, "--out")
    (base / "results.json").write_text("{}")
    assert cli(*evaluate, tmp_path / "run", "--judge", "none").code == 0
    save_tiny_model(base, seed=1)
    for command in (evaluate, ("train", mix, "--model", adapter, "--full", "--out")):
        shown = cli(*command, tmp_path / "refused")
        assert (shown.code, "holds other weights" in shown.err) == (2, True)


@pytest.mark.parametrize(("umask", "mode", "full"), [(0o022, 0o644, False), (0o007, 0o660, True)])
def test_saved_weights_follow_the_umask(umask, mode, full, tiny, mix, tmp_path):
    earlier = os.umask(umask)
    try:
        out = train(mix, tiny, tmp_path / "out", recipe=Recipe(full=full, seed=1))
    finally:
        os.umask(earlier)
    assert {stat.S_IMODE(path.stat().st_mode) for path in out.iterdir()} == {mode}
    assert (peek_manifest(out).settings.seed, peek_manifest(out).settings.full) == (1, full)


def test_full_weights_replace_an_adapter_even_across_a_crash(tiny, mix, tmp_path, monkeypatch):
    out = train(mix, tiny, tmp_path / "out")
    (out / "notes.md").write_text("mine")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        unlink = Path.unlink
        patched.setattr(
            Path, "unlink", lambda path, **options: unlink(path, **options) if options else signal.raise_signal(2)
        )
        train(mix, tiny, out, full=True)
    assert not peek_manifest(out).complete

    train(mix, tiny, out, full=True)
    assert contents(out) == {**contents(train(mix, tiny, tmp_path / "new", full=True)), "notes.md": b"mine"}


def test_an_adapter_is_a_base_for_full_training_only(tiny, mix, tmp_path):
    adapter = train(mix, tiny, tmp_path / "adapter", recipe=Recipe(learning_rate=1e-2))
    with pytest.raises(InputError, match="adapters do not stack"):
        train(mix, adapter, tmp_path / "out")
    first, second = (
        peek_manifest(path).summary for path in (adapter, train(mix, adapter, tmp_path / "out", full=True))
    )
    assert second["losses"][0] < first["losses"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing --model {model} --out out", "missing is not a mix folder"),
        ("empty --model {model} --out out", "empty has no rows"),
        ("long --model {model} --out out", "too long for the model's 1,024 tokens"),
        ("mix --model ./nowhere --out out", "unknown model"),
        ("mix --model {model} --out theirs", "files that formatmix did not write"),
        ("mix --model {model} --out mix", "holds a mix"),
        ("mix --model out --out out --full", "is the model to be trained"),
        ("mix --model {model} --out out --dtype float16", "train in bfloat16 or float32"),
        ("mix --model {model} --out out --batch-size 0", "--batch-size must be above 0"),
        ("mix --model {model} --out out --epochs 5 --learning-rate 1e30", "lower --learning-rate"),
    ],
)
def test_bad_input_is_one_message_and_changes_no_file(arguments, message, cli, tiny, mix, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(mix, tiny, "out")
    write_mix(Path("empty"), [])
    write_mix(Path("long"), [row("x" * 2000, "y")])
    Path("theirs").mkdir()
    Path("theirs/model.safetensors").write_text("theirs")
    before = [contents(Path(name)) for name in ("out", "theirs", "mix")]

    result = cli("train", *arguments.format(model=tiny).split())
    assert (result.code, result.err.count("\n")) == (2, 1)
    assert message in result.err
    assert [contents(Path(name)) for name in ("out", "theirs", "mix")] == before


def test_a_served_model_is_refused(cli, mix, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/v1"
        result = cli("train", mix, "--model", f"served@{url}", "--out", tmp_path / "out")
    assert result.code == 2
    assert "is behind a server" in result.err


@pytest.mark.parametrize(("parallel", "full"), [("ddp", False), ("fsdp", False), ("fsdp", True)])
def test_two_processes_resume_one_and_end_with_its_losses_and_weights(parallel, full, tiny, mix, tmp_path, monkeypatch):
    # Every third batch has one row, so one process has none.
    recipe = Recipe(batch_size=4, epochs=3, learning_rate=1e-3)
    alone = train(mix, tiny, tmp_path / "alone", full=full, recipe=recipe, session=Session(dtype="float32"))
    interrupt_after(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        train(mix, tiny, tmp_path / "two", full=full, recipe=recipe, session=Session(dtype="float32"))

    torchrun = "-m torch.distributed.run --nproc-per-node 2 --standalone --local-addr 127.0.0.1 -m formatmix train"
    flags = "--batch-size 4 --epochs 3 --learning-rate 1e-3 --dtype float32 --device cpu --micro-batch-tokens 50"
    flags += f" --parallel {parallel} --checkpoint-seconds 0 --activation-checkpointing" + " --full" * full
    command = [sys.executable, *torchrun.split(), mix, "--model", tiny, "--out", tmp_path / "two", *flags.split()]
    finished = subprocess.run(command, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    assert finished.stderr.count("resuming after step 1") == finished.stdout.count("9 rows") == 1

    one, two = (peek_manifest(folder).summary for folder in (alone, tmp_path / "two"))
    assert two["processes"] == 2
    assert two["losses"] == pytest.approx(one["losses"], rel=1e-5)
    name = "model.safetensors" if full else "adapter_model.safetensors"
    torch.testing.assert_close(load_file(tmp_path / "two" / name), load_file(alone / name), rtol=0, atol=1e-4)
    assert replies(tmp_path / "two", "What is ice?") == replies(alone, "What is ice?")
