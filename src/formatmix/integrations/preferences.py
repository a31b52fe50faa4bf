"""Pairs for preference training, and prompts for reinforcement learning."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from formatmix.core.errors import InputError
from formatmix.core.hashing import draw, shuffled
from formatmix.core.progress import log
from formatmix.core.records import LETTERS, Response, Split, Variant
from formatmix.core.text import identity
from formatmix.formats import FORMATS, gold_target
from formatmix.grading.reasoning import final_text
from formatmix.integrations.files import Files, json_lines, render
from formatmix.integrations.rewards import ground_truth_of
from formatmix.languages.wording import wording
from formatmix.mixing.answer_form import in_asked_form
from formatmix.storage.folders import Corpus, Run

ExportedRow = dict[str, object]


def pairs_from_distractors(corpus: Corpus) -> Files:
    """Each variant's target against a wrong answer written the same way, so that only the content tells them apart."""
    files: Files = {}
    for split, variants in _by_split(corpus).items():
        pairs = [
            _pair(variant, gold_target(variant), wrong) for variant in variants if (wrong := _wrong_target(variant))
        ]
        if missing := len(variants) - len(pairs):
            log.warning("%s %s variants have no wrong answer to pair, and are left out", f"{missing:,}", split)
        files[f"{split}.jsonl"] = json_lines(pairs)
    return files


def _wrong_target(variant: Variant) -> str | None:
    if FORMATS[variant.format].reply == "truth":
        return wording(variant.lang).truth["false" if variant.answer == "true" else "true"]
    wrong = list(variant.distractors or ())
    if variant.options:
        gold = identity(variant.options[LETTERS.index(variant.answer)])
        lettered = sorted(zip(variant.options, LETTERS, strict=False))
        wrong = [letter for option, letter in lettered if identity(option) != gold]
    # An item's paraphrases take its wrong answers in turn.
    return shuffled(wrong, variant.item_id, variant.format)[variant.paraphrase % len(wrong)] if wrong else None


def pairs_from_replies(run: Run) -> Files:
    """Each distinct wrong reply to a training prompt, against a right reply of the run or else the target."""
    replies: defaultdict[str, list[Response]] = defaultdict(list)
    for response in run.responses():
        replies[response.variant_id].append(response)
    asking = run.manifest.settings.asking
    system = str(asking["system"]) if asking.get("system") else None
    pairs, unsure, unmatched = [], 0, 0
    for variant in _by_split(run)["train"]:
        graded = replies[variant.id]
        right = [
            one.response for one in graded if one.outcome == "correct" and one.sure and one.finish_reason != "length"
        ]
        for wrong in {one.response: one for one in graded if one.outcome == "incorrect"}.values():
            # A bare target preferred to a reasoned reply would teach the model not to reason.
            if not right and (asking.get("reason") or final_text(wrong.response) != wrong.response.strip()):
                unmatched += 1
            else:
                unsure += not wrong.sure and wrong.graded_by == "rules"
                chosen = right[0] if right else gold_target(variant)
                # The instructions of --reason and the user's own ask for other forms than the corpus's.
                if not asking.get("reason") and not asking.get("instructions"):
                    chosen = in_asked_form(variant, chosen)
                pairs.append(_pair(variant, chosen, wrong.response, system))
    advice = "`eval --samples` with a temperature gives a prompt more replies"
    if unmatched:
        log.warning("%s wrong replies that reason have no right one to pair: %s", f"{unmatched:,}", advice)
    if not pairs:
        raise InputError(f"{run.path} has no wrong reply to pair: {advice}, and the corpus gives distractors")
    if unsure:
        log.warning("%s rejected replies have uncertain grades: `eval --judge` checks them", f"{unsure:,}")
    return {"train.jsonl": json_lines(pairs)}


def _pair(variant: Variant, chosen: str, rejected: str, system: str | None = None) -> ExportedRow:
    return {
        "prompt": (_turn("system", system) if system else []) + _turn("user", variant.prompt),
        "chosen": _turn("assistant", chosen),
        "rejected": _turn("assistant", rejected),
        **_origin(variant),
    }


def prompts_for_trl(corpus: Corpus) -> Files:
    def row(variant: Variant) -> ExportedRow:
        return {"prompt": _turn("user", variant.prompt), "ground_truth": ground_truth_of(variant), **_origin(variant)}

    return {f"{split}.jsonl": json_lines(map(row, variants)) for split, variants in _by_split(corpus).items()}


def prompts_for_verl(corpus: Corpus) -> Files:
    import pyarrow as pa
    from pyarrow import parquet

    files: Files = {"reward.py": render("verl_reward.py")}
    for split, variants in _by_split(corpus).items():
        sink = pa.BufferOutputStream()
        parquet.write_table(pa.Table.from_pylist(list(_verl_rows(variants))), sink)
        files[f"{split}.parquet"] = sink.getvalue().to_pybytes()
    return files


def _verl_rows(variants: Sequence[Variant]) -> Iterator[ExportedRow]:
    for index, variant in enumerate(variants):
        yield {
            # verl reports its validation scores by data source.
            "data_source": f"formatmix/{variant.format}",
            "prompt": _turn("user", variant.prompt),
            "ability": "knowledge",
            "reward_model": {"style": "rule", "ground_truth": ground_truth_of(variant)},
            "extra_info": {"split": variant.split, "index": index, **_origin(variant)},
        }


def _by_split(source: Corpus | Run) -> dict[Split, list[Variant]]:
    """The variants, shuffled already, with the formats of one paraphrase of an item side by side."""
    train = [item for item in source.items() if item.split == "train"]
    if not train:
        fix = (
            "write one with `eval --split train`"
            if isinstance(source, Run)
            else "build it with a lower --test-fraction"
        )
        raise InputError(f"{source.path} has no training items, and test items are never trained on: {fix}")
    if forbidden := sorted({item.source for item in train if item.restriction == "no-training"}):
        raise InputError(f"{', '.join(forbidden)} carries a canary: its authors ask that no model be trained on it")
    splits: dict[Split, list[Variant]] = {}
    for variant in sorted(source.variants(), key=lambda one: draw("export", one.item_id, one.paraphrase)):
        splits.setdefault(variant.split, []).append(variant)
    return splits


def _turn(role: str, content: str) -> list[dict[str, str]]:
    return [{"role": role, "content": content}]


def _origin(variant: Variant) -> dict[str, str]:
    return {"variant_id": variant.id, "item_id": variant.item_id, "format": variant.format}
