"""`formatmix export`."""

from pathlib import Path

from formatmix.cli.flags import with_flags
from formatmix.integrations.export import ExportSettings, export
from formatmix.integrations.model_export import MERGED
from formatmix.storage.manifests import ExportManifest
from formatmix.storage.store import read_manifest


@with_flags
def command(source: Path, /, *, to: str = MERGED, out: Path, settings: ExportSettings) -> None:
    """Write files that another tool reads unchanged.

    Parameters
    ----------
    source
        A mix for fine-tuning, a corpus for an evaluator, DPO or GRPO, or a run for DPO on its own wrong replies,
        or a model that formatmix trained.
    to
        trl, llama-factory, ms-swift, axolotl or openai (fine-tuning); trl-dpo, trl-grpo or verl; lm-eval or inspect;
        hub. A model is written with its model card, as whole weights (merged) or as a LoRA adapter (adapter).
    out
        The folder to write.
    """
    for name in read_manifest(export(source, to, out, **vars(settings)), ExportManifest).files:
        print(out / name)
