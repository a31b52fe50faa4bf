"""`formatmix guard`."""

from collections.abc import Iterator
from pathlib import Path

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.regression.forgetting.guard import GuardSettings, expect_guard, run_guard
from formatmix.regression.forgetting.stored import GuardEstimate, GuardMeasures, GuardResult
from formatmix.storage.store import check_output_folder


@with_flags
def command(
    base: str, tuned: str, /, *, out: Path, json: bool = False, settings: GuardSettings, flags: SessionFlags
) -> None:
    """Measure a model against its base on ordinary prompts: reply length, instructions kept and KL divergence.

    Parameters
    ----------
    base
        The model before training.
    tuned
        The model after it. KL divergence needs two local models with the same vocabulary.
    out
        The folder to write.
    json
        Print the result as JSON.
    """
    with open_session(flags) as session:
        if flags.dry_run:
            check_output_folder(out, "guard")
            expect_guard(base, tuned, settings, session)
            return
        result = run_guard(base, tuned, out, settings, session).result
    print(result.model_dump_json(indent=2) if json else "\n".join(_text(result)))


def _text(result: GuardResult) -> Iterator[str]:
    yield from (f"Clear loss: {loss.sentence}" for loss in result.losses)
    if not result.losses:
        yield "No clear loss."
    yield f"\n{result.tuned.name} against {result.base.name}, with 95% intervals."
    for name, measures in {"all prompts": result, **result.languages}.items():
        yield f"\n{name}"
        yield from (f"  {line}" for line in _measures(measures))
    yield f"\nCut off by the token limit: {result.base.cut_off:.0%} -> {result.tuned.cut_off:.0%} of ordinary replies."
    if result.no_kl_reason:
        yield f"No KL divergence: {result.no_kl_reason}."


def _measures(measures: GuardMeasures) -> Iterator[str]:
    if length := measures.length:
        change = _interval(length.change, "+.0%")
        yield f"median words       {length.base:g} -> {length.tuned:g}, {change}, on {length.prompts} prompts"
    if kept := measures.instructions:
        change = _interval(kept.change, "+.0f", scale=100)
        yield f"instructions kept  {kept.base:.0%} -> {kept.tuned:.0%}, {change} points, of {kept.prompts}"
    if measures.kl:
        yield f"KL divergence      {_interval(measures.kl, '.3f')} nats a token"


def _interval(estimate: GuardEstimate, style: str, scale: float = 1) -> str:
    value, low, high = (format(scale * each, style) for each in (estimate.value, estimate.low, estimate.high))
    return f"{value} [{low}, {high}]"
