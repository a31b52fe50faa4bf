"""`formatmix grade`."""

import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.core.progress import log
from formatmix.grading.files import JudgingError, Line, grade, tasks_of
from formatmix.grading.graders import expect_judging
from formatmix.grading.settings import GradingSettings


@with_flags
def command(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)], /, *, how: GradingSettings, flags: SessionFlags
) -> None:
    """Grade the replies in a JSON Lines file, and print each line again with its outcome.

    Parameters
    ----------
    file
        Lines with format, question, answer, response and maybe options, aliases. Give - for standard input.
    """
    source = sys.stdin.buffer if str(file) == "-" else file
    with open_session(flags) as session:
        if flags.dry_run:
            return expect_judging(session, how, tasks_of(source))
        try:
            _show(grade(source, **asdict(how), session=session))
        except JudgingError as error:
            _show(error.lines)
            raise


def _show(lines: list[Line]) -> None:
    for line in lines:
        # Half of an emoji, which a cut-off reply may end in, has no UTF-8 form but has a JSON one.
        print(json.dumps(line, ensure_ascii=False).encode(errors="backslashreplace").decode())
    counts = ", ".join(
        f"{count:,} {outcome}" for outcome, count in Counter(line["outcome"] for line in lines).most_common()
    )
    log.info("%s; %s uncertain", counts or "no replies", f"{sum(not line['sure'] for line in lines):,}")
