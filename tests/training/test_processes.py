"""What the parent and each training process hold in memory under --processes."""

import subprocess
from types import SimpleNamespace

import pytest
import torch
from torch import distributed

from formatmix import Recipe, Session
from formatmix.pretrained.weights import locate
from formatmix.training import fit
from formatmix.training.job import TrainSettings
from formatmix.training.launch import launch
from formatmix.training.parallel import World
from tests.tiny_models import tiny_model

pytestmark = pytest.mark.slow


def test_the_parent_gives_up_its_gpu_memory_before_it_starts_the_processes(tmp_path, monkeypatch):
    events = []
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: events.append("released"))
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: events.append("started") or SimpleNamespace(returncode=0))
    launch(2, tmp_path / "mix", "model", tmp_path / "out", TrainSettings(), Session())
    assert events == ["released", "started"]


def test_under_fsdp_a_process_holds_only_its_own_share_in_float32(tmp_path):
    from torch.testing._internal.distributed.fake_pg import FakeStore

    tiny_model().bfloat16().save_pretrained(tmp_path)
    job = SimpleNamespace(base=locate(str(tmp_path)), recipe=Recipe(full=True, parallel="fsdp"))
    world = World(torch.device("cpu"), rank=0, size=2)
    model = fit._load(job, world, torch.bfloat16)
    assert {weight.dtype for weight in model.parameters()} == {torch.bfloat16}
    distributed.init_process_group("fake", store=FakeStore(), rank=0, world_size=2)
    try:
        shares = [weight.to_local() for weight in world.spread(model, "fsdp").parameters()]
    finally:
        distributed.destroy_process_group()
    assert {share.dtype for share in shares} == {torch.float32}
    assert sum(share.numel() for share in shares) == pytest.approx(model.num_parameters() / 2, rel=0.01)
