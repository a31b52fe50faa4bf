"""The manifests of a mix and of a tuned model."""

from typing import Literal

from pydantic import Field, JsonValue

from formatmix.storage.manifests.base import Manifest, Section


class MixOptions(Section):
    """The settings of `mix`. An optional one stands here only where it has an effect."""

    strategy: str = ""
    paraphrases: int | None = None
    seed: int = 0
    fraction: float | None = None
    match: dict[str, JsonValue] | None = None
    """The settings, apart from the seed, of the mix whose size this one takes."""
    targets: str | None = None
    """`sentences`, `own` for the model's own replies, or the name of a target maker. None means gold answers."""
    model: str | None = None
    replay_ratio: float | None = None
    blend: str | None = None
    blend_ratio: float | None = None


class MixInputs(Section):
    corpus: str = ""
    base: str | None = None
    """The run that ranked the items."""
    match: str | None = None
    model: str | None = None
    """Set where a model was asked for targets or for replayed replies."""
    targets: str | None = None
    """The version of the form of the targets."""
    matcher: str | None = None
    """The version of the matcher that kept test items out."""
    grader: str | None = None
    replay: str | None = None
    blend: str | None = None


class MixSummary(Section):
    rows: int = 0
    item_count: int = Field(default=0, alias="items")
    expanded_share: float = 0.0
    rows_by_format: dict[str, int] = {}
    targets: dict[str, int] = {}
    """How many targets came from each origin, or were left out for each reason."""
    replay_cut_off: int = 0
    leaks_left_out: dict[str, int] = {}
    """The rows and prompts that held a test item, by their origin: `questions`, `blend` or `replay`."""
    corpus: str = ""
    """The fingerprint of the corpus."""
    trained_on: list[str] = []
    """The sources of the training items."""


class MixManifest(Manifest):
    kind: Literal["mix"] = "mix"
    settings: MixOptions = MixOptions()
    inputs: MixInputs = MixInputs()
    summary: MixSummary = MixSummary()


class ModelSettings(Section):
    """The settings of `train`. Every option of the recipe that decides the weights stands beside these."""

    model: str = ""
    """The base model: a hub id or a folder."""
    revision: str | None = None
    thinking: bool | None = None
    seed: int = 0
    full: bool = False
    dtype: str | None = None
    """The dtype that was asked for, so that a finished model is not trained again on a machine with another default."""
    mix: MixManifest = MixManifest()


class ModelInputs(Section):
    mix: str = ""
    model: str = ""
    """The fingerprint of the base model's weights."""
    targets: str | None = None
    """The version of the form in which the mix's targets were read. An older mix's are converted."""


class TrainingSummary(Section):
    """How the training went. Rows and tokens are counted for one pass over the mix."""

    rows: int = 0
    rows_left_out: dict[str, int] = {}
    """By format, the rows that are longer than `max_length`."""
    tokens: int = 0
    target_tokens: int = 0
    tokens_by_format: dict[str, int] = {}
    target_tokens_by_format: dict[str, int] = {}
    steps: int = 0
    computed_tokens: int = 0
    """Over all steps. A prefix that the rows of a micro-batch share is counted once."""
    path: Literal["tree", "plain"] = "plain"
    plain_reason: str | None = None
    """Why the rows could not share their prefixes."""
    device: str = ""
    dtype: str = ""
    processes: int = 1
    losses: list[float] = []
    """The mean loss of each step."""
    base_tensors: str | None = None
    """For an adapter of a model in a folder: a hash of the files that hold that model's weights."""


class ModelManifest(Manifest):
    kind: Literal["model"] = "model"
    mix_folder: str | None = None
    """The path from the model's folder to its mix, whose rows tell which items the model was trained on."""
    settings: ModelSettings = ModelSettings()
    inputs: ModelInputs = ModelInputs()
    summary: TrainingSummary = TrainingSummary()

    def deciding_settings(self) -> dict[str, JsonValue]:
        # The mix's manifest is kept for the record. Only its rows decide the weights, and `inputs` has their hash.
        return self.settings.as_json(without=("mix",))
