"""A whole study through a real vLLM. It runs where `vllm` is on the PATH; a CPU build will do."""

import json
import shutil
from string import ascii_letters

import pytest

from formatmix import Run, Session, evaluate, run, screen
from formatmix.models.protocol import Request
from tests.models.asking import ask
from tests.models.test_next_token import probabilities
from tests.tiny_models import tiny_model, tiny_tokenizer

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(shutil.which("vllm") is None, reason="vllm is not on the PATH"),
]

ENGINE_ARGS = "--enforce-eager --max-num-batched-tokens 1024 --max-num-seqs 32"
SHORT_TEXT = json.dumps({"type": "string", "minLength": 8, "maxLength": 8})
# vLLM's attention kernels take no smaller heads.
SHAPE = {"hidden_size": 128, "head_dim": 32, "max_position_embeddings": 8192, "initializer_range": 0.1}


def save_model_that_writes_ascii(folder):
    """Random bytes would often end in half a character, which vLLM leaves out and the built-in engine shows."""
    model, tokenizer = tiny_model(**SHAPE), tiny_tokenizer()
    model.lm_head.weight.data[[id for id in range(len(tokenizer)) if not tokenizer.decode([id]).isascii()]] = 0
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def replies(stored):
    return [response.response for response in stored.responses()]


def figures(stored):
    shown = {name: stored.metrics[name] for name in ("pass_all", "pass_any")} | stored.metrics["formats"]
    return {name: figure["value"] for name, figure in shown.items()}


def test_a_study_with_a_pool_a_judge_and_two_arms_agrees_with_the_built_in_engine(tmp_path, caplog, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "key-of-this-test")
    caplog.set_level("INFO", "formatmix")
    rows = (
        {"question": f"What is {n} plus 500?", "options": [f"{n + 500}", "7"], "answer": "A"} for n in range(10, 20)
    )
    bank, out, base = tmp_path / "bank.jsonl", tmp_path / "job", save_model_that_writes_ascii(tmp_path / "tiny")
    bank.write_text("\n".join(map(json.dumps, rows)))
    session = Session(engine="vllm", engine_args=ENGINE_ARGS, dtype="float32")
    built_in = Session(engine="builtin", dtype="float32")
    # The block keeps one server for the pool, the base model and the judge.
    with session.serving():
        # A model with random weights writes valid JSON only because the server holds it to the schema.
        decisions = screen(bank, pool=[base], pool_writes_all=True, session=session)
        assert all(None not in decision.votes.values() and decision.votes for decision in decisions)
        texts = ask(base, [Request("Say it.", 64, 1.0, schema=SHORT_TEXT, sample=n) for n in range(32)], session)
        assert any(set(json.loads(text)) & set('"\\\n') for text in texts), "escaped characters are forbidden"
        # The default judge and --first-letter read probabilities. A server lists only the likeliest tokens.
        [told], [known] = (probabilities(base, ["Pick."], ascii_letters, each) for each in (session, built_in))
        assert any(told) and told == pytest.approx([p if q else 0 for p, q in zip(known, told, strict=True)], rel=1e-3)
        settings = {"max_tokens": 4, "learning_rate": 0.01, "targets": "gold", "guard_limit": 1, "guard_max_tokens": 2}
        run(bank, out=out, model=base, arms="mcq,full", judge=base, transfer="none", session=session, **settings)
    assert caplog.text.count("starting vllm") == 2
    assert "merged" not in caplog.text

    served = {name: Run(out / "runs" / name) for name in ("base", "mcq", "full")}
    assert replies(served["base"]) != replies(served["mcq"]) != replies(served["full"])
    assert any(response.graded_by == base for response in served["base"].responses())
    for name, stored in served.items():
        model = base if name == "base" else out / "models" / name
        own = evaluate(out / "corpus", model, tmp_path / name, max_tokens=4, judges=[base], session=built_in)
        equal = [one == other for one, other in zip(replies(stored), replies(own), strict=True)]
        print(f"{name}: {sum(equal)} of {len(equal)} replies are the built-in engine's")
        assert sum(equal) >= 0.95 * len(equal)
        assert figures(stored) == pytest.approx(figures(own), abs=0.005)
    values = {value for stored in served.values() for value in figures(stored).values()}
    assert len(values) > 1, "figures that are all the same would agree whatever the server did"
