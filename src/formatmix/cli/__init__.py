"""The command line: arguments and display only."""

import errno
import io
import logging
import sys
from typing import Any

from cyclopts import App, CycloptsError, Parameter

from formatmix import __version__
from formatmix.core.errors import FormatmixError, IncompleteError
from formatmix.core.progress import log
from formatmix.core.secrets import hide_secrets
from formatmix.pretrained.process import tune_process

# Each command is the function `command` in a module of this package, imported when it is used.
_COMMANDS = {
    "run": ("run", "Run a whole study: build a corpus, evaluate, fine-tune, evaluate again and compare."),
    "import": ("import_", "Read question banks and print their items as JSON Lines."),
    "screen": ("screen", "Say which items can be asked in every format."),
    "build": ("build", "Turn question banks into a corpus in every format."),
    "eval": ("evaluate", "Ask a model, grade its replies and score them."),
    "grade": ("grade", "Grade the replies in a JSON Lines file."),
    "mix": ("mix", "Write a training set (a mix) from a corpus."),
    "augment": ("augment", "Add the other formats to your own training file."),
    "train": ("train", "Fine-tune a model on a mix."),
    "guard": ("guard", "Check a tuned model for forgetting, against its base on ordinary prompts."),
    "compare": ("compare", "Compare runs item by item, with confidence intervals."),
    "gate": ("gate", "Test a model for a regression from a base run, asking only as many items as that takes."),
    "report": ("report", "Write a self-contained HTML report on runs."),
    "audit": ("audit", "Label a sample of a corpus or a run, in a browser or with a judge."),
    "adopt": ("adopt", "Accept the edits that you made to a corpus, a run or a mix."),
    "export": ("export", "Write a corpus, a mix or a model in the form that another tool reads."),
}


class _Stderr(logging.Handler):
    """Looks standard error up for each line, so that a progress bar can keep lines above itself."""

    def __init__(self, arguments: list[str]) -> None:
        super().__init__()
        self._arguments = arguments

    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.ERROR: "error: ", logging.WARNING: "warning: "}.get(record.levelno, "")
        print(prefix + hide_secrets(record.getMessage(), self._arguments), file=sys.stderr, flush=True)


class _Pipe(io.FileIO):
    """Drops what a reader such as `head` no longer takes, so that the command ends with its own exit code."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _app() -> App:
    app = App(
        name="formatmix",
        help="Measure whether a model's knowledge survives a change of question format, and train it to.",
        version=__version__,
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for position, (name, (module, summary)) in enumerate(_COMMANDS.items()):
        app.command(f"formatmix.cli.{module}:command", name=name, help=summary, sort_key=position)
    return app


def _fail(message: object, code: int) -> int:
    log.error("%s", message)
    return code


def dispatch(arguments: list[str]) -> int:
    """Run one command and return its exit code."""
    log.handlers = [_Stderr(arguments)]
    log.setLevel(logging.INFO)
    try:
        code = _app()(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(error, 2)
    except FormatmixError as error:
        return _fail(error, error.exit_code)
    except KeyboardInterrupt:
        print("interrupted; the same command resumes", file=sys.stderr)
        return 130
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _fail(f"the disk is full{place}. Free some space and repeat", IncompleteError.exit_code)
        return _fail(f"{error.strerror or error}{place}", 2)
    return code if isinstance(code, int) else 0


def main() -> None:
    tune_process()
    out, err = (io.BufferedWriter(_Pipe(stream.fileno(), "w", closefd=False)) for stream in (sys.stdout, sys.stderr))
    sys.stdout = io.TextIOWrapper(out, "utf-8", line_buffering=out.isatty())
    sys.stderr = io.TextIOWrapper(err, sys.stderr.encoding, "backslashreplace", line_buffering=True)
    sys.exit(dispatch(sys.argv[1:]))
