"""The manifests of a run, a guard, a study, an audit and an export."""

from typing import Literal

from pydantic import JsonValue

from formatmix.core.records import PARAPHRASES
from formatmix.storage.manifests.base import Manifest, Section
from formatmix.storage.manifests.corpus import CorpusManifest
from formatmix.storage.manifests.training import ModelManifest


class RunSettings(Section):
    """What decided a run. Each back end and each grader describes itself with keys of its own."""

    model: str = ""
    """The model's name, for display."""
    identity: dict[str, JsonValue] = {}
    """What tells the model from others: its address and name, or the hash of its weights."""
    sampling: dict[str, JsonValue] = {}
    """The sampling options as they were sent. Empty for replies that another tool collected."""
    asking: dict[str, JsonValue] = {}
    """How the prompts differed from the corpus's own: few-shot examples, a system prompt and so on."""
    samples: int = 1
    grader: dict[str, JsonValue] = {}
    lazy: bool = False
    first_letter: bool | None = None
    """True where the responses hold first letters."""
    split: Literal["train", "test", "all"] = "test"
    step: int | None = None
    """The training step of a checkpoint."""
    formats: list[str] = ["mcq", "tf", "fib", "open"]
    paraphrases: int = PARAPHRASES


class RunInputs(Section):
    corpus: str = ""
    """The fingerprint of the corpus, or of the bank that was asked as it stands."""


class RunSummary(Section):
    corpus: CorpusManifest = CorpusManifest()
    training: ModelManifest | None = None
    """The model's manifest, where formatmix trained it."""
    trained_on: list[str] | None = None
    """The ids of the run's items that the model's training rows hold. None where those rows were not checked."""
    mix_not_found: bool | None = None
    """Whether formatmix trained the model, and could not find its mix to check the rows."""
    served_as: list[str] = []
    """The names under which the server answered."""
    shots: list[str] = []
    """The ids of the variants that served as few-shot examples."""
    given: dict[str, JsonValue] = {}
    """The keywords of `evaluate` that ask and grade another model in the same way."""
    stopped_early: bool | None = None
    """Whether `gate` stopped before the last item. None where `gate` did not write the run."""


class RunManifest(Manifest):
    kind: Literal["run"] = "run"
    settings: RunSettings = RunSettings()
    inputs: RunInputs = RunInputs()
    summary: RunSummary = RunSummary()

    def deciding_settings(self) -> dict[str, JsonValue]:
        # The identity says which model it is. Its name may change.
        return self.settings.as_json(without=("model",))


class GuardModel(Section):
    identity: dict[str, JsonValue] = {}
    sampling: dict[str, JsonValue] = {}


class GuardModels(Section):
    """The two models of a guard, and how each was sampled."""

    base: GuardModel = GuardModel()
    tuned: GuardModel = GuardModel()


class GuardInputs(Section):
    prompts: str = ""


class GuardManifest(Manifest):
    kind: Literal["guard"] = "guard"
    settings: GuardModels = GuardModels()
    inputs: GuardInputs = GuardInputs()


class StudyInputs(Section):
    corpus: str | None = None
    """None until the study has been through all its stages."""


class StudySummary(Section):
    runs: list[str] = []
    """The names of the study's folders under `runs/`, the base first."""


class StudyManifest(Manifest):
    kind: Literal["study"] = "study"
    inputs: StudyInputs = StudyInputs()
    summary: StudySummary = StudySummary()


class AuditSampling(Section):
    size: int = 120
    seed: int = 0
    whole_items: int | None = None


class AuditInputs(Section):
    corpus: str = ""
    run: str | None = None
    model: str | None = None
    """Set where the audit checks a run, and so the grader too."""


class AuditSummary(Section):
    name: str = ""
    """The name of the folder that is checked."""
    sampled: int = 0
    population: dict[str, int] = {}
    """By format, how many variants the sample was drawn from."""


class AuditManifest(Manifest):
    kind: Literal["audit"] = "audit"
    settings: AuditSampling = AuditSampling()
    inputs: AuditInputs = AuditInputs()
    summary: AuditSummary = AuditSummary()


class ExportTarget(Section):
    to: str = ""
    """The tool that reads the files."""
    split: str | None = None
    """Set for an evaluator."""


class ExportInputs(Section):
    """The fingerprint of the folder that was exported, under its kind."""

    corpus: str | None = None
    mix: str | None = None
    run: str | None = None
    model: str | None = None


class ExportManifest(Manifest):
    kind: Literal["export"] = "export"
    settings: ExportTarget = ExportTarget()
    inputs: ExportInputs = ExportInputs()
    training: ModelManifest | None = None
    """Where a model was exported: the manifest of its training."""
    corpus: CorpusManifest | None = None
    """Where the export holds a corpus's own files too, and so can be opened as one: that corpus's manifest."""
