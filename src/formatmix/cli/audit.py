"""`formatmix audit`."""

from contextlib import suppress
from pathlib import Path

from formatmix.auditing.folder import AuditSettings, audit, read_audit
from formatmix.cli.flags import with_flags
from formatmix.core.errors import InputError
from formatmix.core.progress import log


@with_flags
def command(
    folder: Path,
    /,
    *,
    out: Path | None = None,
    settings: AuditSettings,
    port: int = 0,
    open: bool = False,
    summary: bool = False,
    json: bool = False,
    drop: Path | None = None,
    corpus: Path | None = None,
    rename: tuple[str, str] | None = None,
    remove: str | None = None,
) -> None:
    """Serve a page on loopback on which people check a stratified sample of a corpus or a run.

    Parameters
    ----------
    folder
        A corpus, to check that its variants keep the answer; or a run, to check the grader too.
    out
        Where the sample and the labels are kept. By default `audit/` inside the folder.
    port
        The port on 127.0.0.1. 0 takes the one on which this audit was last served, or else a free one.
    open
        Open the page in the default browser.
    summary
        Print the figures for the labels so far. Serves nothing and writes nothing.
    json
        As --summary, in JSON.
    drop
        Write a new corpus here without the items marked bad, and serve nothing.
    corpus
        With --drop on a run: the corpus that the run was asked.
    rename
        A checker's name and the new one. Serves nothing.
    remove
        A checker whose labels should not count. Serves nothing.
    """
    if corpus and not drop:
        raise InputError("--corpus goes with --drop")
    if summary or json or drop or rename or remove is not None:
        checks = read_audit(folder, out, settings)
    else:
        checks = audit(folder, out, **vars(settings))
        with suppress(KeyboardInterrupt):
            checks.serve(port, browser=open)
    if rename:
        checks.rename_checker(*rename)
    if remove is not None:
        checks.remove_checker(remove)
    if drop:
        if checks.manifest.inputs.run and not corpus:
            raise InputError(f"{folder} is a run: name the corpus that it was asked with --corpus")
        cleaned = checks.drop(corpus or folder, drop)
        dropped = sum(item.stage == "audit" for item in cleaned.rejected())
        log.info("wrote %s; items dropped by this and earlier audits: %d", cleaned.path, dropped)
    figures = checks.summary()
    print(figures.model_dump_json(indent=2) if json else figures.text())
