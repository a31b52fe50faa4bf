"""`formatmix eval`."""

from pathlib import Path

from formatmix.banks import Layout
from formatmix.cli.import_ import LayoutFlags
from formatmix.cli.session import Flags, SessionFlags, open_session
from formatmix.cli.tables import metrics_text
from formatmix.errors import InputError
from formatmix.evaluation.evaluate import Evaluation, questions_of
from formatmix.evaluation.questions import Part
from formatmix.evaluation.runs import FailedRepliesError
from formatmix.folders import Run
from formatmix.interop.logs import evaluate_log


def command(
    corpus: str,
    /,
    *,
    out: Path,
    model: str | None = None,
    from_log: Path | None = None,
    split: Part | None = None,
    judge: tuple[str, ...] = (),
    judge_all: bool = False,
    max_tokens: int | None = None,
    lazy: bool = False,
    as_is: bool = False,
    prompts: Path | None = None,
    layout: LayoutFlags = Layout(),
    flags: Flags = SessionFlags(),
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
    split
        Which items to ask. By default the test items; with --from-log, those that the log answers.
    judge
        A model that grades the replies that the rules are unsure of. Repeat it for a panel.
    judge_all
        Send the judges every reply in free text.
    max_tokens
        The longest reply. By default the model's own setting, or 256.
    lazy
        Skip a third paraphrase where the first two agree. The solved formats stay the same.
    as_is
        Score a bank as it stands: each item once, as multiple choice, unscreened.
    prompts
        A folder of templates that replace the judges' prompts.
    """
    if (model is None) == (from_log is None):
        raise InputError("give either --model or --from-log")
    if from_log and (as_is or lazy or max_tokens or flags.dry_run):
        raise InputError("--from-log asks no model, so it takes no --as-is, --lazy, --max-tokens or --dry-run")
    with open_session(flags) as session:
        try:
            if from_log:
                evaluate_log(
                    corpus,
                    from_log,
                    out,
                    split=split,
                    judges=judge,
                    judge_all=judge_all,
                    prompts=prompts,
                    session=session,
                )
            elif model is not None:
                how = Evaluation(model, judge, judge_all, max_tokens, lazy, prompts)
                questions = questions_of(corpus, split or "test", as_is, layout)
                if flags.dry_run:
                    return how.expect(questions, session)
                how.run(questions, out, session)
        except FailedRepliesError:
            print(metrics_text(Run(out).metrics))
            raise
        print(metrics_text(Run(out).metrics))
