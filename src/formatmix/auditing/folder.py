"""An audit: a stored sample of a corpus or a run, and the labels that people gave it."""

import os
import webbrowser
from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

from formatmix.auditing.clean import drop_items
from formatmix.auditing.corrections import PEOPLE, labelled_items
from formatmix.auditing.judging import judges_labels, label_by_judges
from formatmix.auditing.labels import LABELS, LabelLog
from formatmix.auditing.sample import Case, Sample, content_hash, draw_sample, inputs_of, whole_items
from formatmix.auditing.server import AuditDesk, AuditServer, listen
from formatmix.auditing.summary import Summary, summarise
from formatmix.core.errors import InputError
from formatmix.core.hashing import file_digest
from formatmix.core.progress import log
from formatmix.core.settings import settings_of, takes
from formatmix.models.session import Session
from formatmix.scoring.item_scores import Scores
from formatmix.statistics.correction import LabelledItem, LabelledRun, corrected_scores
from formatmix.storage.folders import Corpus, Folder, Run
from formatmix.storage.manifests import AuditManifest, AuditSampling, AuditSummary
from formatmix.storage.stage import Stage
from formatmix.storage.store import StrPath, peek_manifest, read_records

_SAMPLE = "sample.jsonl"
_DEFAULT_FOLDER = "audit"
JUDGED_ITEMS = 200


@dataclass(frozen=True, kw_only=True)
class AuditSettings:
    """Which variants are checked."""

    size: int | None = None
    """How many variants to check; 120 at first. A larger size keeps the labels so far."""
    seed: int | None = None
    """Chooses the sample; 0 at first."""
    whole_items: int | None = None
    """In a run, check every reply of this many items, which gives a corrected score. 50 is a good start."""

    def __post_init__(self) -> None:
        for flag, value in (("--size", self.size), ("--whole-items", self.whole_items)):
            if value is not None and value < 1:
                raise InputError(f"{flag} must be at least 1, not {value}")

    def over(self, earlier: AuditSampling) -> AuditSampling:
        """A setting that is not given stays as it was."""
        return earlier.model_copy(update={name: value for name, value in asdict(self).items() if value is not None})


class Audit(Folder):
    """A sample and its labels. It holds what it shows, so it opens without the folder that it checks."""

    manifest: AuditManifest
    _kind = AuditManifest
    _content = (_SAMPLE,)
    _checked: Corpus | Run | None = None
    """The folder that is checked, as it was opened."""

    @cached_property
    def _stored_cases(self) -> dict[str, Case]:
        return {case.variant.id: case for case in read_records(self.path / _SAMPLE, Case)}

    @cached_property
    def _sample(self) -> Sample:
        return Sample(self._stored_cases, self.manifest.summary.population, self.manifest.inputs)

    @cached_property
    def _labels(self) -> LabelLog:
        return LabelLog(self.path, self._stored_cases)

    def summary(self) -> Summary:
        """The figures for the labels given so far, and the variants that deserve a second look."""
        cases = self._sample.cases
        summary = summarise(self._sample, self._labels.applying_to(cases), self._labels.count_set_aside(cases))
        if not isinstance(run := self._checked, Run):
            return summary
        scores = Scores.of(run)
        scores = scores.where(scores.scored_i)
        found = (
            corrected_scores(graded_by, LabelledRun(run.name, scores, items))
            for graded_by, items in self._labelled_items(run).items()
        )
        return summary.model_copy(update={"corrected": [corrected for corrected in found if corrected]})

    def _labelled_items(self, run: Run) -> dict[str, dict[str, LabelledItem]]:
        """The items that people, and that each judge, have labelled whole."""
        items = whole_items(run, self.manifest.settings.seed)
        cases = {case.variant.id: case for case in chain.from_iterable(items)}
        labels = {PEOPLE: self._labels.applying_to(cases), **judges_labels(self.path, cases)}
        paraphrases = run.manifest.settings.paraphrases
        return {graded_by: labelled_items(items, own, paraphrases) for graded_by, own in labels.items()}

    def judge(self, *judges: str, items: int = JUDGED_ITEMS, session: Session | None = None) -> None:
        """Let a strong model, or a panel of them, label every reply of this many items of the run."""
        if not judges or self._checked is None:
            raise InputError("name at least one judge, on an audit that `formatmix.audit` opened on a run")
        cases = cases_to_judge(self._checked, self.manifest.settings.seed, items)
        label_by_judges(self.path, cases, judges, session or Session())

    def _listen(self, port: int) -> AuditServer:
        # A damaged file of labels is reported before anyone starts.
        self._labels.lines()
        return listen(
            AuditDesk(self.manifest.summary.name, self.path, self._sample, self._labels, self._is_outdated), port
        )

    def _is_outdated(self) -> bool:
        if self._checked is None:
            return False
        now = peek_manifest(self._checked.path)
        return now is not None and now.files != self._checked.manifest.files

    def serve(self, port: int = 0, *, browser: bool = False) -> None:
        """Serve the page on loopback until interrupted. Port 0 takes the audit's last port, or else a free one."""
        with self._listen(port) as server:
            print(server.url, flush=True)
            size = len(self._sample.cases)
            log.info("%d to check; each label is saved at once in %s. Ctrl-C ends.", size, self.path)
            if browser:
                webbrowser.open(server.url)
            server.serve_forever()

    def rename_checker(self, name: str, to: str) -> None:
        """Give a checker's labels another name. If that name has labels too, the two become one checker."""
        self._labels.rename(name, to)

    def remove_checker(self, name: str) -> None:
        """Take a checker's labels out of every figure. They are kept in `removed.jsonl`."""
        self._labels.remove(name)

    def drop(self, corpus: StrPath, out: StrPath) -> Corpus:
        """Write `corpus` to `out` without the items of which any checker marked any variant bad.

        Items that were dropped into the same `out` before stay dropped, unless this audit has withdrawn its marks.
        """
        source = Corpus(corpus)
        cases = self._sample.cases
        # By content, so that a moved corpus, or one that has lost items since, is still the same one.
        sampled = [variant for variant in source.variants() if variant.id in cases]
        if not sampled or any(content_hash(one) != content_hash(cases[one.id].variant) for one in sampled):
            raise InputError(f"{source.path} is not the corpus that {self.path} checks, or it has changed since")
        if not (self.path / LABELS).exists():
            raise InputError(f"{self.path} has no labels yet, so there is nothing to drop")
        bad = defaultdict(list)
        for own in self._labels.applying_to(cases).values():
            for id, label in own.items():
                if label.verdict == "bad":
                    bad[cases[id].item.id].append(f"{id} {label.note}".strip())
        details = {item_id: "; ".join(sorted(set(found))) for item_id, found in bad.items()}
        name = Path(os.path.relpath(self.path.resolve(), Path(out).resolve())).as_posix()
        withdrawn = {cases[id].item.id for id in self._labels.withdrawn_bad_marks(cases)} - details.keys()
        labels_hash = file_digest(self.path / LABELS)
        return drop_items(source, Path(out), audit=name, bad=details, withdrawn=withdrawn, labels_hash=labels_hash)

    def _redrawn(self, checked: Corpus | Run, settings: AuditSampling) -> Sample:
        """The sample of the folder as it now is. Refuses a change that would orphan the labels."""
        earlier = self.manifest.settings
        labelled = {label.variant_id for label in self._labels.lines()}
        same_name = self.manifest.summary.name == checked.name or self.path.parent == checked.path
        run_repeated = isinstance(checked, Run) and self.manifest.inputs.run is not None and same_name
        if labelled and self.manifest.inputs != inputs_of(checked) and not run_repeated:
            raise InputError(
                f"{checked.path} is not as it was when {self.path} was labelled: start a new audit with --out"
            )
        if labelled and (settings.seed != earlier.seed or settings.size < earlier.size):
            raise InputError(
                f"{self.path} has labels for --size {earlier.size} --seed {earlier.seed}, and its sample can "
                "only grow: start a new audit with --out"
            )
        return draw_sample(checked, settings.size, settings.seed, keep=labelled, whole=settings.whole_items or 0)


def cases_to_judge(checked: Corpus | Run, seed: int, items: int) -> list[Case]:
    if not isinstance(checked, Run):
        raise InputError(f"{checked.path} is a corpus, and --judge labels the replies of a run")
    if items < 1:
        raise InputError(f"--whole-items must be at least 1, not {items}")
    return list(chain.from_iterable(whole_items(checked, seed)[:items]))


def labelled_items_of(run: Run) -> dict[str, dict[str, LabelledItem]]:
    """By who labelled them, the whole items of the audit inside a run's folder, if it has one."""
    path = run.path / _DEFAULT_FOLDER
    try:
        return Audit(path)._labelled_items(run) if isinstance(peek_manifest(path), AuditManifest) else {}
    except InputError as error:
        log.warning("%s, so %s has no corrected score", error, run.name)
        return {}


def open_checked(folder: StrPath, out: StrPath | None) -> tuple[Corpus | Run, Path]:
    """The folder to check, and the place of its audit."""
    path = Path(folder)
    manifest = peek_manifest(path)
    if manifest and manifest.kind not in ("corpus", "run"):
        hint = f", such as {path / 'corpus'}" if (path / "corpus").is_dir() else ""
        raise InputError(f"{path} is a folder of the kind {manifest.kind}: audit checks a corpus or a run{hint}")
    checked = Run(path) if manifest and manifest.kind == "run" else Corpus(path)
    return checked, path / _DEFAULT_FOLDER if out is None else Path(out)


def read_audit(folder: StrPath, out: StrPath | None, settings: AuditSettings) -> Audit:
    """Open the audit of a corpus or a run as that folder now is, and write nothing."""
    checked, path = open_checked(folder, out)
    if peek_manifest(path) is None:
        raise InputError(f"{path} holds no audit, and so no labels yet: check --out, or start one by serving the page")
    stored = _opened(path, checked)
    earlier = settings.over(stored.manifest.settings)
    if earlier != stored.manifest.settings:
        drawn = f"--size {stored.manifest.settings.size} --seed {stored.manifest.settings.seed}"
        raise InputError(f"{path} was drawn with {drawn}, and only serving the page changes its sample")
    if stored.manifest.inputs == inputs_of(checked):
        return stored
    if isinstance(checked, Corpus) and stored.manifest.inputs.run is None:
        # A new sample would lack the items that were dropped for being bad, and so flatter the corpus.
        log.warning("%s has changed since %s was drawn, so the figures are of the corpus as it was", folder, path)
    else:
        stored._sample = stored._redrawn(checked, earlier)
    return stored


@takes(AuditSettings)
def audit(folder: StrPath, out: StrPath | None = None, **given: object) -> Audit:
    """Draw a sample of a corpus or a run for people to check, or open the one drawn before.

    Args:
        folder: A corpus, to check that its variants keep the answer; or a run, to check the grader too. After a run
            is repeated, the labels of its unchanged replies still count.
        out: Where the sample and the labels are kept. By default `audit/` inside the folder.
        **given: `size`, how many variants to check, and `seed`. They stay as they were first given, at first 120 and
            0. A larger size keeps the sample and its labels. `whole_items` checks every reply of that many items of a
            run, which gives a corrected score.

    Returns:
        The audit, with `serve`, `judge`, `summary`, `drop`, `rename_checker` and `remove_checker`.

    Example:
        >>> checks = audit("runs/base", size=200)
        >>> checks.serve(browser=True)  # until interrupted
        >>> checks.summary().grader.error_by_format["open"].value
    """
    asked = settings_of(AuditSettings, given)
    checked, path = open_checked(folder, out)
    stage = Stage(path, AuditManifest, flag="--out")
    previous = stage.stored
    settings = asked.over(previous.settings if previous else AuditSampling())
    if asked.whole_items and isinstance(checked, Corpus):
        raise InputError(f"{checked.path} is a corpus, and --whole-items checks the replies of a run")
    if asked.whole_items and asked.size is None and not (previous and Audit(path)._labels.lines()):
        # Whole items check the grader too, so nobody is asked to label the usual sample as well.
        settings = settings.model_copy(update={"size": 0})
    wanted = AuditManifest(settings=settings, inputs=inputs_of(checked))
    if stage.is_done(wanted):
        return _opened(path, checked)
    if previous and (path / _SAMPLE).exists() and previous.files:
        stored = Audit(path)
        sample = stored._redrawn(checked, settings)
        stored._labels.store_hashes()
    else:
        sample = draw_sample(checked, settings.size, settings.seed, whole=settings.whole_items or 0)
    if not sample.cases:
        raise InputError(f"{checked.path} holds nothing to check")
    summary = AuditSummary(name=checked.name, sampled=len(sample.cases), population=sample.population)
    with stage:
        stage.publish(wanted.model_copy(update={"summary": summary}), {_SAMPLE: sample.cases.values()})
    return _opened(path, checked)


def _opened(path: Path, checked: Corpus | Run) -> Audit:
    opened = Audit(path)
    opened._checked = checked
    return opened
