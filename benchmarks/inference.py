"""Time `formatmix eval` beside lm-eval and length-sorted `generate`, on the same prompts.

python -m benchmarks.inference BANK --prompts 1440 --rounds 3
python -m benchmarks.inference BANK --prompts 144 --against ten-times
python -m benchmarks.inference BANK --prompts 120 --rounds 1 --against bfloat16 int8 --dtype float32
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.harness import FORMATMIX, Timing, compare, measure
from formatmix.core.records import PARAPHRASES
from formatmix.formats import FORMATS
from formatmix.pretrained.hardware import dtype_name
from formatmix.pretrained.weights import locate
from formatmix.storage.folders import Corpus, Run

_PEERS = ("lm-eval", "generate")
_DTYPES = ("bfloat16", "int8")
_VARIATIONS = ("ten-times", "vllm", *_DTYPES)
_BATCH_SIZE = 128


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bank")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub id or a folder")
    parser.add_argument("--prompts", type=int, default=1440, help="rounded up to whole items")
    parser.add_argument("--max-tokens", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", help="by default the one that the device is fast at")
    parser.add_argument("--batch-size", type=int, default=_BATCH_SIZE, help="of the peers")
    parser.add_argument(
        "--against",
        "--peers",
        nargs="*",
        choices=_PEERS + _VARIATIONS,
        default=_PEERS,
        help="peers, or formatmix itself on ten times the prompts or through vLLM or in another number format",
    )
    options = parser.parse_args(arguments)
    options.dtype = dtype_name(options.dtype, options.device)
    return options


def _build(bank: str, items: int, out: Path) -> Path:
    measure([*FORMATMIX, "build", bank, "--out", out, "--limit", items, "--test-fraction", 1])
    if (kept := sum(1 for _ in Corpus(out).items())) < items:
        sys.exit(f"{bank} gives {kept} items, and {items} are needed")
    return out


def _merged(options: argparse.Namespace, out: Path) -> str:
    """The model for the peers: an adapter is merged for them beforehand, outside their time."""
    if locate(options.model).base is None:
        return str(options.model)
    from formatmix.pretrained.chat import Chat

    _load(options).save_pretrained(out)
    Chat.load(options.model).tokenizer.save_pretrained(out)
    return str(out)


def _load(options: argparse.Namespace) -> object:
    from formatmix.pretrained.loading import choose_dtype, load_model

    return load_model(options.model, device="cpu", dtype=choose_dtype(options.dtype, "cpu"))


def _formatmix(
    options: argparse.Namespace, corpus: Path, dtype: str, out: Path, engine: str = "builtin"
) -> list[object]:
    how = ["--max-tokens", options.max_tokens, "--device", options.device, "--dtype", dtype, "--engine", engine]
    return [*FORMATMIX, "eval", corpus, "--model", options.model, "--out", out, *how]


def _generate(options: argparse.Namespace, model: str, corpus: Path, out: Path) -> list[object]:
    return [
        *(sys.executable, "-m", "benchmarks.generate_peer", corpus / "variants.jsonl", out / "replies.json"),
        *("--model", model, "--device", options.device, "--dtype", options.dtype),
        *("--max-tokens", options.max_tokens, "--batch-size", options.batch_size),
    ]


def _lm_eval(options: argparse.Namespace, model: str, task: Path, out: Path) -> list[object]:
    return [
        *(sys.executable, "-m", "lm_eval", "--model", "hf", "--device", options.device),
        *("--model_args", f"pretrained={model},dtype={options.dtype}", "--apply_chat_template"),
        *("--tasks", task / "formatmix.yaml", "--gen_kwargs", f"max_gen_toks={options.max_tokens}"),
        *("--batch_size", options.batch_size, "--log_samples", "--output_path", out),
    ]


def _replies(folder: Path) -> dict[str, str]:
    if folder.name == "generate":
        return dict(json.loads((folder / "replies.json").read_bytes()))
    if folder.name == "lm-eval":
        samples = map(json.loads, next(folder.rglob("samples_*.jsonl")).read_bytes().splitlines())
        return {sample["doc"]["id"]: sample["resps"][0][0] for sample in samples}
    return {response.variant_id: response.response for response in Run(folder).responses()}


def _print_agreement(ours: Path, other: Path) -> None:
    expected, replies = _replies(ours), _replies(other)
    same = sum(reply.strip() == replies[variant].strip() for variant, reply in expected.items())
    print(f"{other.name} gave the same reply to {same:,} of {len(expected):,} prompts")


def _print_drift(ours: Path, other: Path) -> None:
    pairs = list(zip(Run(ours).responses(), Run(other).responses(), strict=True))
    print(f"{other.name} changed {sum(one.outcome != two.outcome for one, two in pairs)} of {len(pairs):,} outcomes")
    before, after = (json.loads((folder / "metrics.json").read_bytes()) for folder in (ours, other))
    before, after = before | before["formats"], after | after["formats"]
    for figure in (*FORMATS, "pass_any", "pass_all"):
        print(f"  {figure}: {before[figure]['value']:.3f} to {after[figure]['value']:.3f}")


def _print_limit(options: argparse.Namespace, run: Run, timing: Timing) -> None:
    from benchmarks.arithmetic import matrix_rate, multiply_adds
    from formatmix.pretrained.chat import Chat

    model = _load(options)
    prompts = Chat.load(options.model).prompt_ids([variant.prompt for variant in run.variants()])
    replies = [response.completion_tokens for response in run.responses()]
    tokens, needed = multiply_adds(model, zip(prompts, replies, strict=True))
    rate = matrix_rate(model)
    print(
        f"{sum(map(len, prompts)):,} prompt tokens and {sum(replies):,} reply tokens need {tokens:,} computed: "
        f"{2 * needed / 1e12:.2f} TFLOP. At the best rate measured, {2 * rate / 1e9:.0f} GFLOP/s, the limit is "
        f"{needed / rate:.1f} s, and formatmix takes {timing.median * rate / needed:.2f} times that"
    )


def _benchmark(options: argparse.Namespace, work: Path) -> None:
    items = math.ceil(options.prompts / (len(FORMATS) * PARAPHRASES))
    corpus = _build(options.bank, items, work / "corpus")
    commands = {"formatmix": partial(_formatmix, options, corpus, options.dtype)}
    model = _merged(options, work / "merged")
    if "lm-eval" in options.against:
        measure([*FORMATMIX, "export", corpus, "--to", "lm-eval", "--out", work / "task"])
        commands["lm-eval"] = partial(_lm_eval, options, model, work / "task")
    if "generate" in options.against:
        commands["generate"] = partial(_generate, options, model, corpus)
    if "vllm" in options.against:
        commands["vllm"] = partial(_formatmix, options, corpus, options.dtype, engine="vllm")
    commands |= {dtype: partial(_formatmix, options, corpus, dtype) for dtype in _DTYPES if dtype in options.against}
    if "ten-times" in options.against:
        larger = _build(options.bank, 10 * items, work / "larger")
        commands["ten-times"] = partial(_formatmix, options, larger, options.dtype)

    print(
        f"{options.model}, {items * len(FORMATS) * PARAPHRASES:,} prompts, at most {options.max_tokens} new tokens, "
        f"{options.dtype}, peers at batch size {options.batch_size}"
    )
    timings = compare(commands, rounds=options.rounds, work=work, packages=("torch", "transformers", "lm-eval"))
    print()
    for name in commands:
        if name not in ("formatmix", "ten-times"):
            _print_agreement(work / "formatmix", work / name)
        if name in _DTYPES:
            _print_drift(work / "formatmix", work / name)
    if options.device == "cpu":
        _print_limit(options, Run(work / "formatmix"), timings["formatmix"])


def main(arguments: Sequence[str] | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _benchmark(_options(arguments), Path(folder))


if __name__ == "__main__":
    main()
