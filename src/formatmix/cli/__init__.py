"""The command line: arguments and display only."""

import errno
import logging
import os
import sys

from cyclopts import App, CycloptsError, Parameter

from formatmix import __version__
from formatmix.errors import FormatmixError, IncompleteError
from formatmix.progress import log

# Each command is the function `command` in a module of this package, imported when it is used.
_COMMANDS = {
    "run": ("run", "Do the whole job: build, evaluate, mix, train, evaluate again, compare."),
    "import": ("import_", "Print a bank's items as JSON Lines."),
    "screen": ("screen", "Say which items can be asked in every format."),
    "build": ("build", "Turn banks into a corpus in every format."),
    "eval": ("evaluate", "Ask a model, grade its replies and score them."),
    "grade": ("grade", "Grade the replies in a JSON Lines file."),
    "mix": ("mix", "Write a training set."),
    "train": ("train", "Fine-tune a model on a mix."),
    "compare": ("compare", "Show paired differences between runs."),
    "report": ("report", "Write one self-contained page about runs."),
    "audit": ("audit", "Check a sample of a corpus or a run on a local page."),
    "export": ("export", "Write files that another tool reads."),
}


class _Stderr(logging.Handler):
    """Looks standard error up for each line, so that a progress bar can keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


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
    print(f"error: {message}", file=sys.stderr)
    return code


def dispatch(arguments: list[str]) -> int:
    """Run one command and return its exit code."""
    log.handlers = [_Stderr()]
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
    except BrokenPipeError:
        # The reader, such as `head`, has seen enough. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return _fail(f"the disk is full{place}. Free some space and repeat", IncompleteError.exit_code)
        return _fail(f"{error.strerror or error}{place}", 2)
    return code if isinstance(code, int) else 0


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    sys.exit(dispatch(sys.argv[1:]))
