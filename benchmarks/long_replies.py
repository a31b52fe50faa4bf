"""The CPU time and peak memory of `eval` and `compare` on a reasoning model's long replies.

A loopback server gives the replies: random words of the bundled bank between reasoning tags, and then the answer.
"""

import argparse
import os
import random
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import FORMATMIX, machine
from formatmix.banks import BUNDLED
from tests.samples import sum_corpus
from tests.scripted_server import ScriptedServer


def cpu_and_memory(arguments: Sequence[object], cache: Path) -> str:
    """What one formatmix command used, with its start-up. CPU time, unlike wall time, ignores the machine's load."""
    with tempfile.TemporaryFile() as output:
        words, environment = [*FORMATMIX, *map(str, arguments)], os.environ | {"FORMATMIX_CACHE": str(cache)}
        process = subprocess.Popen(words, stdout=output, stderr=subprocess.STDOUT, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            raise SystemExit(output.read().decode())
    return f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:,.0f} MB at the peak"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=725, help="each has 12 replies")
    parser.add_argument("--characters", type=int, nargs="+", default=[300, 30_000], help="the lengths of a reply")
    arguments = parser.parse_args()
    rng = random.Random(0)
    prose = " ".join(rng.choices(Path(BUNDLED).read_text("utf-8").split(), k=max(arguments.characters)))
    print(machine())

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        corpus = sum_corpus(folder / "corpus", test=arguments.items)
        targets = {variant.prompt: variant.target for variant in corpus.variants()}
        for length in arguments.characters:

            def reply(model: str, prompt: str, length: int = length) -> str:
                start = rng.randrange(len(prose) - length)
                answer = targets[prompt] if rng.random() < 0.8 else "I do not know."
                return f"<think>{prose[start : start + length]}</think>{answer}"

            runs = [folder / f"{model}-{length}" for model in ("first", "second")]
            print(f"\n{len(targets):,} replies of {length:,} characters")
            with ScriptedServer(reply) as server:
                for run in runs:
                    command = ["eval", corpus.path, "--model", server.spec(run.name), "--judge", "none", "--out", run]
                    print("eval:", cpu_and_memory(command, folder / "cache"), flush=True)
            print("compare:", cpu_and_memory(["compare", *runs], folder / "cache"), flush=True)


if __name__ == "__main__":
    main()
