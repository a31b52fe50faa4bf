"""Time `formatmix train` against TRL's SFTTrainer, with the same rows, model, adapter, dtype and batch."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.arithmetic import matrix_rate
from benchmarks.harness import FORMATMIX, Command, at_best_batch_size, compare, measure
from formatmix.core.hashing import shuffled
from formatmix.pretrained.hardware import dtype_name
from formatmix.pretrained.loading import choose_dtype, load_model
from formatmix.storage.folders import Mix
from formatmix.storage.manifests import MixManifest, ModelManifest
from formatmix.storage.store import read_manifest, write_folder
from formatmix.training.lora import Adapted, add_adapters
from formatmix.training.recipe import Recipe

RECIPE = Recipe(batch_size=16)
PACKAGES = ("torch", "transformers", "trl", "peft")
# The allocator settings that formatmix gives itself. They are no setting of TRL's, but a user could export them.
KEEP_MEMORY = ("env", f"MALLOC_MMAP_THRESHOLD_={2**25}", f"MALLOC_TRIM_THRESHOLD_={2**27}", f"MALLOC_TOP_PAD_={2**26}")
PEFT_LAYERS = "peft-layers"
PEERS = ("sorted+malloc", "sorted", "padded", "padding-free", PEFT_LAYERS)


def whole_mix(bank: Path, strategy: str, work: Path) -> Mix:
    measure([*FORMATMIX, "build", bank, "--out", work / "corpus"])
    measure([*FORMATMIX, "mix", work / "corpus", "--strategy", strategy, "--out", work / "mix"])
    return Mix(work / "mix")


def sample(mix: Mix, size: int, work: Path) -> Path:
    """Rows drawn from the whole mix. A mix of few items would put an item's rows in one batch and flatter sharing."""
    rows = shuffled(mix.rows(), "benchmark")[:size]
    if len(rows) < size:
        sys.exit(f"the bank gives {len(rows):,} rows, and {size:,} are needed")
    write_folder(work / f"mix-{size}", MixManifest(), {"train.jsonl": rows})
    return work / f"mix-{size}"


def shared_flags(mix: Path, args: argparse.Namespace, out: Path) -> Sequence[object]:
    recipe = ("--batch-size", args.batch_size, "--rank", RECIPE.rank, "--learning-rate", RECIPE.peak_learning_rate)
    return (mix, "--model", args.model, "--device", args.device, "--dtype", args.dtype, "--out", out, *recipe)


def formatmix(mix: Path, args: argparse.Namespace, out: Path) -> Sequence[object]:
    return (*FORMATMIX, "train", *shared_flags(mix, args, out))


def with_peft_layers(mix: Path, args: argparse.Namespace, out: Path) -> Sequence[object]:
    return (sys.executable, "-m", "benchmarks.peft_layers", "train", *shared_flags(mix, args, out))


def trl(peer: str, mix: Path, args: argparse.Namespace, micro_batch: int, out: Path) -> Sequence[object]:
    layout, _, allocator = peer.partition("+")
    script = (sys.executable, "-m", "benchmarks.trl_peer", "--layout", layout, "--micro-batch", micro_batch)
    return (*(KEEP_MEMORY if allocator else ()), *script, *shared_flags(mix, args, out))


def multiply_adds(model: Any, tokens: int, targets: int) -> int:
    """What the linear layers need, attention aside. For dense models.

    A frozen layer has one product forwards and one backwards. An adapter has a third for its own gradient.
    The vocabulary and the last feed-forward block count only at targets.
    """
    add_adapters(model, RECIPE.rank, seed=0)
    last_block = f".{model.config.num_hidden_layers - 1}.mlp."
    total = 2 * model.get_output_embeddings().weight.numel() * targets
    for name, layer in model.named_modules():
        if isinstance(layer, Adapted):
            each = 2 * layer.weight.numel() + 3 * (layer.lora_A.numel() + layer.lora_B.numel())
            total += each * (targets if last_block in name else tokens)
    return total


def print_limit(trained: Path, seconds: float, model: str, dtype: str) -> None:
    summary = read_manifest(trained, ModelManifest).summary
    loaded = load_model(model, device="cpu", dtype=choose_dtype(dtype, "cpu"))
    rate = matrix_rate(loaded)
    needed = multiply_adds(loaded, summary["computed_tokens"], summary["target_tokens"])
    print(
        f"\n{model}, {dtype}: {summary['rows']:,} rows, {summary['tokens']:,} tokens, "
        f"{summary['computed_tokens']:,} computed, {summary['target_tokens']:,} targets.\n"
        f"The arithmetic limit is {needed / rate:.1f} s ({needed / 1e9:,.0f} G multiply-adds at {rate / 1e9:.0f} G a "
        f"second); formatmix takes {seconds * rate / needed:.2f} times that, start-up included."
    )


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bank", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--strategy", choices=("full", "mcq"), default="full")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--batch-size", type=int, default=RECIPE.batch_size)
    parser.add_argument(
        "--micro-batch", type=int, nargs="+", help="the rows that TRL computes at once; of several, it gets its fastest"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", help="by default the one that the device is fast at")
    parser.add_argument(
        "--peers", nargs="+", choices=PEERS, default=PEERS[:1], help="TRL's settings, or our trainer with peft's layers"
    )
    parser.add_argument("--scaling", action="store_true", help="run formatmix alone, on the rows and on ten times them")
    args = parser.parse_args(arguments)
    args.dtype = dtype_name(args.dtype, args.device)
    micro_batches = args.micro_batch or [args.batch_size]
    if any(args.batch_size % size for size in micro_batches):
        parser.error("each --micro-batch must divide --batch-size")

    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        mix = whole_mix(args.bank, args.strategy, work)
        job = (sample(mix, args.rows, work), args)
        commands: dict[str, Command] = {"formatmix": partial(formatmix, *job)}
        if args.scaling:
            commands["ten times the rows"] = partial(formatmix, sample(mix, 10 * args.rows, work), args)
        for peer in () if args.scaling else args.peers:
            if peer == PEFT_LAYERS:
                commands[peer] = partial(with_peft_layers, *job)
            else:
                name = f"TRL {peer}"
                commands[name] = at_best_batch_size(name, partial(trl, peer, *job), micro_batches, work)
        timings = compare(commands, rounds=args.rounds, work=work, packages=PACKAGES, device=args.device)
        ours = "ten times the rows" if args.scaling else "formatmix"
        if args.device == "cpu":
            print_limit(work / ours, timings[ours].median, args.model, args.dtype)


if __name__ == "__main__":
    main()
