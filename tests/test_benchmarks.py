import os
import re
import sys
from pathlib import Path

import pytest

from benchmarks import gpu, harness, host

pytestmark = pytest.mark.slow


def rows(out):
    return re.findall(r"^\| (\S[^|]*) \| \d", out, re.M)


def test_the_gpu_benchmark_runs_on_a_cpu_at_its_tiny_size(capsys, monkeypatch):
    pytest.importorskip("trl")
    monkeypatch.chdir(Path(__file__).parents[1])
    # In bfloat16, rounding decides too many near ties of a random model.
    gpu.main(["--tiny", "--device", "cpu", "--dtype", "float32", "--rounds", "1", "--jobs", "few-shot", "training"])
    out = capsys.readouterr().out
    assert rows(out) == ["formatmix", "generate", "formatmix", "TRL sorted+malloc"]
    assert int(re.search(r"generate gave the same reply to (\d+) of 360 prompts", out)[1]) > 350


def test_a_peer_gets_the_fastest_batch_size_that_works(tmp_path, monkeypatch, capsys):
    def measure(arguments):
        if arguments[0] == 512:
            raise harness.CommandFailed("peer failed:\nout of memory")
        return {64: 9.0, 128: 4.0, 256: 5.0}[arguments[0]], 0

    monkeypatch.setattr(harness, "measure", measure)
    command = harness.at_best_batch_size("peer", lambda size, out: [size, out], [64, 128, 256, 512], tmp_path)
    assert command("folder") == [128, "folder"]
    assert "peer failed at batch size 512: out of memory" in capsys.readouterr().out


def test_the_share_of_time_that_the_chosen_gpu_is_idle_is_printed(tmp_path, monkeypatch, capsys):
    program = tmp_path / "nvidia-smi"
    program.write_text('#!/bin/sh\nif [ "$1" = --id=5 ]; then echo 75; else echo 0; fi\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,5")
    harness.compare({"nothing": lambda _: [sys.executable, "-c", ""]}, rounds=1, work=tmp_path, device="cuda:1")
    assert capsys.readouterr().out.endswith("| 25% | 25% |\n")

    timing = harness.Timing(gpu_busy=[[0, 0, 1, 0, 0.5, 0]])
    assert (timing.gpu_idle(at_work=False), timing.gpu_idle(at_work=True)) == (0.75, 0.5)


def test_the_host_benchmark_runs(capsys, monkeypatch):
    monkeypatch.setattr(host, "_ROWS_OF_LOGITS", 2)
    host.main(["--replies", "100", "--steps", "3", "--rounds", "1"])
    assert rows(capsys.readouterr().out) == ["greedy", "sampled", "sampled, top-p 0.95"] * 2
