"""`formatmix eval`."""

from pathlib import Path
from typing import Annotated, Any, cast

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.cli.tables import metrics_text
from formatmix.core.errors import InputError
from formatmix.core.settings import members, settings_of
from formatmix.evaluation.evaluate import Evaluation
from formatmix.evaluation.questions import questions_of
from formatmix.evaluation.runs import FailedRepliesError
from formatmix.evaluation.settings import EvalSettings, LogSettings
from formatmix.integrations.logs import evaluate_log
from formatmix.statistics.result_types import Metrics
from formatmix.storage.folders import Run


@with_flags
def command(
    corpus: str,
    /,
    *,
    out: Path,
    model: str | None = None,
    from_log: Path | None = None,
    typed: Annotated[dict[str, Any], EvalSettings],
    flags: SessionFlags,
) -> None:
    """Ask a model, grade its replies and score them.

    Parameters
    ----------
    corpus
        A folder that `build` wrote; with --as-is, a bank.
    out
        The folder to write.
    model
        A hub id, a folder of weights or an adapter, NAME@URL, or a name in formatmix.toml.
    from_log
        Ask nothing, and grade the replies in an lm-eval log, an Inspect log or an earlier run.
    """
    if (model is None) == (from_log is None):
        raise InputError("give either --model or --from-log")
    for_logs = members(LogSettings)
    if from_log and (unused := [name for name in (*typed, *["dry_run"] * flags.dry_run) if name not in for_logs]):
        raise InputError(f"--from-log asks no model, so it takes no --{unused[0].replace('_', '-')}")
    with open_session(flags) as session:
        try:
            if from_log:
                evaluate_log(corpus, from_log, out, session=session, **typed)
            elif model is not None:
                settings = settings_of(EvalSettings, typed)
                evaluation = Evaluation.of(model, settings, session)
                if flags.dry_run:
                    return evaluation.expect(questions_of(corpus, settings))
                evaluation.run(questions_of(corpus, settings), out)
        except FailedRepliesError:
            print(metrics_text(cast(Metrics, Run(out).metrics)))
            raise
        print(metrics_text(cast(Metrics, Run(out).metrics)))
