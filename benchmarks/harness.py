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
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import psutil

Command = Callable[[Path], Sequence[object]]
"""Given an empty folder to write in, the arguments to run."""

FORMATMIX = (sys.executable, "-m", "formatmix")
_SECONDS_BETWEEN_SAMPLES = 0.2


@dataclass
class Timing:
    """One command's rounds."""

    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    """The most that the process and its children held together, in any round."""

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)


def compare(
    commands: Mapping[str, Command], *, rounds: int, work: Path, packages: Iterable[str] = ()
) -> dict[str, Timing]:
    """Run the commands in turn, `rounds` times, and print a table with ratios to the first.

    Each run has an empty reply cache. What a command wrote in its last round stays in `work / name`.
    """
    timings = {name: Timing() for name in commands}
    for number in range(1, rounds + 1):
        for name, command in commands.items():
            folder = work / name
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            seconds, peak = measure(command(folder))
            timings[name].seconds.append(seconds)
            timings[name].peak_bytes = max(timings[name].peak_bytes, peak)
            print(f"round {number} of {rounds}: {name} took {seconds:.1f} s", file=sys.stderr, flush=True)
    print(machine(packages), table(timings), sep="\n\n", flush=True)
    return timings


def measure(arguments: Sequence[object]) -> tuple[float, int]:
    """Run one command with an empty reply cache. Returns its seconds and its peak resident bytes."""
    words = [str(argument) for argument in arguments]
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        process = psutil.Popen(
            words, stdout=output, stderr=subprocess.STDOUT, env=os.environ | {"FORMATMIX_CACHE": cache}
        )
        ended, samples = threading.Event(), [0]
        sampler = threading.Thread(target=_sample, args=(process, ended, samples), daemon=True)
        sampler.start()
        _, status = os.waitpid(process.pid, 0)
        seconds = time.perf_counter() - start
        ended.set()
        sampler.join()
        if status:
            output.seek(0)
            sys.exit(f"{' '.join(words)} failed:\n{output.read().decode(errors='replace')[-4000:]}")
    return seconds, max(samples)


def _sample(process: psutil.Process, ended: threading.Event, samples: list[int]) -> None:
    while True:
        with suppress(psutil.Error):
            samples.append(sum(member.memory_info().rss for member in (process, *process.children(recursive=True))))
        if ended.wait(_SECONDS_BETWEEN_SAMPLES):
            return


def table(timings: Mapping[str, Timing]) -> str:
    first, reference = next(iter(timings.items()))
    lines = [f"| | median s | range s | rounds | time over {first}'s | peak MB |", "|---|---|---|---|---|---|"]
    lines += [
        f"| {name} | {timing.median:.1f} | {min(timing.seconds):.1f} to {max(timing.seconds):.1f} "
        f"| {len(timing.seconds)} | {timing.median / reference.median:.2f} | {timing.peak_bytes / 1e6:,.0f} |"
        for name, timing in timings.items()
    ]
    return "\n".join(lines)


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
