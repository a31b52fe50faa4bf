"""`formatmix compare`."""

import json as json_module
from pathlib import Path

from formatmix.cli.tables import comparison_text
from formatmix.evaluation.compare import clear_drops, compare
from formatmix.progress import log


def command(runs: list[Path], /, *, all_pairs: bool = False, json: bool = False, max_drop: float | None = None) -> int:
    """Show paired differences between runs on one corpus. Runs that differ only in their seeds count as one arm.

    Parameters
    ----------
    runs
        Run folders. The others are compared with the first.
    all_pairs
        Compare every pair.
    json
        Print JSON.
    max_drop
        Exit 1 where pass^4 has clearly fallen by more than this share, such as 0.02 for two points.
    """
    result = compare(runs, all_pairs=all_pairs)
    drops = [] if max_drop is None else clear_drops(result, max_drop)
    print(json_module.dumps(result, indent=2, ensure_ascii=False) if json else comparison_text(result))
    for pair in drops:
        log.warning("%s has clearly fallen below %s by more than %g", pair["after"], pair["before"], max_drop)
    return 1 if drops else 0
