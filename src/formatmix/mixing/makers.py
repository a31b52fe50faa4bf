"""From `--targets` to what makes the targets. `mix` and `augment` share this choice."""

from collections.abc import Sequence

from formatmix.core.records import Variant
from formatmix.mixing.sentences import SentenceTargets
from formatmix.mixing.settings import MixSettings
from formatmix.mixing.targets import GoldTargets, OwnTargets, TargetMaker, expect_own_targets
from formatmix.models.handle import ModelHandle
from formatmix.models.protocol import Model


def maker_for(how: MixSettings, model: Model | None, *, reasons: bool) -> TargetMaker:
    """`reasons` says whether the model reasons before it answers."""
    if how.kind_of_targets == "gold":
        return GoldTargets()
    # A target without reasoning would teach a model to stop reasoning, and only the model can write its own.
    if model and (reasons or how.kind_of_targets == "own"):
        return OwnTargets(model, how.target_samples, reasons)
    return SentenceTargets(model)


def expect_targets(how: MixSettings, model: ModelHandle, variants: Sequence[Variant]) -> None:
    """Add to the forecast the calls of a model that does not reason."""
    expect_own_targets(model, variants, how.target_samples if how.kind_of_targets == "own" else 0)
