"""`formatmix export`."""

from pathlib import Path

from formatmix.cli.flags import with_flags
from formatmix.integrations.export import ExportSettings, export
from formatmix.storage.manifests import ExportManifest
from formatmix.storage.store import read_manifest


@with_flags
def command(source: Path, /, *, to: str, out: Path, settings: ExportSettings) -> None:
    """Write files that another tool reads unchanged.

    Parameters
    ----------
    source
        A mix for fine-tuning, a corpus for an evaluator, DPO or GRPO, or a run for DPO on its own wrong replies.
    to
        trl, llama-factory, ms-swift, axolotl or openai (fine-tuning); trl-dpo, trl-grpo or verl; lm-eval or inspect;
        hub.
    out
        The folder to write.
    """
    for name in read_manifest(export(source, to, out, **vars(settings)), ExportManifest).files:
        print(out / name)
