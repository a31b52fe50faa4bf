"""Find the runs, and write the page."""

import base64
import hashlib
import os
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from formatmix import __version__
from formatmix.errors import InputError
from formatmix.folders import Run
from formatmix.reporting import provenance
from formatmix.reporting.charts import fitted
from formatmix.reporting.explorer import as_script, explorer
from formatmix.reporting.finding import finding
from formatmix.reporting.results import Results, counted, percent, span
from formatmix.reporting.sections import sections
from formatmix.reporting.tables import Table
from formatmix.store import StrPath, peek_manifest, write_text

_SIGNATURE = b'<meta name="generator" content="formatmix'


def _in_order(path: Path) -> tuple[bool, str]:
    return path.name != "base", re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)


def _runs_in(folder: Path) -> list[Run]:
    manifest = peek_manifest(folder)
    if not folder.is_dir() or (manifest and manifest.kind != "study"):
        return [Run(folder)]
    holder = folder / "runs" if (folder / "runs").is_dir() else folder
    # A study names its runs, which leaves out those of an earlier study in the same folder.
    named = manifest.summary.get("runs") if manifest and holder != folder else None
    children = [holder / name for name in named] if named else sorted(holder.iterdir(), key=_in_order)
    if runs := [Run(child) for child in children if (found := peek_manifest(child)) and found.kind == "run"]:
        return runs
    if models := [str(child) for child in children if (child / "runs").is_dir()]:
        raise InputError(f"{folder} holds a folder of runs for each model: pick one of {', '.join(models)}")
    raise InputError(f"{folder} holds no runs: give folders that `formatmix eval` or `formatmix run` wrote")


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


def _render(results: Results, command: list[str]) -> str:
    environment = Environment(
        loader=PackageLoader("formatmix.reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"fitted": fitted, "percent": percent, "span": span, "counted": counted}
    parts, corpus, settings = sections(results), provenance.corpus_exhibits(results), provenance.settings_table(results)
    exhibits = [*(exhibit for part in parts for exhibit in part.exhibits), *corpus, settings]
    saved = {name: text for table in exhibits if isinstance(table, Table) for name, text in table.files().items()}
    return environment.get_template("page.html").render(
        version=__version__,
        results=results,
        finding=finding(results),
        warnings=list(provenance.warnings(results)),
        sections=parts,
        explorer=explorer(results),
        corpus_notes=provenance.corpus_notes(results),
        corpus=corpus,
        settings=settings,
        commands=provenance.commands(results, command),
        all_settings=provenance.all_settings(results),
        files=as_script(saved),
        style=_asset("base.css", "report.css"),
        script=_asset("save.js", "item.js", "explorer.js"),
    )


def report(runs: StrPath | Sequence[StrPath], out: StrPath) -> Path:
    """Write one self-contained HTML page about runs on one corpus, compared with the first. Returns its path.

    `runs` is one or several run folders, or a folder that `run` wrote.
    """
    folders = [Path(runs)] if isinstance(runs, str | os.PathLike) else [Path(run) for run in runs]
    if not folders:
        raise InputError("report needs at least one run")
    page = Path(out)
    _check_out(page)
    results = Results.of([run for folder in folders for run in _runs_in(folder)])
    write_text(page, _render(results, ["formatmix", "report", *map(str, folders), "--out", str(page)]))
    return page
