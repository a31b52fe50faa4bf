"""Time `formatmix eval` beside lm-eval and length-sorted `generate`, on the same prompts.

python -m benchmarks.inference BANK --prompts 1440 --batch-size 32 64 128
python -m benchmarks.inference BANK --prompts 144 --against ten-times
python -m benchmarks.inference BANK --prompts 240 --dtype float32 --against sampled int8 bfloat16
python -m benchmarks.inference BANK --prompts 240 --shots 5 --against generate
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from benchmarks.harness import FORMATMIX, Command, Timing, at_best_batch_size, compare, measure
from formatmix.core.records import PARAPHRASES
from formatmix.evaluation.asking import Asking
from formatmix.evaluation.questions import questions_of
from formatmix.evaluation.settings import EvalSettings
from formatmix.formats import FORMATS
from formatmix.models.protocol import Request
from formatmix.pretrained.hardware import dtype_name
from formatmix.pretrained.weights import locate
from formatmix.storage.folders import Corpus, Run

_PACKAGES = ("torch", "transformers", "lm-eval")
_PEERS = ("lm-eval", "generate")
_DTYPES = ("bfloat16", "int8")
_VARIATIONS = ("ten-times", "sampled", "vllm", *_DTYPES)
_BATCH_SIZE = 128
# What a pool samples with.
_TEMPERATURE, _TOP_P = 1.0, 0.95


def _options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bank")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a hub id or a folder")
    parser.add_argument("--prompts", type=int, default=1440, help="rounded up to whole items")
    parser.add_argument("--max-tokens", type=int, default=32)
    parser.add_argument("--shots", type=int, default=0, help="few-shot examples before each prompt")
    parser.add_argument("--sample", action="store_true", help="every command samples, as a pool does")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", help="by default the one that the device is fast at")
    parser.add_argument(
        "--batch-size",
        type=int,
        nargs="+",
        default=[_BATCH_SIZE],
        help="of the peers; of several, each gets its fastest",
    )
    parser.add_argument(
        "--against",
        "--peers",
        nargs="*",
        choices=_PEERS + _VARIATIONS,
        default=_PEERS,
        help="peers, or formatmix itself on ten times the prompts, sampling, through vLLM or in another number format",
    )
    options = parser.parse_args(arguments)
    if options.shots and "lm-eval" in options.against:
        parser.error("lm-eval would choose other few-shot examples: leave it out of --against")
    options.dtype = dtype_name(options.dtype, options.device)
    return options


def _build(bank: str, items: int, out: Path) -> Path:
    """Every item is for training, so that any can be a few-shot example. All of them are asked."""
    measure([*FORMATMIX, "build", bank, "--out", out, "--limit", items, "--test-fraction", 0])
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


def _requests(options: argparse.Namespace, corpus: Path) -> dict[str, Request]:
    """What `eval` asks, by the variant's id."""
    settings = EvalSettings(split="all", shots=options.shots)
    questions = questions_of(corpus, settings)
    asking = Asking(questions, settings, thinks=False)
    return {variant.id: asking.request(variant) for variant in questions.variants()}


def _formatmix(
    options: argparse.Namespace, corpus: Path, dtype: str, out: Path, engine: str = "builtin", sample: bool = False
) -> list[object]:
    # Only a model's table can set top-p.
    table = {"model": options.model}
    table |= {"temperature": _TEMPERATURE, "top_p": _TOP_P} if sample or options.sample else {}
    config = out.with_suffix(".toml")
    config.write_text("[models.timed]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()))
    return [
        *(*FORMATMIX, "eval", corpus, "--split", "all", "--config", config, "--model", "timed", "--out", out),
        *("--max-tokens", options.max_tokens, "--shots", options.shots),
        *("--device", options.device, "--dtype", dtype, "--engine", engine),
    ]


def _generate(options: argparse.Namespace, model: str, conversations: Path, size: int, out: Path) -> list[object]:
    return [
        *(sys.executable, "-m", "benchmarks.generate_peer", conversations, out / "replies.json"),
        *("--model", model, "--device", options.device, "--dtype", options.dtype),
        *("--max-tokens", options.max_tokens, "--batch-size", size),
        *(("--temperature", _TEMPERATURE, "--top-p", _TOP_P) if options.sample else ()),
    ]


def _lm_eval(options: argparse.Namespace, model: str, task: Path, size: int, out: Path) -> list[object]:
    sampling = f",do_sample=True,temperature={_TEMPERATURE},top_p={_TOP_P},top_k=0" if options.sample else ""
    return [
        *(sys.executable, "-m", "lm_eval", "--model", "hf", "--device", options.device),
        *("--model_args", f"pretrained={model},dtype={options.dtype}", "--apply_chat_template"),
        *("--tasks", task / "formatmix.yaml", "--gen_kwargs", f"max_gen_toks={options.max_tokens}{sampling}"),
        *("--batch_size", size, "--log_samples", "--output_path", out),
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


def _print_limits(
    options: argparse.Namespace, requests: Mapping[str, Request], timings: Mapping[str, Timing], work: Path
) -> None:
    """Sampled replies have other lengths than greedy ones, so each run is set against its own arithmetic."""
    from benchmarks.arithmetic import matrix_rate, multiply_adds
    from formatmix.pretrained.chat import Chat

    model, chat = _load(options), Chat.load(options.model)
    prompts = [chat.prompt_ids([request.prompt], request.context)[0] for request in requests.values()]
    rate = matrix_rate(model)
    print(f"The prompts have {sum(map(len, prompts)):,} tokens. The best rate measured is {2 * rate / 1e9:.0f} GFLOP/s")
    for name in (name for name in timings if name in ("formatmix", "sampled")):
        lengths = {response.variant_id: response.completion_tokens for response in Run(work / name).responses()}
        tokens, needed = multiply_adds(model, zip(prompts, map(lengths.__getitem__, requests), strict=True))
        print(
            f"{name}: {sum(lengths.values()):,} reply tokens; {tokens:,} tokens and {2 * needed / 1e12:.2f} TFLOP to "
            f"compute. The limit is {needed / rate:.1f} s, and it takes {timings[name].median * rate / needed:.2f} "
            "times that"
        )


def _benchmark(options: argparse.Namespace, work: Path) -> None:
    items = math.ceil(options.prompts / (len(FORMATS) * PARAPHRASES))
    corpus = _build(options.bank, items, work / "corpus")
    requests = _requests(options, corpus)
    print(
        f"\n{options.model}, {len(requests):,} prompts, {options.shots} shots, "
        f"at most {options.max_tokens} new tokens, {'sampled' if options.sample else 'greedy'}, {options.dtype}",
        flush=True,
    )
    commands: dict[str, Command] = {"formatmix": partial(_formatmix, options, corpus, options.dtype)}
    model = _merged(options, work / "merged")
    if "lm-eval" in options.against:
        measure([*FORMATMIX, "export", corpus, "--to", "lm-eval", "--split", "all", "--out", work / "task"])
        peer = partial(_lm_eval, options, model, work / "task")
        commands["lm-eval"] = at_best_batch_size("lm-eval", peer, options.batch_size, work)
    if "generate" in options.against:
        conversations = work / "conversations.json"
        conversations.write_text(json.dumps({name: request.messages for name, request in requests.items()}))
        peer = partial(_generate, options, model, conversations)
        commands["generate"] = at_best_batch_size("generate", peer, options.batch_size, work)
    if "sampled" in options.against:
        commands["sampled"] = partial(_formatmix, options, corpus, options.dtype, sample=True)
    if "vllm" in options.against:
        commands["vllm"] = partial(_formatmix, options, corpus, options.dtype, engine="vllm")
    commands |= {dtype: partial(_formatmix, options, corpus, dtype) for dtype in _DTYPES if dtype in options.against}
    if "ten-times" in options.against:
        larger = _build(options.bank, 10 * items, work / "larger")
        commands["ten-times"] = partial(_formatmix, options, larger, options.dtype)

    timings = compare(commands, rounds=options.rounds, work=work, packages=_PACKAGES, device=options.device)
    print()
    for name in commands if not options.sample else ():
        if name not in ("formatmix", "ten-times", "sampled"):
            _print_agreement(work / "formatmix", work / name)
        if name in _DTYPES:
            _print_drift(work / "formatmix", work / name)
    if options.device == "cpu":
        _print_limits(options, requests, timings, work)


def main(arguments: Sequence[str] | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        _benchmark(_options(arguments), Path(folder))


if __name__ == "__main__":
    main()
