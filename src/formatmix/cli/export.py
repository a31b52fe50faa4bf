"""`formatmix export`."""

from pathlib import Path

from formatmix.evaluation.questions import Part
from formatmix.interop.export import export
from formatmix.store import read_manifest


def command(source: Path, /, *, to: str, out: Path, split: Part = "test") -> None:
    """Write files that another tool reads unchanged.

    Parameters
    ----------
    source
        A mix, for a trainer; a corpus, for an evaluator; either, for the hub.
    to
        trl, llama-factory, ms-swift, axolotl, openai, lm-eval, inspect or hub.
    out
        The folder to write.
    split
        The items that an evaluator asks.
    """
    for name in read_manifest(export(source, to, out, split=split), "export").files:
        print(out / name)
