"""Start `formatmix train` under torchrun, on this machine."""

import subprocess
import sys
from dataclasses import asdict
from os import fspath
from pathlib import Path

from formatmix.errors import IncompleteError
from formatmix.models.session import Session
from formatmix.training.recipe import Recipe

_STANDARD_ERROR = 2


def launch(
    processes: int, mix: Path, model: str, out: Path, *, full: bool, seed: int, recipe: Recipe, session: Session
) -> None:
    options = session.options(model)
    settings = asdict(recipe) | {"model": model, "out": out, "full": full, "seed": seed, "config": session.config}
    settings |= {"device": options.device, "dtype": options.dtype}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items() if value is not None]
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        f"--nproc-per-node={processes}",
    ]
    command = [sys.executable, *torchrun, "-m", "formatmix", "train", fspath(mix.absolute()), *flags]
    if subprocess.run(command, stdout=_STANDARD_ERROR).returncode:
        raise IncompleteError(f"training {out} failed, for the cause shown above; the same command resumes")
