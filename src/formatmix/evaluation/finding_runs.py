"""The runs that paths name: a run's folder, a study, or a folder of runs such as those of checkpoints."""

import re
from collections.abc import Iterable
from pathlib import Path

from formatmix.core.errors import InputError
from formatmix.storage.folders import Run
from formatmix.storage.manifests import RunManifest, StudyManifest
from formatmix.storage.store import StrPath, peek_manifest

_STEP_IN_NAME = re.compile(r"(?<![a-z])(?:checkpoint|ckpt|step)[-_=]?(\d+)$", re.IGNORECASE)


def step_of(run: Run) -> int | None:
    """The training step that the run records, or else that ends the name of its folder or of the one above."""
    step = run.manifest.settings.step
    if step is not None:
        return step
    path = run.path.resolve()
    named = _STEP_IN_NAME.search(path.name) or _STEP_IN_NAME.search(path.parent.name)
    return int(named[1]) if named else None


def _in_order(run: Run) -> tuple[bool, bool, int, str]:
    """`base`, then by step, then by name with its numbers read as numbers."""
    step = step_of(run)
    name = re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(run.path))
    return run.name != "base", step is None, step or 0, name


def _is_run(folder: Path) -> bool:
    return isinstance(peek_manifest(folder), RunManifest)


def _runs_in(folder: Path) -> list[Run]:
    manifest = peek_manifest(folder)
    if not folder.is_dir() or (manifest and manifest.kind != "study"):
        return [Run(folder)]
    holder = folder / "runs" if (folder / "runs").is_dir() else folder
    # A study names its runs, which leaves out those of an earlier study in the same folder.
    named = [holder / name for name in manifest.summary.runs] if isinstance(manifest, StudyManifest) else []
    if runs := [Run(child) for child in named if _is_run(child)]:
        return runs
    # A trainer's own folder of checkpoints may hold each run inside its checkpoint.
    children = list(folder.iterdir())
    inside = [each for child in children if _STEP_IN_NAME.search(child.name) for each in child.glob("*/")]
    if runs := [Run(child) for child in (*holder.iterdir(), *inside) if _is_run(child)]:
        return sorted(runs, key=_in_order)
    if models := sorted(str(child) for child in children if (child / "runs").is_dir()):
        raise InputError(f"{folder} holds a folder of runs for each model: pick one of {', '.join(models)}")
    # `eval` on several corpora writes DIR/benchmark/model.
    by_benchmark = [[Run(each) for each in child.glob("*/") if _is_run(each)] for child in sorted(holder.glob("*/"))]
    if any(by_benchmark):
        return [run for runs in by_benchmark for run in sorted(runs, key=_in_order)]
    raise InputError(f"{folder} holds no runs: give folders that `formatmix eval` or `formatmix run` wrote")


def find_runs(paths: Iterable[StrPath]) -> list[Run]:
    """Open the runs in the order given, and those in a folder with `base` first and then in the order of steps."""
    return [run for path in paths for run in _runs_in(Path(path))]
