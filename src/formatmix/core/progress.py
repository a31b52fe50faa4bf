"""Progress and warnings. Both go through the `formatmix` logger, which the command line sends to standard error."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta

log = logging.getLogger("formatmix")

_SECONDS_BETWEEN_LINES = 15


Advance = Callable[[int], None]


def progress(task: str, total: int) -> AbstractContextManager[Advance]:
    """Yields a function that counts finished steps. It draws a bar on a terminal, and logs lines elsewhere."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        return _bar(task, total)
    return _logged_lines(task, total)


@contextmanager
def _bar(task: str, total: int) -> Iterator[Advance]:
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with bars.Progress(*columns, console=Console(stderr=True), refresh_per_second=2, redirect_stdout=False) as display:
        bar = display.add_task(task, total=total)
        yield lambda steps: display.advance(bar, steps)


@contextmanager
def _logged_lines(task: str, total: int) -> Iterator[Advance]:
    done = 0
    shown_done, shown_at = 0, time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, shown_done, shown_at
        done += steps
        now = time.monotonic()
        if not shown_done:
            # The wait for the first step is mostly loading, and says nothing about the pace.
            shown_done, shown_at = done, now
        elif now - shown_at >= _SECONDS_BETWEEN_LINES and done > shown_done:
            # Use the recent pace. Cached replies go by at once, and would make the average too fast.
            left = (total - done) * (now - shown_at) / (done - shown_done)
            log.info("%s: %s of %s, %s left", task, f"{done:,}", f"{total:,}", timedelta(seconds=round(left)))
            shown_done, shown_at = done, now

    yield advance
