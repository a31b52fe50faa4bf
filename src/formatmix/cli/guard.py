"""`formatmix guard`."""

from collections.abc import Iterator
from pathlib import Path

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.regression.forgetting.guard import GuardSettings, expect_guard, run_guard
from formatmix.regression.forgetting.records import GuardMeasures, GuardResult
from formatmix.regression.verdicts import CANNOT_TELL, NO_WORSE, WORSE
from formatmix.statistics.intervals import known
from formatmix.statistics.result_types import Figure
from formatmix.storage.manifests import GuardManifest
from formatmix.storage.stage import Stage

_OPENINGS = {
    NO_WORSE: "The tuned model is no worse than its base, within the guard's limits.",
    WORSE: "The tuned model is worse than its base.",
    CANNOT_TELL: "The guard cannot tell whether the tuned model is worse than its base.",
}


@with_flags
def command(
    base: str, tuned: str, /, *, out: Path, json: bool = False, settings: GuardSettings, flags: SessionFlags
) -> int:
    """Check a tuned model for forgetting: compare its reply length, instructions kept and KL divergence with its base.

    It exits 0 if the model is shown to be no worse, 1 if it is shown to be worse, and 3 if it cannot tell.

    Parameters
    ----------
    base
        The model before training.
    tuned
        The model after training. KL divergence needs two local models with the same vocabulary.
    out
        The folder to write.
    json
        Print the result as JSON.
    """
    with open_session(flags) as session:
        if flags.dry_run:
            Stage(out, GuardManifest, overwrite=settings.overwrite)
            expect_guard(base, tuned, settings, session)
            return 0
        result = run_guard(base, tuned, out, settings, session).result
    print(result.model_dump_json(indent=2) if json else "\n".join(_text(result)), flush=True)
    return result.verdict["exit_code"]


def _text(result: GuardResult) -> Iterator[str]:
    yield _OPENINGS[result.verdict["outcome"]]
    yield from result.verdict["reasons"]
    yield f"\n{result.tuned.name} against {result.base.name}, with 95% confidence intervals."
    for name, measures in {"all prompts": result, **result.languages}.items():
        yield f"\n{name}"
        yield from (f"  {line}" for line in _measures(measures))
    yield f"\nCut off by the token limit: {result.base.cut_off:.0%} -> {result.tuned.cut_off:.0%} of ordinary replies."
    if result.no_kl_reason:
        yield f"There is no KL divergence, because {result.no_kl_reason}."


def _measures(measures: GuardMeasures) -> Iterator[str]:
    if length := measures.length:
        change = _interval(length.change, "+.0%")
        yield f"median words       {length.base:g} -> {length.tuned:g}, typically {change}, on {length.prompts} prompts"
    for label, kept in (("instructions kept", measures.instructions), ("answer form kept", measures.answer_form)):
        if kept:
            change = _interval(kept.change, "+.0f", scale=100)
            yield f"{label:19}{kept.base:.0%} -> {kept.tuned:.0%}, {change} points, on {kept.prompts} prompts"
    if measures.kl:
        yield f"KL divergence      {_interval(measures.kl, '.3f')} nats a token"


def _interval(figure: Figure, style: str, scale: float = 1) -> str:
    if (ends := known(figure)) is None:
        return "-"
    value, low, high = (format(scale * each, style) for each in ends)
    return f"{value} [{low}, {high}]"
