"""A whole study through a real vLLM. It runs where `vllm` is on the PATH; a CPU build will do."""

import json
import shutil

import pytest

from formatmix import Run, Session, evaluate
from tests.tiny_models import save_tiny_model

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(shutil.which("vllm") is None, reason="vllm is not on the PATH"),
]

ENGINE_ARGS = "--enforce-eager --max-num-batched-tokens 1024 --max-num-seqs 32"
# vLLM's attention kernels take no smaller heads.
SHAPE = {"hidden_size": 128, "head_dim": 32, "max_position_embeddings": 8192, "initializer_range": 0.1}


def replies(run):
    return [response.response for response in run.responses()]


def test_a_study_of_two_arms_agrees_with_the_built_in_engine(tmp_path, cli):
    rows = (
        {"question": f"What is {n} plus 500?", "options": [f"{n + 500}", "7"], "answer": "A"} for n in range(10, 20)
    )
    bank, out, base = tmp_path / "bank.jsonl", tmp_path / "job", save_tiny_model(tmp_path / "tiny", **SHAPE)
    bank.write_text("\n".join(map(json.dumps, rows)))
    command = ["run", bank, "--model", base, "--out", out, "--arms", "mcq,full", "--judge", base, "--judge-all"]
    command += ["--max-tokens", 4, "--learning-rate", 0.01, "--targets", "gold", "--transfer", "none"]
    command += ["--guard-limit", 1, "--guard-max-tokens", 2]
    result = cli(*command, "--engine", "vllm", f"--engine-args={ENGINE_ARGS}", "--dtype", "float32")
    print(result.out, result.err)
    assert result.code == 0, result.err
    assert "merged" not in result.err

    served = {name: Run(out / "runs" / name) for name in ("base", "mcq", "full")}
    assert replies(served["base"]) != replies(served["mcq"]) != replies(served["full"])
    for name, run in served.items():
        model = base if name == "base" else out / "models" / name
        built_in = Session(engine="builtin", dtype="float32")
        own = evaluate(out / "corpus", model, tmp_path / name, max_tokens=4, judges=["none"], session=built_in)
        equal = [one == other for one, other in zip(replies(run), replies(own), strict=True)]
        print(f"{name}: {sum(equal)} of {len(equal)} replies are the built-in engine's")
        assert sum(equal) >= 0.95 * len(equal)
