"""`formatmix mix`."""

from pathlib import Path

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.core.progress import log
from formatmix.mixing.choosing import Strategy
from formatmix.mixing.mix import Mixing
from formatmix.mixing.settings import MixSettings

_SOURCES = {"blend": "from --blend", "replay": "from replay", "questions": "from the training split"}


@with_flags
def command(corpus: Path, /, *, strategy: Strategy, out: Path, settings: MixSettings, flags: SessionFlags) -> None:
    """Write a training set from a corpus's training items.

    Parameters
    ----------
    corpus
        A folder that `build` wrote.
    strategy
        Which items are asked in every format: none (mcq, matched), all (full), a random share, or the share on
        which the base model is least consistent (targeted). The format-only control (manners) asks
        trivially easy questions.
    out
        The folder to write.
    """
    with open_session(flags) as session:
        mixing = Mixing(corpus, strategy, settings, session)
        if flags.dry_run:
            return mixing.expect()
        summary = mixing.write(out).manifest.summary
    by_format = ", ".join(f"{count:,} {name}" for name, count in summary.rows_by_format.items())
    print(f"{out}: {summary.rows:,} rows ({by_format}) from {summary.item_count:,} items")
    if summary.leaks_left_out:
        counts = ", ".join(f"{count:,} {_SOURCES[kind]}" for kind, count in summary.leaks_left_out.items())
        print(f"Left out because they hold a test item: {counts}")
    if settings.kind_of_targets != "gold":
        print("Targets: " + ", ".join(f"{count:,} {origin}" for origin, count in summary.targets.items()))
    if settings.model is None and settings.targets is None:
        log.info("Give --model to leave out the facts that it does not know, which would teach it to guess.")
