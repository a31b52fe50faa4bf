"""Log figures to TensorBoard, Weights & Biases or MLflow, through accelerate's trackers."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.core.progress import log

_PROJECT = "formatmix"


def _tensorboard(folder: Path, name: str, config: Mapping[str, JsonValue]) -> dict[str, Any]:
    # A resumed run continues its curve, and a run with other settings in the same folder starts another.
    return {"run_name": digest(config)[:8], "logging_dir": folder / "tensorboard"}


def _wandb(folder: Path, name: str, config: Mapping[str, JsonValue]) -> dict[str, Any]:
    # accelerate passes its `run_name` on as the project.
    return {"run_name": os.environ.get("WANDB_PROJECT", _PROJECT), "name": name}


def _mlflow(folder: Path, name: str, config: Mapping[str, JsonValue]) -> dict[str, Any]:
    return {"experiment_name": _PROJECT, "run_name": name}


_TRACKER_ARGUMENTS = {"tensorboard": _tensorboard, "wandb": _wandb, "mlflow": _mlflow}
"""By the name that accelerate and PyPI both give the tracker."""


def check_trackers(names: Sequence[str]) -> None:
    """Refuse a tracker that is unknown or not installed. Imports none of them."""
    for name in names:
        if name not in _TRACKER_ARGUMENTS:
            raise InputError(f"--report-to takes {', '.join(_TRACKER_ARGUMENTS)}, not {name!r}")
        if find_spec(name) is None:
            raise InputError(f"--report-to {name} needs its package: pip install {name}")


class Trackers:
    """The trackers of one run. One that fails later is dropped with a warning, so that no training is lost to it."""

    def __init__(self) -> None:
        self.started: list[Any] = []

    def log(self, figures: Mapping[str, float], step: int | None = None) -> None:
        self._call_each("log", dict(figures), step=step)

    def finish(self) -> None:
        self._call_each("finish")

    def _call_each(self, method: str, *arguments: object, **keywords: object) -> None:
        for tracker in list(self.started):
            try:
                getattr(tracker, method)(*arguments, **keywords)
            except Exception as error:  # Each service raises errors of its own.
                log.warning("%s failed, and gets no more figures: %s", tracker.name, error)
                self.started.remove(tracker)


@contextmanager
def tracking(names: Sequence[str], folder: Path, config: Mapping[str, JsonValue]) -> Iterator[Trackers]:
    """Start a run in each named tracker. It is named after `folder`, which also holds TensorBoard's files."""
    trackers = Trackers()
    try:
        for name in dict.fromkeys(names):
            trackers.started.append(_start(name, folder, config))
        yield trackers
    finally:
        trackers.finish()


def _start(name: str, folder: Path, config: Mapping[str, JsonValue]) -> Any:
    from accelerate import PartialState
    from accelerate.tracking import LOGGER_TYPE_TO_CLASS

    # accelerate's trackers refuse to work before its state exists.
    PartialState()
    # A study's models are all in folders such as job/models/full, so the last part alone would not tell them apart.
    run_name = "/".join(folder.resolve().parts[1:][-3:])
    try:
        tracker = LOGGER_TYPE_TO_CLASS[name](**_TRACKER_ARGUMENTS[name](folder, run_name, config))
        tracker.start()
        tracker.store_init_configuration({key: value for key, value in config.items() if value is not None})
    except Exception as error:  # Each service raises errors of its own.
        raise InputError(f"cannot log to {name}: {error}") from None
    return tracker
