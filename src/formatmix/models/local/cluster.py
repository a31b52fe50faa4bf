"""The same engine in Ray Data actors. Replies come back to this process, and so pass through its cache."""

import logging
import math
import os
import pickle
import site
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from huggingface_hub.constants import HF_HOME

from formatmix.core.errors import FormatmixError, IncompleteError, InputError
from formatmix.core.progress import log
from formatmix.models.local.backend import Arrivals, Results, Setup, StoppedError
from formatmix.models.protocol import Request
from formatmix.pretrained.process import tune_process

# A share is what one task answers, and so the most work that a lost worker takes with it.
_LARGEST_SHARE = 1024
_SHARES_A_WORKER = 4
_CORES_A_WORKER = 8
_QUIET_SECONDS = 0.5


@contextmanager
def connect(setup: Setup, address: str) -> Iterator["Cluster"]:
    """Join a cluster, or start one for `local`. A connection that the caller already has is used and left open."""
    # Ray prints its notices, such as a worker's death, to standard output, which is for results.
    with redirect_stdout(sys.stderr), ExitStack() as stack:
        environment = _private(Path(stack.enter_context(TemporaryDirectory()))) if address == "local" else {}
        with patch.dict(os.environ, environment):
            import ray

            if not ray.is_initialized():
                stack.callback(ray.shutdown)
                try:
                    ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
                except (ConnectionError, ValueError, RuntimeError) as error:
                    raise InputError(f"cannot reach a Ray cluster at {address}: {error}") from None
        yield Cluster(setup)


def _private(home: Path) -> dict[str, str]:
    """The environment in which Ray listens on loopback only, provided that it is imported there, and calls nobody."""
    # Without this file in its home, Ray asks the clouds' metadata addresses where it runs, even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    moved = {"HOME": str(home), "HF_HOME": HF_HOME, "PYTHONUSERBASE": site.getuserbase()}
    return moved | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


class Cluster:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._stopped = False

    def answer(self, arrivals: Arrivals) -> Results:
        import ray

        while jobs := _gather(arrivals):
            try:
                yield from self._map(jobs)
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise IncompleteError(f"Ray failed: {cause}. The same command resumes") from error

    def stop(self) -> None:
        self._stopped = True

    def _map(self, jobs: list[tuple[int, Request]]) -> Results:
        import ray

        workers, needs = _workers(self._setup.device, [node["Resources"] for node in ray.nodes() if node["Alive"]])
        size = min(_LARGEST_SHARE, math.ceil(len(jobs) / (workers * _SHARES_A_WORKER)))
        # Neighbours stay together, because they share their beginnings.
        shares = [{"jobs": pickle.dumps(jobs[start : start + size])} for start in range(0, len(jobs), size)]
        workers = min(workers, len(shares))
        log.info("asking %s on %d Ray workers", self._setup.name, workers)
        shared = ray.data.from_items(shares, override_num_blocks=len(shares))
        shared.context.enable_progress_bars = shared.context.print_on_execution_start = False
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        answered = shared.map_batches(
            _RayWorker,
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(
                min_size=1, max_size=workers, initial_size=workers, max_tasks_in_flight_per_actor=1
            ),
            fn_constructor_args=(self._setup, needs["num_cpus"]),
            **needs,
        )
        for batch in answered.iter_batches(batch_size=None, prefetch_batches=0):
            if self._stopped:
                raise StoppedError
            for results in map(pickle.loads, batch["results"]):
                if isinstance(results, FormatmixError):
                    raise results
                yield from results


class _RayWorker:
    def __init__(self, setup: Setup, threads: int) -> None:
        self._setup = replace(setup, device=setup.device.partition(":")[0])
        self._threads = threads
        self._runner: Any = None
        tune_process()

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        return {"results": np.array([pickle.dumps(self._answer(jobs)) for jobs in batch["jobs"]], dtype=object)}

    def _answer(self, pickled: bytes) -> object:
        """The results, or the error that is meant for the user. Ray would wrap that in a traceback."""
        import torch

        from formatmix.models.local.runner import Runner

        torch.set_num_threads(self._threads)
        once = iter([pickle.loads(pickled)])
        try:
            self._runner = self._runner or Runner.load(self._setup)
            return list(self._runner.answer(lambda: next(once, [])))
        except FormatmixError as error:
            return error


def _gather(arrivals: Arrivals) -> list[tuple[int, Request]]:
    """Wait until no more come, since each set of requests pays for starting the workers."""
    jobs = arrivals()
    while jobs:
        time.sleep(_QUIET_SECONDS)
        if not (more := arrivals()):
            break
        jobs += more
    return jobs


def _workers(device: str, nodes: list[dict[str, float]]) -> tuple[int, dict[str, int]]:
    """How many workers the cluster has room for, and what each takes."""
    if device != "cpu":
        if gpus := sum(int(node.get("GPU", 0)) for node in nodes):
            return gpus, {"num_cpus": 1, "num_gpus": 1}
        raise InputError("the Ray cluster has no GPU: try --device cpu")
    cores = [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]
    if not cores:
        raise InputError("the Ray cluster has no worker with a CPU")
    each = max(1, min(_CORES_A_WORKER, min(cores) // 2))
    return sum(count // each for count in cores), {"num_cpus": each}
