"""Grade replies that were collected elsewhere: by lm-eval, by Inspect, by any script, or in an earlier run."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from formatmix.core.errors import InputError, require_extra
from formatmix.core.hashing import file_digest
from formatmix.core.jsonl import read_lines
from formatmix.core.records import Response, Variant
from formatmix.core.settings import recorded, settings_of, takes
from formatmix.evaluation.grading import failed, grade_in_place, ungraded
from formatmix.evaluation.questions import Questions
from formatmix.evaluation.runs import raise_for_failures, write_run
from formatmix.evaluation.settings import LogSettings, Part
from formatmix.grading.graders import open_grader
from formatmix.grading.settings import GradingSettings
from formatmix.models.protocol import Reply
from formatmix.models.session import Session
from formatmix.storage.commands import repeat_command
from formatmix.storage.folders import Corpus, Run
from formatmix.storage.manifests import RunManifest, RunSettings, RunSummary
from formatmix.storage.stage import Stage
from formatmix.storage.store import StrPath, peek_manifest

# lm-eval does not record why a reply ended.
_UNKNOWN_FINISH = "unknown"
_FAILED = ("error", "content_filter")
_CUT_OFF = ("max_tokens", "model_length")
# What scripts and other tools call a reply. `answer` is left out, since it is as often the right one.
_REPLY_NAMES = ("reply", "response", "prediction", "output", "completion")

_Place = tuple[str, int | None]


@dataclass(frozen=True)
class _Logged:
    variant_id: str
    prompt: str | None
    """None where the log does not repeat it."""
    reply: Reply | None
    """None where the request failed."""
    sample: int | None = None


def _line(line: bytes) -> _Logged:
    """A sample of lm-eval's log, or a plain object with an id and a reply."""
    match fields := json.loads(line):
        case {"doc": {"id": str(variant_id), "prompt": str(prompt)}, "resps": [[str(text), *_], *_]}:
            return _Logged(variant_id, prompt, Reply(text, _UNKNOWN_FINISH))
        case {"variant_id": str(variant_id)} | {"id": str(variant_id)} if "resps" not in fields:
            return _plain_line(variant_id, fields)
    raise ValueError("neither an object with an `id` and a `reply`, nor a sample of lm-eval's log of an exported task")


def _plain_line(variant_id: str, fields: dict[str, Any]) -> _Logged:
    names = [name for name in _REPLY_NAMES if name in fields]
    if len(names) != 1:
        found = f"it has {' and '.join(names)}" if names else "it has none"
        raise ValueError(f"the reply must be in exactly one of the fields {', '.join(_REPLY_NAMES)}; {found}")
    text, finish = fields[names[0]], str(fields.get("finish_reason") or _UNKNOWN_FINISH)
    if not isinstance(text, str | None):
        raise ValueError(f"`{names[0]}` must be the reply's text, or null where the request failed")
    prompt = fields["prompt"] if isinstance(fields.get("prompt"), str) else None
    if text is None or finish in _FAILED:
        return _Logged(variant_id, prompt, None)
    return _Logged(variant_id, prompt, Reply(text, "length" if finish in _CUT_OFF else finish))


def _inspect_reply(output: Any) -> Reply:
    choice = output.choices[0]
    parts = [] if isinstance(choice.message.content, str) else choice.message.content
    reasoning = "".join(part.reasoning for part in parts if part.type == "reasoning")
    cut_off = choice.stop_reason in _CUT_OFF
    text = choice.message.text
    if reasoning:
        text = f"<think>{reasoning}" + ("" if cut_off and not text else f"</think>{text}")
    usage = (output.usage.input_tokens, output.usage.output_tokens) if output.usage else (0, 0)
    return Reply(text, "length" if cut_off else "stop", *usage)


def _inspect(path: Path) -> Iterator[_Logged]:
    require_extra("inspect", "reading an Inspect log", "inspect_ai")
    from inspect_ai.log import read_eval_log

    try:
        samples = read_eval_log(str(path), resolve_attachments=True).samples
    except Exception as error:
        # Inspect lets the errors of its zip, JSON and validation libraries through.
        raise InputError(f"{path} is not an Inspect log: {str(error).partition(chr(10))[0]}") from None
    for sample in samples or ():
        prompt = sample.input if isinstance(sample.input, str) else sample.input[-1].text
        choices = sample.output.choices
        answered = sample.error is None and choices and choices[0].stop_reason not in _FAILED
        yield _Logged(str(sample.id), prompt, _inspect_reply(sample.output) if answered else None)


def _earlier_run(run: Run, corpus: Corpus) -> Iterator[_Logged]:
    # A run's prompts may have been reworded. On its own corpus there is no need to compare them.
    asked = corpus if run.manifest.inputs.corpus == corpus.fingerprint else run
    prompts = {variant.id: variant.prompt for variant in asked.variants()}
    for saved in run.responses():
        reply = Reply(saved.response, saved.finish_reason, saved.prompt_tokens, saved.completion_tokens)
        answered = saved.finish_reason not in _FAILED
        yield _Logged(saved.variant_id, prompts[saved.variant_id], reply if answered else None, saved.sample)


def _log_file(path: Path) -> Path:
    """The file itself, or the one log under a folder. Several could be of different models, so none is chosen."""
    if path.is_file():
        return path
    found = sorted([*path.rglob("samples_*.jsonl"), *path.rglob("*.eval")])
    if len(found) > 1:
        raise InputError(f"{path} holds {len(found)} logs: name one, such as {found[-1]}")
    if not found:
        raise InputError(f"--from-log {path}: no lm-eval samples_*.jsonl, Inspect .eval file or run is there")
    return found[0]


def _replies(logged: Iterator[_Logged], corpus: Corpus, log: Path) -> tuple[dict[_Place, Reply | None], Part]:
    """The replies by variant and sample, checked against the corpus, and the split that they belong to."""
    asked = {variant.id: (variant.prompt, variant.split) for variant in corpus.variants()}
    replies: dict[_Place, Reply | None] = {}
    for entry in logged:
        if entry.variant_id not in asked or entry.prompt not in (None, asked[entry.variant_id][0]):
            raise InputError(f"{log} was not made from {corpus.path}: the corpus does not ask its {entry.variant_id}")
        # lm-eval repeats a sample for each filter, with the same reply.
        if replies.setdefault((entry.variant_id, entry.sample), entry.reply) != entry.reply:
            raise InputError(f"{log} holds different replies to {entry.variant_id}: log one epoch of one model")
    if not replies:
        raise InputError(f"{log} holds no replies")
    splits = {asked[variant_id][1] for variant_id, _ in replies}
    return replies, splits.pop() if len(splits) == 1 else "all"


@takes(LogSettings)
def evaluate_log(
    corpus: StrPath, log: StrPath, out: StrPath, *, session: Session | None = None, **settings: Any
) -> Run:
    """Grade replies that were collected before, and write them as a run.

    Args:
        corpus: The corpus that was asked.
        log: A log of lm-eval or Inspect, JSON Lines of an `id` and a `reply`, or an earlier run. A prompt that it
            lacks counts as a failed request.
        out: The folder to write.
        session: The judges' definitions and the budget.
        **settings: `split`, `judges`, `one_pass_judge`, `judge_all`, `prompts` and `overwrite`, as for `evaluate`.

    Returns:
        The run.

    Example:
        >>> regraded = evaluate_log("corpus", "runs/base", "runs/judged", judges=["embedded"])
    """
    how = settings_of(LogSettings, settings)
    with Stage(out, RunManifest, overwrite=how.overwrite) as stage:
        return _grade_log(Corpus(corpus), Path(log), stage, how, session or Session())


def _grade_log(source: Corpus, path: Path, stage: Stage[RunManifest], how: LogSettings, session: Session) -> Run:
    command = repeat_command(["eval", source, "--from-log", path, "--out", stage.out], how, session.settings)
    summary, sent = RunSummary(), {}
    if peek_manifest(path):
        earlier = Run(path)
        logged, sent = _earlier_run(earlier, source), {variant.id: variant for variant in earlier.variants()}
        settings, summary = earlier.manifest.settings, earlier.manifest.summary
        grading = recorded(how.without_secrets(), only=GradingSettings)
        summary = summary.model_copy(update={"given": summary.given | grading})
    else:
        path = _log_file(path)
        logged = read_lines(path, _line) if path.suffix.lower() in (".jsonl", ".ndjson") else _inspect(path)
        settings = RunSettings(model=path.name, identity={"log": file_digest(path)})
    replies, logged_split = _replies(logged, source, path)
    stored = Questions.of_corpus(source, how.split or logged_split)
    questions = replace(stored, variants=lambda: (_as_sent(one, sent) for one in stored.variants()))
    samples = range(settings.samples) if settings.samples > 1 else [None]
    places = ((variant, sample) for variant in questions.variants() for sample in samples)
    wanted = [(variant, sample) for variant, sample in places if (variant.id, sample) in replies or not settings.lazy]

    responses: dict[int, Response] = {}
    for place, (variant, sample) in enumerate(wanted):
        reply = replies.get((variant.id, sample))
        missing = "the log has no reply"
        responses[place] = ungraded(variant, reply, sample) if reply else failed(variant, missing, sample)

    async def grade_all() -> RunSettings:
        grader = await open_grader(session, how)
        await grade_in_place(grader, responses, list(responses), questions.variants(), questions.paraphrases)
        return settings.model_copy(update={"grader": dict(grader.identity)})

    regraded = session.run(grade_all())
    run = write_run(stage, questions, responses.values(), regraded, summary, command)
    raise_for_failures(run)
    return run


def _as_sent(variant: Variant, sent: dict[str, Variant]) -> Variant:
    return variant.model_copy(update={"prompt": sent[variant.id].prompt}) if variant.id in sent else variant
