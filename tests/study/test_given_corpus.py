import json
from pathlib import Path

import pytest

from formatmix import Corpus, Run, build, compare, evaluate, report, run
from formatmix.banks import BUNDLED
from tests.corpus.scripted_pool import ScriptedPool
from tests.samples import sum_corpus

QUICK = {"max_tokens": 2, "guard_max_tokens": 2, "guard_limit": 2, "judges": ["none"], "transfer": ["none"]}
QUICK |= {"arms": ["full"], "targets": "gold", "paraphrases": 1}


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (("--limit", 3), "--limit cannot apply"),
        (("--test-fraction", 0.5), "used as it is"),
        ((BUNDLED,), "only source"),
    ],
)
def test_what_would_split_a_corpus_again_is_refused(cli, tmp_path, more, cause):
    corpus = sum_corpus(tmp_path / "corpus", train=7, test=3)
    shown = cli("run", corpus.path, *more, "--out", tmp_path / "job", "--dry-run")
    assert shown.code == 2 and cause in shown.err


def test_the_plan_has_the_split_and_the_expanded_share_of_the_corpus(cli, tmp_path):
    corpus = build(BUNDLED, tmp_path / "corpus", limit=40, test_fraction=0.75, expand=0.5)
    kept = corpus.manifest.summary.kept
    shown = cli("run", corpus.path, "--arms", "random", "--judge", "none", "--out", tmp_path / "job", "--dry-run")
    assert f"{kept['train']} training and {kept['test']} test items" in shown.err
    assert "--expand 0.5" in cli("run", corpus.path, "--arms", "full", "--out", tmp_path / "job", "--dry-run").err


@pytest.mark.slow
def test_a_study_uses_a_french_corpus_that_a_pool_wrote_and_counts_what_its_model_was_trained_on(cli, tmp_path):
    from tests.tiny_models import save_tiny_model

    def write_bank(name, numbers):
        question = "Quelle est la somme des nombres {} et 500 dans notre calcul ?"
        rows = (
            {"question": question.format(n), "options": [str(n + 500), str(n + 600)], "answer": "A"} for n in numbers
        )
        (tmp_path / name).write_text("".join(json.dumps(row | {"lang": "fr"}) + "\n" for row in rows))
        return tmp_path / name

    with ScriptedPool() as pool:
        sides = write_bank("bank.jsonl", range(10, 14)), write_bank("test.jsonl", range(20, 22))
        corpus = build(sides[0], tmp_path / "corpus", test=sides[1], pool=pool.specs())
    model, job = Path(save_tiny_model(tmp_path / "tiny")), tmp_path / "job"
    [results] = run(corpus, out=job, model=model, **QUICK).values()
    assert Corpus(job / "corpus").fingerprint == Run(job / "runs/full").manifest.inputs.corpus == corpus.fingerprint
    assert [arm["trained_on"] for arm in results["comparison"]["arms"]] == [None, {"items": 0, "scored": 2}]
    assert "None of the scored items was found" in results["report"].read_text("utf-8")

    # A copy under another name has three of the training items, and the study has been moved.
    copy, job = write_bank("bank (1).jsonl", [10, 11, 12, 30, 31]), job.rename(tmp_path / "moved")
    how = {"as_is": True, "max_tokens": 2, "judges": ["none"]}
    runs = [evaluate(copy, each, tmp_path / "runs" / each.name, **how) for each in (model, job / "models/full")]
    assert compare(runs)["arms"][1]["trained_on"] == {"items": 3, "scored": 5}
    said = "was trained on 3 of the 5 scored items"
    assert said in " ".join(cli("compare", *(each.path for each in runs)).out.split())
    assert said in report(runs, tmp_path / "report.html").read_text("utf-8")

    (job / "mixes/full/train.jsonl").unlink()
    unchecked = evaluate(copy, job / "models/full", tmp_path / "unchecked", **how)
    assert any("unknown whether it was trained on" in each for each in compare([runs[0], unchecked])["warnings"])
