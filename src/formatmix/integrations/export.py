"""Write a corpus, a mix, a run or a model as files that another tool reads unchanged."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.core.settings import settings_of, takes
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.settings import Part
from formatmix.formats import gold_target
from formatmix.integrations.evaluators import inspect_task, lm_eval_task
from formatmix.integrations.files import Files, json_lines, render
from formatmix.integrations.model_export import ADAPTER, MERGED, ModelExport
from formatmix.integrations.preferences import (
    pairs_from_distractors,
    pairs_from_replies,
    prompts_for_trl,
    prompts_for_verl,
)
from formatmix.mixing.answer_form import rows_to_train_on
from formatmix.storage.commands import repeat_command
from formatmix.storage.folders import Corpus, Mix, Run
from formatmix.storage.manifests import ExportInputs, ExportManifest, ExportTarget, ModelManifest
from formatmix.storage.stage import Stage
from formatmix.storage.store import OutputSettings, StrPath, peek_manifest


@dataclass(frozen=True, kw_only=True)
class ExportSettings(OutputSettings):
    """What an export holds."""

    split: Part = "test"
    """The items that an evaluator asks. A trainer is given training items, whatever this says."""
    runs: tuple[str, ...] = ()
    """For a model's card: a run of the model and one of its base. A model in a study finds that study's runs."""


def _messages(mix: Mix) -> Files:
    """No other key, because ms-swift gives meaning to several."""
    return {"train.jsonl": json_lines(row.model_dump(include={"messages"}) for row in rows_to_train_on(mix))}


def _trl(mix: Mix) -> Files:
    """TRL keeps the loss off a `prompt`, which it does not do for `messages`."""
    turns = (row.model_dump()["messages"] for row in rows_to_train_on(mix))
    return {"train.jsonl": json_lines({"prompt": messages[:-1], "completion": messages[-1:]} for messages in turns)}


def _llama_factory(mix: Mix) -> Files:
    tags = {"role_tag": "role", "content_tag": "content"} | {f"{r}_tag": r for r in ("user", "assistant", "system")}
    entry = {"file_name": "train.jsonl", "formatting": "sharegpt", "columns": {"messages": "messages"}, "tags": tags}
    return _messages(mix) | {"dataset_info.json": json.dumps({"formatmix": entry}, indent=2) + "\n"}


def _hub_corpus(corpus: Corpus) -> Files:
    items = {item.id: item for item in corpus.items()}
    splits: dict[str, list[str]] = {}
    for variant in corpus.variants():
        item = items[variant.item_id]
        row = variant.model_dump(exclude={"split", "origin"}) | {"subject": item.subject, "source": item.source}
        row |= {name: row[name] or [] for name in ("options", "distractors")} | {"writer": variant.origin.writer}
        row["target"] = gold_target(variant)
        splits.setdefault(variant.split, []).append(json_lines([row]))
    restricted = sorted({(item.source, item.restriction) for item in items.values() if item.restriction})
    for source, restriction in restricted:
        log.warning("%s is marked %s by its authors: keep this data set private", source, restriction)
    card = render(
        "corpus_card.md",
        splits=sorted(splits),
        languages=sorted({item.lang for item in items.values()} - {"und"}),
        sources=sorted({item.source for item in items.values()}),
        restricted=restricted,
        partial=sum(item.formats is not None for item in items.values()),
        summary=corpus.manifest.summary,
    )
    return {**{f"{split}.jsonl": "".join(lines) for split, lines in splits.items()}, "README.md": card}


def _hub_mix(mix: Mix) -> Files:
    card = render("mix_card.md", settings=mix.manifest.settings, summary=mix.manifest.summary)
    return {"train.jsonl": json_lines(row.model_dump() for row in rows_to_train_on(mix)), "README.md": card}


_HUB = "hub"
_DPO = "trl-dpo"
_TRAINERS: dict[str, Callable[[Mix], Files]] = {
    "trl": _trl,
    "llama-factory": _llama_factory,
    "ms-swift": _messages,
    "axolotl": _messages,
    "openai": _messages,
}
_PREFERENCES: dict[str, Callable[[Corpus], Files]] = {
    _DPO: pairs_from_distractors,
    "trl-grpo": prompts_for_trl,
    "verl": prompts_for_verl,
}
_EVALUATORS: dict[str, Callable[[Questions, Path], Files]] = {"lm-eval": lm_eval_task, "inspect": inspect_task}
TOOLS = (*_TRAINERS, *_PREFERENCES, *_EVALUATORS, _HUB, MERGED, ADAPTER)
_OTHER_NAMES = {
    "hf": _HUB,
    "swift": "ms-swift",
    "dpo": _DPO,
    "grpo": "trl-grpo",
    "transformers": MERGED,
    "peft": ADAPTER,
}


def _tool(name: str) -> str:
    """Any letter case, with or without its hyphen."""
    spellings = {tool.replace("-", ""): tool for tool in TOOLS} | _OTHER_NAMES
    try:
        return spellings[name.lower().replace("-", "").replace("_", "")]
    except KeyError:
        raise InputError(f"unknown tool {name!r}: choose from {', '.join(TOOLS)}") from None


@takes(ExportSettings)
def export(source: StrPath, to: str, out: StrPath, **settings: Any) -> Path:
    """Write files that another tool reads unchanged.

    Args:
        source: A mix, for fine-tuning. A corpus, for an evaluator, DPO or GRPO. A run on the training split, for DPO
            on its own wrong replies. A corpus or a mix, for the hub. A model that formatmix trained.
        to: `trl`, `llama-factory`, `ms-swift`, `axolotl`, `openai`, `trl-dpo`, `trl-grpo`, `verl`, `lm-eval`,
            `inspect` or `hub`. For a model, `merged` or `adapter`; `hub` means `merged`.
        out: The folder to write.
        **settings: `split`, the items that an evaluator asks; `runs`, which a model's card describes; and
            `overwrite`, which replaces edited files.

    Returns:
        The folder.

    Example:
        >>> pairs = export("corpus", "trl-dpo", "pairs")
    """
    how, tool, folder = settings_of(ExportSettings, settings), _tool(to), Path(out)
    with Stage(folder, ExportManifest, overwrite=how.overwrite) as stage:
        found = peek_manifest(Path(source))
        command = repeat_command(["export", source, "--to", tool, "--out", out], how)
        if isinstance(found, ModelManifest):
            _export_model(ModelExport(Path(source), found, how.runs), found, tool, command, stage)
            return folder
        if tool in (MERGED, ADAPTER):
            others = ", ".join(name for name in TOOLS if name not in (MERGED, ADAPTER))
            raise InputError(f"{source} is not a model that formatmix trained, so --to must be one of {others}")
        kind = found.kind if found else "corpus"
        opened = Mix(source) if kind == "mix" else Run(source) if kind == "run" else Corpus(source)
        manifest = ExportManifest(
            command=command,
            settings=ExportTarget(to=tool, split=how.split) if tool in _EVALUATORS else ExportTarget(to=tool),
            inputs=ExportInputs.model_validate({kind: opened.fingerprint}),
        )
        files = _files(opened, tool, folder, how)
        if isinstance(opened, Corpus) and tool in (*_EVALUATORS, _HUB):
            # With the corpus's own files, the export can be scored and evaluated wherever it is taken.
            files |= {name: (opened.path / name).read_bytes() for name in ("items.jsonl", "variants.jsonl")}
            # The command that built it may show the names of private folders.
            manifest = manifest.model_copy(update={"corpus": opened.manifest.model_copy(update={"command": None})})
        stage.publish(manifest, files)
    return folder


def _export_model(
    model: ModelExport, training: ModelManifest, tool: str, command: str, stage: Stage[ExportManifest]
) -> None:
    if tool not in (MERGED, ADAPTER, _HUB):
        raise InputError(f"a model is exported --to {MERGED} or --to {ADAPTER}, not --to {tool}")
    form = ADAPTER if tool == ADAPTER else MERGED
    inputs = ExportInputs(model=model.fingerprint)
    manifest = ExportManifest(command=command, settings=ExportTarget(to=form), inputs=inputs, training=training)
    stage.publish(manifest, model.writer(form))


def _files(source: Corpus | Mix | Run, tool: str, out: Path, how: ExportSettings) -> Files:
    if isinstance(source, Corpus):
        if tool in _EVALUATORS:
            return _EVALUATORS[tool](Questions.of_corpus(source, how.split), out)
        if tool not in _TRAINERS:
            return _PREFERENCES.get(tool, _hub_corpus)(source)
    elif isinstance(source, Mix) and tool in (*_TRAINERS, _HUB):
        source.refuse_unfinished()
        return _TRAINERS.get(tool, _hub_mix)(source)
    elif isinstance(source, Run) and tool == _DPO:
        return pairs_from_replies(source)
    others = {_HUB: "a corpus or a mix", _DPO: "a corpus or a run"}
    wanted = "a mix, which `formatmix mix` writes" if tool in _TRAINERS else others.get(tool, "a corpus")
    raise InputError(f"--to {tool} takes {wanted}, and {source.path} is a {source.manifest.kind}")
