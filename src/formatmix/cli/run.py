"""`formatmix run`."""

from pathlib import Path
from typing import Annotated, Any

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.cli.tables import comparison_text
from formatmix.study.settings import Study, study_of
from formatmix.study.stages import expect_study, run_study


@with_flags
def command(*sources: str, out: Path, dry_run: bool = False, typed: Annotated[dict[str, Any], Study]) -> None:
    """Build a corpus and evaluate a model; then for each arm mix, train, evaluate again and compare.

    Stages that are done are skipped. Every flag can also stand in the TOML file of --config, where the
    sources are `sources = [...]`.

    Parameters
    ----------
    sources
        Files, folders or hf:ID[/CONFIG][:SPLIT]. By default the bundled bank.
    out
        The folder to write.
    dry_run
        Show the work, estimate calls, tokens and cost, and send nothing.
    """
    study = study_of(typed.get("config"), ({"sources": sources} if sources else {}) | typed)
    with open_session(SessionFlags(**vars(study.session), dry_run=dry_run)) as session:
        if dry_run:
            return expect_study(study, out, session)
        results, failures = run_study(study, out, session)
        for model, result in results.items():
            print(f"{model}\n{comparison_text(result['comparison'])}\n")
            for bank, comparison in result["transfer"].items():
                print(f"{model} on {bank}, as it stands\n{comparison_text(comparison)}\n")
            print(f"Report: {result['report']}")
        if failures:
            raise failures[0]
