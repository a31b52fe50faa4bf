"""`formatmix run`."""

from pathlib import Path
from typing import Annotated, Any

from formatmix.cli.flags import with_flags
from formatmix.cli.session import SessionFlags, open_session
from formatmix.cli.tables import comparison_text
from formatmix.core.prose import counted, percent, points
from formatmix.regression.regressions import headline_label
from formatmix.statistics.result_types import ComparisonResult
from formatmix.study.settings import Study, study_of
from formatmix.study.stages import expect_study, run_study


@with_flags
def command(*sources: str, out: Path, dry_run: bool = False, typed: Annotated[dict[str, Any], Study]) -> None:
    """Build a corpus and evaluate a model. Then, for each arm, mix, train, evaluate again and compare.

    Stages that are done are skipped. Every flag can also be set in the TOML file of --config, where the
    sources are `sources = [...]`.

    Parameters
    ----------
    sources
        Files, folders or hf:ID[/CONFIG][:SPLIT], or one corpus, which is used as it is. By default the bundled bank.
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
                print(f"{_carry_over(bank, comparison)}\n")
            print(f"Report: {result['report']}")
        if failures:
            raise failures[0]


def _carry_over(bank: str, comparison: ComparisonResult) -> str:
    """What changed on a bank that fed no training. `formatmix compare` on its folder gives the rest."""
    base, headline = comparison["arms"][0], headline_label(comparison["formats"])
    lines = [
        f"On {counted(comparison['items'], 'item')} of {bank}, a bank that fed no training,"
        f" {base['name']} scores {percent(base['pass_all']['value'])} in {headline}."
    ]
    for pair in comparison["pairs"]:
        change = pair["pass_all"]
        interval = f" [{points(change['low'])}, {points(change['high'])}]" if change["low"] != change["high"] else ""
        verdict = "significant" if change["clear"] else "not significant"
        lines.append(f"  {pair['after']}: {points(change['value'])} points{interval}, {verdict}.")
    lines += [f"  {regression['sentence']}" for regression in comparison["losses"]]
    return "\n".join(lines)
