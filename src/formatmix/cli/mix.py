"""`formatmix mix`."""

from pathlib import Path

from formatmix.records import PARAPHRASES
from formatmix.training.mix import DEFAULT_BLEND_RATIO, Strategy, mix


def command(
    corpus: Path,
    /,
    *,
    strategy: Strategy,
    out: Path,
    fraction: float | None = None,
    base: Path | None = None,
    match: Path | None = None,
    match_tokens: str | None = None,
    paraphrases: int = PARAPHRASES,
    blend: Path | None = None,
    blend_ratio: float = DEFAULT_BLEND_RATIO,
    seed: int = 0,
) -> None:
    """Write a training set from a corpus's training items.

    Parameters
    ----------
    corpus
        A folder that `build` wrote.
    strategy
        Which items are asked in every format: none (mcq, matched), all (full), a random share, or the share on
        which the base model is least consistent (targeted).
    out
        The folder to write.
    fraction
        That share. By default 0.3, or the corpus's --expand.
    base
        For targeted: a run of the base model on the training split.
    match
        For matched: the mix whose size to take.
    match_tokens
        For matched: match the size in this model's tokens, not in rows.
    paraphrases
        How many paraphrases of each format to use.
    blend
        A JSON Lines file of your own conversations to add.
    blend_ratio
        Their share of the mix's rows.
    seed
        Chooses the items, the paraphrases and the repeats.
    """
    written = mix(
        corpus,
        strategy,
        out,
        fraction=fraction,
        base=base,
        match=match,
        match_tokens=match_tokens,
        paraphrases=paraphrases,
        blend=blend,
        blend_ratio=blend_ratio,
        seed=seed,
    )
    summary = written.manifest.summary
    by_format = ", ".join(f"{count:,} {name}" for name, count in summary["rows_by_format"].items())
    print(f"{out}: {summary['rows']:,} rows ({by_format}) from {summary['items']:,} items")
