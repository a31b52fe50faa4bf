"""Follows the manual's examples as a reader would.

Shell examples run in a real bash. There, `formatmix` and the evaluators are functions that hand their arguments back to
this process, so that torch is imported once and not for every command.
"""

import io
import os
import re
import subprocess
import sys
from contextlib import chdir, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from formatmix.cli import dispatch

_HUB_MODEL = re.compile(r"HuggingFaceTB/[\w.-]+")
_URL = re.compile(r"https?://[^\s\"']+")
_VERDICT_FLAGS = {"--max-drop", "--max-format-drop", "--require-guard"}

# Each call leaves its arguments and input in files, says so on standard output, and waits for its exit code.
_PRELUDE = """
set -e -o pipefail
exec 3>&1 4<&0 1>"$EXCHANGE/printed" </dev/null
hand_over() {
    printf '%s\\0' "$PWD" "$@" > "$EXCHANGE/arguments"
    if [[ " $* " == *" - "* ]]; then cat; fi > "$EXCHANGE/input"
    echo >&3
    read -r code <&4
    cat "$EXCHANGE/output"
    return "$code"
}
formatmix() { hand_over formatmix "$@"; }
lm_eval() { hand_over lm_eval "$@"; }
inspect() { hand_over inspect "$@"; }
"""


def _formatmix(arguments):
    code = dispatch(arguments)
    gives_verdict = arguments[0] in ("gate", "guard") or _VERDICT_FLAGS & set(arguments)
    # The stand-in models are too poor, and the items too few, for a pass.
    return 0 if gives_verdict and code in (1, 3) else code


def _lm_eval(arguments):
    from lm_eval.__main__ import cli_evaluate

    with patch.object(sys, "argv", ["lm_eval", *arguments]):
        cli_evaluate()
    return 0


def _inspect(arguments):
    # Its event loop and logging take over the process, so it gets its own.
    return subprocess.run([sys.executable, "-m", "inspect_ai", *arguments], stdin=subprocess.DEVNULL).returncode


_PROGRAMS = {"formatmix": _formatmix, "lm_eval": _lm_eval, "inspect": _inspect}


class Reader:
    """Works in one folder, with a tiny model for each hub model and one scripted server for each URL."""

    def __init__(self, folder, exchange, model, server):
        self.folder, self._exchange, self._model, self._server = folder, exchange, model, server
        self._python_names = {}

    def with_stand_ins(self, text):
        return _URL.sub(self._server.url, _HUB_MODEL.sub(str(self._model), text))

    def follow(self, example):
        code = self.with_stand_ins(example.code)
        run = {"sh": self._shell, "console": self._console, "python": self._python, "toml": self._save}
        run[example.language](code)

    def _save(self, code):
        """A file's first line is a comment with its name."""
        (self.folder / code.splitlines()[0].removeprefix("# ")).write_text(code, "utf-8")

    def _python(self, code):
        with chdir(self.folder):
            exec(code, self._python_names)

    def _console(self, code):
        """The lines after a `$ ` are the command, and the others its output, in which … stands for any text."""
        commands = [line.removeprefix("$ ") for line in code.splitlines() if line.startswith("$ ")]
        shown = [line for line in code.splitlines() if not line.startswith("$ ")]
        printed = self._shell("\n".join(commands))
        assert re.fullmatch(".*".join(map(re.escape, "\n".join(shown).split("…"))), printed.strip()), printed

    def _shell(self, code):
        script = f'{_PRELUDE}{code}\npwd > "$EXCHANGE/folder"'
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        variables = os.environ | {"EXCHANGE": str(self._exchange), "PATH": path}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(["bash", "-c", script], cwd=self.folder, env=variables, **pipes) as bash:
            while bash.stdout.readline():
                print(self._run_handed_command(), file=bash.stdin, flush=True)
        assert bash.returncode == 0, code
        self.folder = Path((self._exchange / "folder").read_text().strip())
        return (self._exchange / "printed").read_text("utf-8")

    def _run_handed_command(self):
        folder, program, *arguments = (self._exchange / "arguments").read_text("utf-8").split("\0")[:-1]
        # pytest shows this for a failed test, above the command's own messages.
        print("$", program, *arguments, file=sys.stderr)
        given = io.TextIOWrapper(io.BytesIO((self._exchange / "input").read_bytes()), "utf-8")
        with chdir(folder), patch.object(sys, "stdin", given), redirect_stdout(io.StringIO()) as output:
            code = _PROGRAMS[program](arguments)
        (self._exchange / "output").write_text(output.getvalue(), "utf-8")
        return code
