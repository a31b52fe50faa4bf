"""`formatmix compare`."""

import json as json_module
from pathlib import Path

from formatmix.cli.flags import with_flags
from formatmix.cli.tables import comparison_text
from formatmix.comparison.compare import compare
from formatmix.core.progress import log
from formatmix.regression.limits import CompareSettings
from formatmix.regression.verdicts import CANNOT_TELL, NO_WORSE, WORSE
from formatmix.statistics.result_types import Verdict

_OPENINGS = {
    NO_WORSE: "The gate passes: a drop past the limit is ruled out.",
    WORSE: "The gate fails.",
    CANNOT_TELL: "The gate cannot tell.",
}


def announce(verdict: Verdict) -> int:
    """Say what a gate decided, and return its exit code."""
    for caution in verdict["cautions"]:
        log.warning("%s", caution)
    log.info("%s", "\n".join([_OPENINGS[verdict["outcome"]], *verdict["reasons"]]))
    return verdict["exit_code"]


@with_flags
def command(runs: list[Path], /, *, json: bool = False, settings: CompareSettings) -> int:
    """Show paired differences between runs on one corpus. Runs that differ only in their seeds count as one arm.

    Parameters
    ----------
    runs
        Run folders, a study, or a folder of checkpoints' runs. The others are compared with the first.
    json
        Print JSON.
    """
    result = compare(runs, **vars(settings))
    print(json_module.dumps(result, indent=2, ensure_ascii=False) if json else comparison_text(result), flush=True)
    return announce(result["gate"]) if "gate" in result else 0
