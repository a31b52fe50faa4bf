"""`formatmix grade`."""

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from formatmix.cli.session import Flags, SessionFlags, open_session
from formatmix.core.progress import log
from formatmix.grading.files import JudgingError, Line, grade, tasks_of
from formatmix.grading.graders import expect_judging
from formatmix.grading.settings import GradingSettings


def command(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    judge: tuple[str, ...] = (),
    judge_all: bool = False,
    prompts: Path | None = None,
    flags: Flags = SessionFlags(),
) -> None:
    """Grade the replies in a JSON Lines file, and print each line again with its outcome.

    Parameters
    ----------
    file
        Lines with format, question, answer, response and maybe options, aliases. Give - for standard input.
    judge
        A model that decides what the rules are unsure of. Repeat it for a panel. `embedded` is a small free model
        that runs on the CPU.
    judge_all
        Send the judges every free-text reply.
    prompts
        A folder of templates that replace the judges' prompts.
    """
    source = sys.stdin.buffer if str(file) == "-" else file
    with open_session(flags) as session:
        if flags.dry_run:
            how = GradingSettings(judges=judge, judge_all=judge_all, prompts=str(prompts) if prompts else None)
            return expect_judging(session, how, tasks_of(source))
        try:
            _show(grade(source, judges=judge, judge_all=judge_all, prompts=prompts, session=session))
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
