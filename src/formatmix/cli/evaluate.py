"""`formatmix eval`."""

import json as json_module
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.cli.tables import benchmarks_text, comparison_text
from formatmix.comparison.compare import Comparison, NothingInCommonError
from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.core.settings import members, settings_of
from formatmix.evaluation.runs import FailedRepliesError
from formatmix.evaluation.settings import EvalSettings, LogSettings
from formatmix.evaluation.several import make_runs, plan_runs
from formatmix.integrations.logs import evaluate_log
from formatmix.statistics.result_types import ComparisonResult
from formatmix.storage.folders import Run


def _as_json(value: object) -> str:
    return json_module.dumps(value, indent=2, ensure_ascii=False)


def _compared(runs: Sequence[Run], names: Sequence[str] | None = None) -> ComparisonResult:
    result = Comparison(runs, names).result()
    for warning in result["warnings"]:
        log.warning("%s", warning)
    return result


def _results(runs: Sequence[Run], *, json: bool) -> str:
    """The runs of one corpus lie in one folder, which names the benchmark where there are several."""
    if len(runs) == 1:
        [run] = runs
        name = run.manifest.settings.model.partition("@")[0] or run.name
        return _as_json(run.metrics) if json else comparison_text(_compared(runs, [name]))
    compared: dict[str, ComparisonResult] = {}
    for folder in dict.fromkeys(run.path.parent for run in runs):
        own = [run for run in runs if run.path.parent == folder]
        try:
            compared[folder.name] = _compared(own)
        except NothingInCommonError:
            # Failed requests left one model with no score. The others' scores are still worth showing.
            compared |= {f"{folder.name}/{run.name}": _compared([run]) for run in own}
    if len(compared) == 1:
        [result] = compared.values()
        return _as_json(result) if json else comparison_text(result)
    return _as_json(compared) if json else benchmarks_text(compared)


@with_flags
def command(
    *corpora: str,
    out: Path,
    model: tuple[str, ...] = (),
    from_log: Path | None = None,
    json: bool = False,
    typed: Annotated[dict[str, Any], EvalSettings],
    flags: SessionFlags,
) -> None:
    """Ask models, grade their replies, and say how consistent each is and why.

    Parameters
    ----------
    corpora
        One or more folders that `build` wrote; with --as-is, banks.
    out
        The folder to write. Several models go to OUT/MODEL, and several corpora to OUT/CORPUS/MODEL.
    model
        A hub id, a folder of weights or an adapter, NAME@URL, or a name in formatmix.toml. Repeat it for each model.
    from_log
        Ask nothing, and grade the replies in an lm-eval log, an Inspect log, an earlier run, or JSON Lines
        of ids and replies.
    json
        Print every figure as JSON.
    """
    if not corpora:
        raise InputError("name the corpus to ask: a folder that `formatmix build` wrote")
    if bool(model) == bool(from_log):
        raise InputError("give either --model or --from-log")
    given = [*typed, "dry_run"] if flags.dry_run else list(typed)
    if from_log and (unused := [name for name in given if name not in members(LogSettings)]):
        raise InputError(f"--from-log asks no model, so it takes no --{unused[0].replace('_', '-')}")
    if from_log and len(corpora) > 1:
        raise InputError("--from-log grades the replies to one corpus, and several were given")

    with open_session(flags) as session:
        if from_log:
            folders, failures = [out], []
            try:
                evaluate_log(corpora[0], from_log, out, session=session, **typed)
            except FailedRepliesError as failure:
                failures.append(failure)
        else:
            planned = plan_runs(corpora, model, out, settings_of(EvalSettings, typed), session)
            if flags.dry_run:
                for run in planned:
                    run.evaluation.expect(run.questions)
                return
            folders, failures = [run.out for run in planned], make_runs(planned, session)
        print(_results([Run(folder) for folder in folders], json=json))
        if failures:
            raise FailedRepliesError("\n".join(map(str, failures)))
