"""The check for forgetting: ask two models ordinary prompts, and store how the second differs from the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from formatmix.core.errors import InputError
from formatmix.core.hashing import digest
from formatmix.core.progress import log, progress
from formatmix.core.settings import setting, settings_of, takes
from formatmix.core.text import language_of
from formatmix.evaluation.runs import FailedRepliesError
from formatmix.models.handle import ModelHandle
from formatmix.models.protocol import Reply, Request, RequestError
from formatmix.models.session import Session
from formatmix.models.stream import for_each
from formatmix.regression.forgetting.assessment import Assessment
from formatmix.regression.forgetting.prompts import Instruction, in_turns, read_prompts, shipped_prompts
from formatmix.regression.forgetting.records import GuardedModel, GuardReply, GuardResult
from formatmix.regression.forgetting.stored import REPLIES_FILE, RESULT_FILE, Guard, which_model
from formatmix.storage.commands import repeat_command
from formatmix.storage.manifests import GuardInputs, GuardManifest, GuardModel, GuardModels
from formatmix.storage.stage import Stage
from formatmix.storage.store import OutputSettings, StrPath

# Most replies must end by themselves, or their lengths cannot be compared.
_DEFAULT_MAX_TOKENS = 1024
_DEFAULT_MAX_TOKENS_WITH_THINKING = 4096
_EXPECTED_REPLY_TOKENS = 150


@dataclass(frozen=True, kw_only=True)
class GuardSettings(OutputSettings):
    """The guard, which checks a tuned model for forgetting."""

    guard_prompts: str | None = setting(None, file=True)
    """Your own ordinary prompts in place of the shipped ones: a .txt file with one a line, or JSON Lines."""
    guard_limit: int | None = None
    """Ask only this many prompts of each kind: ordinary ones, instructions, and instructions on an answer's form."""
    guard_max_tokens: int | None = None
    """The longest reply. By default the model's own max_tokens, or else 1,024, or 4,096 with --thinking."""
    thinking: bool | None = None
    """Switch the models' reasoning on or off."""

    def __post_init__(self) -> None:
        for flag, value in (("--guard-limit", self.guard_limit), ("--guard-max-tokens", self.guard_max_tokens)):
            if value is not None and value < 1:
                raise InputError(f"{flag} must be at least 1, not {value}")


@dataclass(frozen=True)
class _Question:
    lang: str
    request: Request
    instruction: Instruction | None = None
    answer_form: str | None = None


def _questions(settings: GuardSettings) -> list[_Question]:
    """The prompts of each kind take turns by language, so that a limit keeps every language."""
    max_tokens = _DEFAULT_MAX_TOKENS_WITH_THINKING if settings.thinking else _DEFAULT_MAX_TOKENS

    def ordinary_question(lang: str, prompt: str) -> _Question:
        return _Question(lang, Request(prompt, max_tokens))

    def checkable(lang: str, instructions: Sequence[Instruction], form: str | None = None) -> list[_Question]:
        return [_Question(lang, Request(each.prompt, max_tokens), each, form) for each in instructions]

    shipped = shipped_prompts().items()
    if settings.guard_prompts is None:
        ordinary = in_turns([ordinary_question(lang, text) for text in prompts.ordinary] for lang, prompts in shipped)
    else:
        own = read_prompts(Path(settings.guard_prompts), "--guard-prompts")
        ordinary = [ordinary_question(language_of(text), text) for text in own]
    instructions = in_turns(checkable(lang, prompts.instructions) for lang, prompts in shipped)
    answer_forms = in_turns(
        checkable(lang, form.prompts(), name)
        for lang, prompts in shipped
        for name, form in prompts.answer_forms.items()
    )
    return [question for kind in (ordinary, instructions, answer_forms) for question in kind[: settings.guard_limit]]


def _handle(model: StrPath, settings: GuardSettings, session: Session) -> ModelHandle:
    return session.model(model, max_tokens=settings.guard_max_tokens, thinking=settings.thinking)


def guard_requests(settings: GuardSettings) -> list[Request]:
    """What each of the two models is asked."""
    return [question.request for question in _questions(settings)]


def expect_guard(base: StrPath, tuned: StrPath, settings: GuardSettings, session: Session) -> None:
    """Add both models' calls to the session's forecast."""
    base_model, tuned_model = _handle(base, settings, session), _handle(tuned, settings, session)
    tuned_model.ignore_earlier_replies()
    for model in (base_model, tuned_model):
        model.expect(guard_requests(settings), reply_tokens=_EXPECTED_REPLY_TOKENS)


def cache_guard_replies(model: StrPath, settings: GuardSettings, session: Session) -> None:
    """Ask one model now, so that a later guard finds its replies in the cache. Failed requests are left to it."""
    session.run(_ask(_handle(model, settings, session), guard_requests(settings)))


async def _ask(handle: ModelHandle, requests: Sequence[Request]) -> list[Reply | RequestError]:
    model = await handle.open()
    replies: dict[int, Reply | RequestError] = {}

    async def ask(place: int) -> None:
        try:
            replies[place] = await model.ask(requests[place])
        except RequestError as error:
            replies[place] = error
        advance(1)

    with progress(f"asking {model.name} ordinary prompts", len(requests)) as advance:
        await for_each(range(len(requests)), ask, window=model.window)
    return [replies[place] for place in range(len(requests))]


def _paired(question: _Question, base: Reply, tuned: Reply) -> GuardReply:
    check = question.instruction
    return GuardReply(
        prompt=question.request.prompt,
        lang=question.lang,
        base=base.text,
        tuned=tuned.text,
        base_cut_off=base.finish_reason == "length",
        tuned_cut_off=tuned.finish_reason == "length",
        base_kept=check.kept_by(base.text) if check else None,
        tuned_kept=check.kept_by(tuned.text) if check else None,
        answer_form=question.answer_form,
    )


def _replies(
    base: ModelHandle, tuned: ModelHandle, questions: Sequence[_Question], session: Session
) -> tuple[list[GuardReply], RequestError | None]:
    """The pairs of replies in which neither request failed, and the first failure."""
    requests = [question.request for question in questions]
    # Two runs, so that the first model has left memory before the second loads.
    before, after = session.run(_ask(base, requests)), session.run(_ask(tuned, requests))
    replies = [
        _paired(question, first, second)
        for question, first, second in zip(questions, before, after, strict=True)
        if isinstance(first, Reply) and isinstance(second, Reply)
    ]
    return replies, next((reply for reply in (*before, *after) if isinstance(reply, RequestError)), None)


def _with_kl(base: ModelHandle, tuned: ModelHandle, ordinary: list[GuardReply]) -> tuple[list[GuardReply], str | None]:
    """The replies with their divergence, or as they were and the reason why they have none."""
    options = base.options, tuned.options
    if any(each.url is not None for each in options):
        return ordinary, "a served model does not give its probabilities"
    from formatmix.regression.forgetting.divergence import with_divergence

    measured = with_divergence(*options, ordinary)
    return (ordinary, "the two models have different vocabularies") if measured is None else (measured, None)


def _files(
    base: ModelHandle, tuned: ModelHandle, replies: Sequence[GuardReply], *, complete: bool
) -> tuple[list[GuardReply], str]:
    """The content of the folder's two files."""
    ordinary, no_kl_reason = _with_kl(base, tuned, [reply for reply in replies if reply.is_ordinary])
    measured = [*ordinary, *(reply for reply in replies if not reply.is_ordinary)]

    def model(handle: ModelHandle, cut_off: Sequence[bool]) -> GuardedModel:
        return GuardedModel(name=handle.label, identity=dict(handle.identity), cut_off=fmean(cut_off or [False]))

    doubts = [] if complete else ["Some requests failed, so the guard lacks replies: repeat the command."]
    if which_model(base.identity) == which_model(tuned.identity):
        doubts.append("The base and the tuned model are the same model, so their agreement shows nothing.")
    assessment = Assessment.of(measured)
    result = GuardResult(
        **dict(assessment.overall),
        base=model(base, [reply.base_cut_off for reply in ordinary]),
        tuned=model(tuned, [reply.tuned_cut_off for reply in ordinary]),
        languages=assessment.languages,
        no_kl_reason=no_kl_reason,
        losses=assessment.regressions,
        verdict=assessment.verdict(doubts),
    )
    return measured, result.model_dump_json(indent=2) + "\n"


def run_guard(base: StrPath, tuned: StrPath, out: Path, settings: GuardSettings, session: Session) -> Guard:
    questions = _questions(settings)
    requests = [question.request for question in questions]
    base_model, tuned_model = _handle(base, settings, session), _handle(tuned, settings, session)

    def described(model: ModelHandle) -> GuardModel:
        return GuardModel(identity=dict(model.identity), sampling=model.as_sent(requests[0]))

    manifest = GuardManifest(
        settings=GuardModels(base=described(base_model), tuned=described(tuned_model)),
        inputs=GuardInputs(prompts=digest([request.prompt for request in requests])),
        command=repeat_command(["guard", base, tuned, "--out", out], settings, session.settings),
    )
    # A verdict must not come from replies that other weights gave under the same name.
    tuned_model.ignore_earlier_replies()
    stage = Stage(out, GuardManifest, overwrite=settings.overwrite)
    if not tuned_model.asks_afresh and stage.is_done(manifest):
        log.info("%s is up to date", out)
        return Guard(out)
    with stage:
        replies, failure = _replies(base_model, tuned_model, questions, session)
        if replies:
            replies, result = _files(base_model, tuned_model, replies, complete=failure is None)
            manifest = manifest.model_copy(update={"complete": failure is None})
            stage.publish(manifest, {REPLIES_FILE: replies, RESULT_FILE: result}, missing=f"requests failed: {failure}")
    if failure:
        raise FailedRepliesError(
            f"{len(questions) - len(replies):,} of {len(questions):,} prompts are missing from {out}: {failure}."
            " Repeat the command"
        )
    return Guard(out)


@takes(GuardSettings)
def guard(base: StrPath, tuned: StrPath, out: StrPath, *, session: Session | None = None, **settings: Any) -> Guard:
    """Check a tuned model for forgetting: reply length, instructions kept and KL divergence.

    Args:
        base: Any model. KL divergence needs two local ones with the same vocabulary.
        tuned: The model to compare with it.
        out: The folder to write.
        session: The models' definitions, cache and budget.
        settings: The fields of `GuardSettings`.

    Returns:
        The folder. Its `result` holds the figures, the regressions under `losses`, and the `verdict`.

    Example:
        >>> checked = formatmix.guard("HuggingFaceTB/SmolLM2-135M-Instruct", "tuned", "guard")
        >>> checked.result.verdict["outcome"], checked.result.verdict["reasons"]
    """
    return run_guard(base, tuned, Path(out), settings_of(GuardSettings, settings), session or Session())
