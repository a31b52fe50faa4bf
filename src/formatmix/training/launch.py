"""Start `formatmix train` under torchrun, on this machine."""

import shlex
import subprocess
import sys
from pathlib import Path

from formatmix.core.errors import IncompleteError
from formatmix.models.session import Session
from formatmix.pretrained.hardware import release_gpu_memory
from formatmix.training.job import TrainSettings
from formatmix.training.train import train_command

_STANDARD_ERROR = 2


def launch(processes: int, mix: Path, model: str, out: Path, settings: TrainSettings, session: Session) -> None:
    torchrun = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={processes}"]
    train = shlex.split(train_command(mix, model, out, settings, session)) + ["--overwrite"] * settings.overwrite
    # The built-in engine may just have run in this process, and the training processes need its memory.
    release_gpu_memory()
    if subprocess.run([sys.executable, "-m", *torchrun, "-m", *train], stdout=_STANDARD_ERROR).returncode:
        raise IncompleteError(f"training {out} failed, for the cause shown above; the same command resumes")
