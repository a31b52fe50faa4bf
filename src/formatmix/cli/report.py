"""`formatmix report`."""

from pathlib import Path

from formatmix.cli.flags import with_flags
from formatmix.reporting.page import ReportSettings, report


@with_flags
def command(*runs: Path, out: Path, settings: ReportSettings) -> None:
    """Write one self-contained HTML page about runs, and print its path.

    Parameters
    ----------
    runs
        Run folders, a study, or a folder of runs such as DIR/model or DIR/benchmark/model.
    out
        The page to write. Only an earlier report is replaced.
    """
    print(report(runs, out, **vars(settings)))
