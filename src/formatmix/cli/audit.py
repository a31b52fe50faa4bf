"""`formatmix audit`."""

from contextlib import suppress
from pathlib import Path

from formatmix.auditing.folder import audit
from formatmix.errors import InputError
from formatmix.progress import log


def command(
    folder: Path,
    /,
    *,
    out: Path | None = None,
    size: int | None = None,
    seed: int | None = None,
    port: int = 0,
    open: bool = False,
    summary: bool = False,
    json: bool = False,
    drop: Path | None = None,
    corpus: Path | None = None,
) -> None:
    """Serve a page on loopback on which people check a stratified sample of a corpus or a run.

    Parameters
    ----------
    folder
        A corpus, to check that its variants keep the answer; or a run, to check the grader too.
    out
        Where the sample and the labels are kept. By default `audit/` inside the folder.
    size
        How many variants to check; 120 at first. A larger size keeps the labels so far.
    seed
        Chooses the sample; 0 at first.
    port
        The port on 127.0.0.1. 0 takes a free one.
    open
        Open the page in the default browser.
    summary
        Print the figures for the labels so far, and serve nothing.
    json
        As --summary, in JSON.
    drop
        Write a new corpus here without the items marked bad, and serve nothing.
    corpus
        With --drop on a run: the corpus that the run was asked.
    """
    if corpus and not drop:
        raise InputError("--corpus goes with --drop")
    checks = audit(folder, out, size=size, seed=seed)
    if drop:
        if "run" in checks.manifest.inputs and not corpus:
            raise InputError(f"{folder} is a run: name the corpus that it was asked with --corpus")
        cleaned = checks.drop(corpus or folder, drop)
        log.info("wrote %s; items dropped: %d", cleaned.path, len(checks.summary().bad_items))
    elif not (summary or json):
        with suppress(KeyboardInterrupt):
            checks.serve(port, browser=open)
    figures = checks.summary()
    print(figures.model_dump_json(indent=2) if json else "\n".join(figures.sentences()))
