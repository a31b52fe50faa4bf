"""`formatmix run`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from cyclopts import Parameter

from formatmix.banks import Layout
from formatmix.cli.session import Flags, SessionFlags, open_session
from formatmix.cli.tables import comparison_text
from formatmix.study.settings import Choices, study_of
from formatmix.study.stages import expect_study, run_study
from formatmix.training.recipe import Recipe


class _Typed:
    """Remembers which flags were typed, so that one overrides the file even where it repeats the default."""

    typed: dict[str, Any]

    def __new__(cls, **typed: Any) -> Self:
        self = super().__new__(cls)
        object.__setattr__(self, "typed", typed)
        return self


@dataclass(frozen=True, kw_only=True)
class _Choices(Choices, _Typed):
    # Read as text, because they are separated by commas.
    fraction: tuple[str, ...] = ()  # type: ignore[assignment]
    seeds: tuple[str, ...] = ()  # type: ignore[assignment]


class _Layout(Layout, _Typed): ...


class _Recipe(Recipe, _Typed): ...


def command(
    *sources: str,
    out: Path,
    choices: Annotated[_Choices, Parameter(name="*", group="Study")] = _Choices(),
    recipe: Annotated[_Recipe, Parameter(name="*", group="Training")] = _Recipe(),
    layout: Annotated[_Layout, Parameter(name="*", group="Reading banks")] = _Layout(),
    flags: Flags = SessionFlags(),
) -> None:
    """Build a corpus and evaluate a model; then for each arm mix, train, evaluate again and compare.

    Stages that are done are skipped. Every flag can also stand in the TOML file of --config, where the
    sources are `sources = [...]`.

    Parameters
    ----------
    sources
        Files, folders or hf:ID[/CONFIG][:SPLIT]. By default the bundled bank.
    out
        The folder to write.
    """
    typed = ({"sources": sources} if sources else {}) | choices.typed | recipe.typed | layout.typed
    study = study_of(flags.config, typed)
    with open_session(flags) as session:
        if flags.dry_run:
            return expect_study(study, out, session)
        results, failures = run_study(study, out, session)
        for model, result in results.items():
            print(f"{model}\n{comparison_text(result['comparison'])}\n")
            for bank, comparison in result["transfer"].items():
                print(f"{model} on {bank}, as it stands\n{comparison_text(comparison)}\n")
            print(f"Report: {result['report']}")
        if failures:
            raise failures[0]
