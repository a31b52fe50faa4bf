"""Write the page."""

import base64
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Self

from formatmix import __version__
from formatmix.core.errors import InputError
from formatmix.core.prose import folder_name, listed
from formatmix.core.settings import setting, settings_of, takes
from formatmix.core.text import tidy
from formatmix.evaluation.finding_runs import find_runs
from formatmix.reporting import provenance
from formatmix.reporting.causes import causes_in_brief, changes_in_causes
from formatmix.reporting.charts import Chart
from formatmix.reporting.explorer import Explorer, as_script, explorer
from formatmix.reporting.exporting import export
from formatmix.reporting.finding import Finding, finding
from formatmix.reporting.grouping import results_by_corpus
from formatmix.reporting.limits import limits
from formatmix.reporting.overview import Overview
from formatmix.reporting.rendering import templates
from formatmix.reporting.results import Results
from formatmix.reporting.saving import saved_files, shown_note
from formatmix.reporting.sections import Section, sections
from formatmix.reporting.sentences import main_arms
from formatmix.reporting.tables import Table
from formatmix.reporting.tuning import regressions
from formatmix.statistics.result_types import Regression
from formatmix.storage.commands import repeat_command
from formatmix.storage.store import StrPath, write_text

_SIGNATURE = b'<meta name="generator" content="formatmix'


@dataclass(frozen=True, kw_only=True)
class ReportSettings:
    """What the page shows."""

    labels: tuple[str, ...] = setting((), flag="label")
    """A name for each run, in their order, or for each model across benchmarks. By default its folder's name."""
    guard: tuple[str, ...] = ()
    """A folder that `guard` wrote for one of the runs' models. A study's own guards are found without it."""
    export: str | None = None
    """Also write every table as CSV, LaTeX and Markdown, and every figure as SVG, into this folder."""


@dataclass(frozen=True)
class _Benchmark:
    """What the page shows of the runs on one corpus."""

    results: Results
    model: str
    finding: Finding
    limits: list[str]
    brief_limits: list[str]
    regressions: list[Regression]
    causes: list[str]
    warnings: list[str]
    sections: list[Section]
    explorer: Explorer
    corpus_notes: list[str]
    corpus: list[Chart | Table]
    settings: Table
    commands: list[str]
    all_settings: str

    @classmethod
    def of(cls, results: Results, command: str, share_of_page: float) -> Self:
        tuned = {arm["name"] for arm in results.compared["arms"] if arm["tuned_from"]}
        models = {results.model_of(arm) for arm in results.arms if arm.name not in tuned}
        return cls(
            results=results,
            model=listed(sorted(models) or [results.model_of(results.arms[0])], 3),
            finding=finding(results.compared),
            limits=limits(results.compared),
            brief_limits=limits(results.compared, brief=True),
            regressions=regressions(results.compared),
            causes=[
                *changes_in_causes(results.compared),
                *(causes_in_brief(arm) for arm in main_arms(results.compared) if arm["diagnosis"]),
            ],
            warnings=list(provenance.warnings(results)),
            sections=sections(results),
            explorer=explorer(results, share_of_page),
            corpus_notes=provenance.corpus_notes(results),
            corpus=provenance.corpus_exhibits(results),
            settings=provenance.settings_table(results),
            commands=provenance.commands(results, command),
            all_settings=provenance.all_settings(results),
        )

    @cached_property
    def files(self) -> dict[str, str]:
        in_sections = (exhibit for section in self.sections for exhibit in section.exhibits)
        return saved_files([*in_sections, *self.corpus, self.settings], self.results)


def _replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        opening = file.read(512)
    return not opening or _SIGNATURE in opening


def _check_out(out: Path) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder: --out names the page, such as {out / 'report.html'}")
    nearest = next(folder for folder in out.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write {out}: {nearest} is not a folder that can be written to")
    if out.exists() and not _replaceable(out):
        raise InputError(f"{out} exists and is not a formatmix report: choose another --out")


def _asset(*names: str) -> dict[str, str]:
    """Files to inline, with the hash by which the page's security policy admits them and nothing else."""
    text = "\n".join(files("formatmix.reporting").joinpath("assets", name).read_text("utf-8") for name in names)
    return {"text": text, "hash": base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}


def _render(benchmarks: Sequence[_Benchmark], overview: Overview | None, overview_files: dict[str, str]) -> str:
    environment = templates()
    environment.filters |= {"shown_note": shown_note, "as_script": as_script}
    return environment.get_template("page.html").render(
        version=__version__,
        overview=overview,
        overview_files=overview_files,
        benchmarks=benchmarks,
        style=_asset("base.css", "report.css"),
        script=_asset("start.js", "save.js", "sort.js", "item.js", "filters.js", "explorer.js"),
    )


def _files_by_path(benchmarks: Sequence[_Benchmark], overview_files: dict[str, str]) -> dict[str, str]:
    """With several benchmarks, each has a folder for its own files."""
    if len(benchmarks) == 1:
        return benchmarks[0].files
    folders = [folder_name(each.results.benchmark) for each in benchmarks]
    if len({folder.casefold() for folder in folders}) < len(folders):
        folders = [f"{place + 1}-{folder}" for place, folder in enumerate(folders)]
    named = zip(folders, benchmarks, strict=True)
    return overview_files | {f"{folder}/{name}": text for folder, each in named for name, text in each.files.items()}


@takes(ReportSettings)
def report(runs: StrPath | Sequence[StrPath], out: StrPath, **settings: object) -> Path:
    """Write one self-contained HTML page about runs. Those on one corpus are compared with each other.

    Args:
        runs: Run folders, a study, or a folder of runs such as `DIR/model` or `DIR/benchmark/model`.
        out: The page to write. Only an earlier report is replaced.
        **settings: `labels`, a name for each run or model; `guard`, folders that `guard` wrote; `export`, a folder
            for the tables and figures as files.

    Returns:
        The page's path.

    Example:
        >>> report(["runs/base", "runs/full"], "report.html", labels=["Base", "Tuned"])
    """
    how = settings_of(ReportSettings, settings)
    folders = [Path(runs)] if isinstance(runs, str | os.PathLike) else [Path(run) for run in runs]
    if not folders:
        raise InputError("report needs at least one run")
    page = Path(out)
    _check_out(page)
    by_corpus = results_by_corpus(find_runs(folders), [tidy(label) for label in how.labels], how.guard)
    command = repeat_command(["report", *folders, "--out", page], how)
    benchmarks = [_Benchmark.of(results, command, 1 / len(by_corpus)) for results in by_corpus]
    overview = Overview.of(by_corpus) if len(by_corpus) > 1 else None
    overview_files = saved_files([*overview.tables, *overview.charts], None) if overview else {}
    if how.export is not None:
        export(_files_by_path(benchmarks, overview_files), Path(how.export))
    write_text(page, _render(benchmarks, overview, overview_files))
    return page
