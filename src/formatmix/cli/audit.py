"""`formatmix audit`."""

from contextlib import suppress
from pathlib import Path

from formatmix.auditing.folder import JUDGED_ITEMS, AuditSettings, audit, cases_to_judge, open_checked, read_audit
from formatmix.auditing.judging import expect_labelling
from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.storage.manifests import AuditManifest, AuditSampling
from formatmix.storage.store import peek_manifest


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
    judge: tuple[str, ...] = (),
    flags: SessionFlags,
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
    judge
        A strong model that labels whole items of a run in the place of people, for a corrected score. It labels 200
        items, or as many as --whole-items says. Repeat it for a panel. Serves nothing.
    """
    if corpus and not drop:
        raise InputError("--corpus goes with --drop")
    if flags.dry_run and not judge:
        raise InputError("--dry-run goes with --judge")
    if judge:
        checked, path = open_checked(folder, out)
        items = settings.whole_items or JUDGED_ITEMS
        earlier = peek_manifest(path)
        seed = settings.over(earlier.settings if isinstance(earlier, AuditManifest) else AuditSampling()).seed
        cases = cases_to_judge(checked, seed, items)
        with open_session(flags) as session:
            if flags.dry_run:
                return expect_labelling(cases, judge, session)
            # The judge's items are not added to the sample that people see.
            checks = audit(folder, out, size=settings.size, seed=settings.seed)
            checks.judge(*judge, items=items, session=session)
    elif summary or json or drop or rename or remove is not None:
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
