"""`formatmix report`."""

from pathlib import Path

from formatmix.reporting.page import report


def command(*runs: Path, out: Path) -> None:
    """Write one self-contained HTML page about runs, and print its path.

    Parameters
    ----------
    runs
        Run folders on one corpus, the first being the baseline; or a folder that `run` wrote.
    out
        The page to write. Only an earlier report is replaced.
    """
    print(report(runs, out))
