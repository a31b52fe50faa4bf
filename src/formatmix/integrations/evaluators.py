"""Tasks for lm-eval and Inspect."""

from pathlib import Path

from formatmix.core.records import Variant
from formatmix.evaluation.asking import DEFAULT_MAX_TOKENS
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.shots import Shots
from formatmix.formats import gold_target
from formatmix.integrations.files import Files, json_lines, render

MAX_SHOTS = 32


def lm_eval_task(questions: Questions, out: Path) -> Files:
    """Its few-shot examples are those that `eval --shots` shows."""
    assert questions.training is not None
    groups = {item.id: item.group or item.id for item in questions.training.items()}

    def row(variant: Variant) -> dict[str, object]:
        fields = variant.model_dump(include={"id", "item_id", "lang", "format", "paraphrase", "prompt"})
        return fields | {"group": groups[variant.item_id], "target": gold_target(variant)}

    data = {"test": "samples.jsonl"}
    files: Files = {data["test"]: json_lines(map(row, questions.variants()))}
    if shots := [row(shot) for offered in Shots(questions, MAX_SHOTS).chosen.values() for shot in offered]:
        data["train"] = "shots.jsonl"
        files[data["train"]] = json_lines(shots)
    paths = {split: out.resolve() / name for split, name in data.items()}
    return files | {
        "formatmix.yaml": render("lm_eval.yaml", data=paths, max_tokens=DEFAULT_MAX_TOKENS),
        "formatmix_task.py": render("lm_eval_task.py"),
    }


def inspect_task(questions: Questions, out: Path) -> Files:
    about = {"item_id", "format", "paraphrase", "lang"}
    samples = (
        {
            "id": variant.id,
            "input": variant.prompt,
            "target": gold_target(variant),
            "metadata": variant.model_dump(include=about),
        }
        for variant in questions.variants()
    )
    return {"samples.jsonl": json_lines(samples), "task.py": render("inspect_task.py", max_tokens=DEFAULT_MAX_TOKENS)}
