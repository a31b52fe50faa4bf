"""`formatmix train`."""

from pathlib import Path
from statistics import fmean

from formatmix.cli.flags import with_flags
from formatmix.models.session import Session
from formatmix.storage.manifests import ModelManifest, TrainingSummary
from formatmix.storage.store import read_manifest
from formatmix.training.job import TrainSettings
from formatmix.training.train import leads, train


@with_flags
def command(
    mix: Path,
    /,
    *,
    model: str,
    out: Path,
    settings: TrainSettings,
    config: Path | None = None,
    device: str | None = None,
    dtype: str | None = None,
) -> None:
    """Fine-tune a model on a mix. An interrupted run resumes, and `eval --model` takes the result.

    Parameters
    ----------
    mix
        A folder that `mix` wrote.
    model
        A hub id, a folder, or the name of a local model in formatmix.toml.
    out
        The folder to write.
    config
        A TOML file that defines models. By default formatmix.toml, if the working folder has one.
    device
        Such as cpu or cuda. By default CUDA where there is any.
    dtype
        The number format of the matrix products: float32 or bfloat16. By default the one that the device is fast at.
    """
    train(mix, model, out, session=Session(config, device=device, dtype=dtype), **vars(settings))
    if leads():
        print(f"{out}: {_describe(read_manifest(out, ModelManifest).summary)}")


def _describe(summary: TrainingSummary) -> str:
    losses = summary.losses
    tenth = max(1, len(losses) // 10)
    lines = [
        f"{summary.rows:,} rows in {summary.steps:,} steps; "
        f"the loss went from {fmean(losses[:tenth]):.3f} to {fmean(losses[-tenth:]):.3f}",
        f"{'format':<8}{'tokens':>12}{'targets':>12}{'share of targets':>18}",
    ]
    for name, tokens in summary.tokens_by_format.items():
        targets = summary.target_tokens_by_format[name]
        lines.append(f"{name:<8}{tokens:>12,}{targets:>12,}{targets / summary.target_tokens:>18.0%}")
    return "\n".join(lines)
