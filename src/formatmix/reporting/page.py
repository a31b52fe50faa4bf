"""Write the page."""

import base64
import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Self

from jinja2 import Environment, PackageLoader, StrictUndefined

from formatmix import __version__
from formatmix.core.errors import InputError
from formatmix.core.settings import setting, settings_of, takes
from formatmix.core.text import tidy
from formatmix.evaluation.finding_runs import find_runs
from formatmix.models.repeat import repeat_command
from formatmix.reporting import provenance
from formatmix.reporting.benchmarks import overview, results_by_corpus
from formatmix.reporting.charts import Chart
from formatmix.reporting.explorer import Explorer, as_script, explorer
from formatmix.reporting.finding import Finding, finding, limits
from formatmix.reporting.results import Results, counted, listed, percent, span
from formatmix.reporting.saving import saved_note, shown_note, table_files
from formatmix.reporting.sections import Section, sections
from formatmix.reporting.tables import Table
from formatmix.reporting.wrapping import wrapped
from formatmix.storage.store import StrPath, write_text

_SIGNATURE = b'<meta name="generator" content="formatmix'


@dataclass(frozen=True, kw_only=True)
class ReportSettings:
    """What the page shows."""

    labels: tuple[str, ...] = setting((), flag="label")
    """A name for each run, in the order of the runs. By default a run is named by its folder."""
    guard: tuple[str, ...] = ()
    """A folder that `guard` wrote for one of the runs' models. A study's own guards are found without it."""


@dataclass(frozen=True)
class _Benchmark:
    """What the page shows of the runs on one corpus."""

    results: Results
    model: str
    finding: Finding
    limits: list[str]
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
        return cls(
            results=results,
            model=results.model_of(results.arms[0]),
            finding=finding(results),
            limits=list(limits(results)),
            warnings=list(provenance.warnings(results)),
            sections=sections(results),
            explorer=explorer(results, share_of_page),
            corpus_notes=provenance.corpus_notes(results),
            corpus=provenance.corpus_exhibits(results),
            settings=provenance.settings_table(results),
            commands=provenance.commands(results, command),
            all_settings=provenance.all_settings(results),
        )

    @property
    def exhibits(self) -> list[Chart | Table]:
        return [*(exhibit for part in self.sections for exhibit in part.exhibits), *self.corpus, self.settings]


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


def _render(benchmarks: Sequence[Results], command: str, *, labelled: bool) -> str:
    environment = Environment(
        loader=PackageLoader("formatmix.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (wrapped, percent, span, counted, listed, shown_note, saved_note, table_files, as_script)
    environment.filters |= {function.__name__: function for function in filters}
    return environment.get_template("page.html").render(
        version=__version__,
        overview=overview(benchmarks, labelled=labelled) if len(benchmarks) > 1 else None,
        benchmarks=[_Benchmark.of(results, command, 1 / len(benchmarks)) for results in benchmarks],
        style=_asset("base.css", "report.css"),
        script=_asset("start.js", "save.js", "sort.js", "item.js", "filters.js", "explorer.js"),
    )


@takes(ReportSettings)
def report(runs: StrPath | Sequence[StrPath], out: StrPath, **settings: object) -> Path:
    """Write one self-contained HTML page about runs. Those on one corpus are compared with the first of them.

    Args:
        runs: Run folders, a study, or a folder of checkpoints' runs. They may be on several corpora.
        out: The page to write. Only an earlier report is replaced.
        **settings: `labels`, a name for each run; `guard`, folders that `guard` wrote.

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
    benchmarks = results_by_corpus(find_runs(folders), [tidy(label) for label in how.labels], how.guard)
    command = repeat_command(["report", *folders, "--out", page], how)
    write_text(page, _render(benchmarks, command, labelled=bool(how.labels)))
    return page
