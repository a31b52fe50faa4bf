"""Time commands against each other as whole processes."""

import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import numpy as np
import psutil

Command = Callable[[Path], Sequence[object]]
"""Given an empty folder to write in, the arguments to run."""

FORMATMIX = (sys.executable, "-m", "formatmix")
_SECONDS_BETWEEN_SAMPLES = 0.2


class CommandFailed(SystemExit):
    """Unless it is caught, it ends the benchmark with the command's output."""


@dataclass
class Timing:
    """One command's rounds."""

    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    """The most that the process and its children held together, in any round."""
    gpu_busy: list[list[float]] = field(default_factory=list)
    """For each round, samples of the share of time in which the GPU ran a kernel."""

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def gpu_idle(self, *, at_work: bool) -> float | None:
        """The share of time that the GPU was idle. `at_work` leaves out what precedes or follows all of its work."""
        rounds = map(np.trim_zeros, self.gpu_busy) if at_work else self.gpu_busy
        samples = [sample for each in rounds for sample in each]
        return 1 - statistics.fmean(samples) if samples else None


def compare(
    commands: Mapping[str, Command], *, rounds: int, work: Path, packages: Iterable[str] = (), device: str = "cpu"
) -> dict[str, Timing]:
    """Run the commands in turn, `rounds` times, and print a table with ratios to the first.

    Each run has an empty reply cache. What a command wrote in its last round stays in `work / name`.
    """
    timings = {name: Timing() for name in commands}
    for number in range(1, rounds + 1):
        for name, command in commands.items():
            timing = timings[name]
            with _watching_gpu(device) as gpu_busy:
                seconds, peak = measure(command(_emptied(work / name)))
            timing.seconds.append(seconds)
            timing.peak_bytes = max(timing.peak_bytes, peak)
            timing.gpu_busy.append(gpu_busy)
            print(f"round {number} of {rounds}: {name} took {seconds:.1f} s", file=sys.stderr, flush=True)
    print(machine(packages), table(timings), sep="\n\n", flush=True)
    return timings


def at_best_batch_size(
    name: str, command: Callable[[int, Path], Sequence[object]], sizes: Sequence[int], work: Path
) -> Command:
    """Run a peer once at each batch size, and keep the fastest. A size may fail, as one that exhausts the memory."""
    seconds: dict[int, float] = {}
    for size in sizes if len(sizes) > 1 else ():
        try:
            seconds[size], _ = measure(command(size, _emptied(work / "trial")))
        except CommandFailed as failure:
            print(f"{name} failed at batch size {size}: {str(failure).strip().splitlines()[-1]}", flush=True)
    # If all failed, the rounds will show why.
    best = min(seconds, key=seconds.__getitem__, default=min(sizes))
    trials = ", ".join(f"{size} took {taken:.1f} s" for size, taken in seconds.items())
    print(f"{name} runs at batch size {best}" + (f": {trials}" if trials else ""), flush=True)
    return partial(command, best)


def measure(arguments: Sequence[object]) -> tuple[float, int]:
    """Run one command with an empty reply cache and no judge. Returns its seconds and its peak resident bytes."""
    words = [str(argument) for argument in arguments]
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as output:
        # A judge would take longer than the work that is timed. The task that lm-eval runs would call it too.
        environment = os.environ | {"FORMATMIX_CACHE": cache, "FORMATMIX_JUDGE": "none"}
        start = time.perf_counter()
        process = psutil.Popen(words, stdout=output, stderr=subprocess.STDOUT, env=environment)
        with _sampling(partial(_resident_bytes, process)) as sizes:
            _, status = os.waitpid(process.pid, 0)
            seconds = time.perf_counter() - start
        if status:
            output.seek(0)
            raise CommandFailed(f"{' '.join(words)} failed:\n{output.read().decode(errors='replace')[-4000:]}")
    return seconds, int(max(sizes, default=0))


def _emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


@contextmanager
def _sampling(read: Callable[[], float]) -> Iterator[list[float]]:
    """Fill a list with readings while the block runs. A reading that fails is left out."""
    ended = threading.Event()
    samples: list[float] = []

    def sample() -> None:
        while not ended.is_set():
            with suppress(psutil.Error, OSError, ValueError):
                samples.append(read())
            ended.wait(_SECONDS_BETWEEN_SAMPLES)

    thread = threading.Thread(target=sample, daemon=True)
    thread.start()
    try:
        yield samples
    finally:
        ended.set()
        thread.join()


def _resident_bytes(process: psutil.Process) -> float:
    return float(sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))


def _watching_gpu(device: str) -> AbstractContextManager[list[float]]:
    return nullcontext([]) if device == "cpu" else _sampling(partial(_gpu_busy, device))


def _gpu_busy(device: str) -> float:
    """The share of the driver's last sampling period in which the GPU ran a kernel."""
    index = int(device.partition(":")[2] or 0)
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpu = visible.split(",")[index] if visible else index
    query = ["nvidia-smi", f"--id={gpu}", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
    return float(subprocess.run(query, capture_output=True, text=True).stdout) / 100


def table(timings: Mapping[str, Timing]) -> str:
    first, reference = next(iter(timings.items()))
    has_gpu = any(samples for timing in timings.values() for samples in timing.gpu_busy)
    heads = ["", "median s", "range s", "rounds", f"time over {first}'s", "peak MB"]
    heads += ["GPU idle", "GPU idle between its first and last work"] if has_gpu else []
    rows = [heads, ["---"] * len(heads)]
    for name, timing in timings.items():
        row = [name, f"{timing.median:.1f}", f"{min(timing.seconds):.1f} to {max(timing.seconds):.1f}"]
        row += [str(len(timing.seconds)), f"{timing.median / reference.median:.2f}", f"{timing.peak_bytes / 1e6:,.0f}"]
        idle = [timing.gpu_idle(at_work=False), timing.gpu_idle(at_work=True)] if has_gpu else []
        rows.append(row + ["" if share is None else f"{share:.0%}" for share in idle])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def machine(packages: Iterable[str] = ()) -> str:
    """The CPU, and the versions of Python, formatmix and those of the packages that are installed."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    flags = [flag for flag in ("avx2", "avx512f", "avx512_bf16", "amx_bf16") if flag in fields.get("flags", "").split()]
    versions = [f"Python {platform.python_version()}"]
    for package in ("formatmix", *packages):
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    cpu = [fields.get("model name", platform.processor()), f"{os.cpu_count()} cores", *flags]
    return f"{', '.join(cpu)}; {', '.join(versions)}"
