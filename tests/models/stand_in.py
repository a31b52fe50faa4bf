"""Puts `engine_stand_in.py` on the PATH as `vllm` and `sglang`, and makes model folders for it."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from safetensors.numpy import save_file


@pytest.fixture
def engine(tmp_path, monkeypatch):
    notes = tmp_path / "notes.jsonl"
    notes.touch()
    for name in ("vllm", "sglang"):
        stand_in = Path(__file__).with_name("engine_stand_in.py")
        (tmp_path / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{stand_in}" {name} "$@"\n')
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_NOTES", str(notes))

    def noted(kind):
        return [line for line in map(json.loads, notes.read_text().splitlines()) if kind in line]

    found = SimpleNamespace(
        starts=lambda: noted("arguments"),
        commands=lambda: [" ".join(start["arguments"]) + " " for start in noted("arguments")],
        requests=lambda: [line["request"] for line in noted("request")],
        alive=lambda: [pid for start in noted("pids") for pid in start["pids"] if is_alive(pid)],
    )
    yield found
    assert found.alive() == []


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def weights(folder, base=None, rank=4, template="{{ messages }}", **config):
    """Only what formatmix itself reads of a model or an adapter."""
    folder.mkdir(exist_ok=True)
    if base:
        (folder / "adapter_config.json").write_text(json.dumps({"base_model_name_or_path": base, "r": rank}))
        save_file({"model.layers.0.q_proj.lora_A.weight": np.zeros(1)}, folder / "adapter_model.safetensors")
    else:
        (folder / "config.json").write_text(json.dumps({"model_type": "llama", "dtype": "bfloat16", **config}))
        (folder / "chat_template.jinja").write_text(template)
    (folder / "model.safetensors").write_text(folder.name)
    return str(folder)
