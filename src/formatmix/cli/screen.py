"""`formatmix screen`."""

from pathlib import Path

from formatmix.banks import Layout
from formatmix.cli.import_ import LayoutFlags
from formatmix.cli.session import Flags, SessionFlags, open_session
from formatmix.corpus.screen import expect_screen, screen
from formatmix.errors import IncompleteError
from formatmix.progress import log


def command(
    *sources: str,
    pool: tuple[str, ...] = (),
    quorum: int | None = None,
    prompts: Path | None = None,
    layout: LayoutFlags = Layout(),
    flags: Flags = SessionFlags(),
) -> None:
    """Say which items can be asked in every format, as JSON Lines.

    Parameters
    ----------
    sources
        Files, folders or hf:ID[/CONFIG][:SPLIT].
    pool
        A model that votes. Repeat it for each member. With none, rules decide.
    quorum
        How many of the pool must approve an item. By default three quarters, rounded up.
    prompts
        A folder of templates that replace the pool's prompts.
    """
    with open_session(flags) as session:
        if flags.dry_run:
            return expect_screen(sources, pool=pool, quorum=quorum, prompts=prompts, layout=layout, session=session)
        decisions = screen(sources, pool=pool, quorum=quorum, prompts=prompts, layout=layout, session=session)
        for decision in decisions:
            print(decision.to_json())
        log.info("kept %s of %s items", f"{sum(bool(d.keep) for d in decisions):,}", f"{len(decisions):,}")
        if undecided := [decision for decision in decisions if decision.keep is None]:
            raise IncompleteError(
                f"items left undecided: {len(undecided):,}. The same command resumes. "
                f"The first cause: {undecided[0].reason}"
            )
