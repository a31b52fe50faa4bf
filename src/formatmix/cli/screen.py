"""`formatmix screen`."""

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.core.errors import IncompleteError
from formatmix.core.progress import log
from formatmix.corpus.screen import expect_screen, screen
from formatmix.corpus.settings import ScreenSettings


@with_flags
def command(*sources: str, settings: ScreenSettings, flags: SessionFlags) -> None:
    """Say which items can be asked in every format, as JSON Lines.

    Parameters
    ----------
    sources
        Files, folders or hf:ID[/CONFIG][:SPLIT].
    """
    with open_session(flags) as session:
        if flags.dry_run:
            return expect_screen(sources, settings, session)
        decisions = screen(sources, session=session, **vars(settings))
        for decision in decisions:
            print(decision.to_json())
        log.info("kept %s of %s items", f"{sum(bool(d.keep) for d in decisions):,}", f"{len(decisions):,}")
        if undecided := [decision for decision in decisions if decision.keep is None]:
            raise IncompleteError(
                f"items left undecided: {len(undecided):,}. The same command resumes. "
                f"The first cause: {undecided[0].reason}"
            )
