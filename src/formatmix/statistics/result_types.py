"""What `metrics.json` holds and `compare` returns. They are dictionaries, and keys are only ever added.

Shares run from 0 to 1. `docs/method.md` defines each figure.
"""

from typing import Generic, Literal, NotRequired, TypeVar

# The guard's records hold these types, and before Python 3.12 pydantic validates only this TypedDict.
from typing_extensions import TypedDict

F = TypeVar("F", bound="Figure")
P = TypeVar("P")


class Figure(TypedDict):
    """A value with its 95% confidence interval. Each is None where it is undefined."""

    value: float | None
    low: float | None
    high: float | None


class Share(Figure):
    floor: float | None
    """What guessing would give."""


class Change(Figure):
    """A paired difference, after minus before."""

    p: float
    p_holm: float
    clear: bool
    """Whether the difference is statistically significant."""
    variance: NotRequired[float]
    """The variance of the items' own changes, from which a gate works out how many items it needs."""
    gained: NotRequired[int]
    """With `lost`, the items that changed, where one run of one sample meets another."""
    lost: NotRequired[int]


class Statistics(TypedDict, Generic[F]):
    """The figures across formats, and the share of items solved in each format."""

    pass_any: F
    pass_all: F
    robustness: F
    formats: dict[str, F]


class Shares(Statistics[Share]):
    items: int
    transfer: dict[str, dict[str, Share]]


class Disagreement(TypedDict):
    """How often just one of two replies about an item is right."""

    within: Figure
    """Two paraphrases of one format."""
    between: Figure
    """Two formats."""
    samples: NotRequired[Figure]
    """Two samples of one prompt, where the run has several."""


class Range(TypedDict):
    """The least and the most that a figure could be. It is not a confidence interval."""

    low: float | None
    high: float | None


class BankCoverage(TypedDict):
    """How much of the bank the figures stand for. What an older corpus did not record is None."""

    bank: int
    """The items read, in both splits."""
    scored: int
    """The items behind pass^k."""
    scored_share: float | None
    """`scored` / `bank`."""
    full_share: float | None
    """Of the items that `build` tried, the share that it kept in every format."""
    kept_share: float | None
    """Of those, the share that it kept in any format."""
    subjects: int | None
    """The named subjects of the bank."""
    vanished: list[str] | None
    """Subjects with no item behind pass^k, because `build` could put none of this split in every format."""
    not_sampled: list[str] | None
    """Subjects with no such item for another reason: the split, a limit or failed requests."""


class SelectionBias(TypedDict):
    """Multiple-choice accuracy on the items that have every format, against those that have only some."""

    format: str
    kept: Share
    kept_items: int
    dropped: Share
    dropped_items: int
    difference: Figure
    """`kept` minus `dropped`."""


class Parts(TypedDict, Generic[P]):
    """The figures of parts of a run. A part that the run does not have is None or empty."""

    whole_bank: P | None
    """Every item that has both `mcq` and `tf`, in those two. None unless some of them lack another format."""
    partial: dict[str, P]
    """The items that lack a format, by the formats that they have, as in `mcq+tf`."""
    framed: P | None
    """The items behind pass^k whose question is quoted in a template."""
    unframed: P | None
    """The other items behind pass^k, where some are quoted in a template."""


Cause = Literal["option_position", "true_false_bias", "unanswered", "cut_off", "grader", "item", "guessing", "recall"]


class CauseFinding(TypedDict):
    """One cause of the gap between pass@k and pass^k."""

    cause: Cause
    points: Figure
    """How much of the gap it accounts for, in percentage points: from 0 to 100, unlike the shares."""
    evidence: str
    next_step: str
    items: int
    """How many items are behind it. An item can be behind several causes."""
    examples: list[str]
    """The ids of the few items that it explains most fully."""


class CauseChange(TypedDict):
    """How the percentage points of one cause differ between two arms."""

    cause: Cause
    before: float
    after: float
    points: Figure
    """`after` minus `before`."""
    p_holm: float
    outcome: Literal["removed", "reduced", "increased", "no significant change"]


class Metrics(Shares, Parts[Shares]):
    """The figures of one run. Those at the top cover the items that have every format."""

    left_out: int
    """Items that failed requests left open."""
    samples: int
    pass_all_if_unsure: Range
    """pass^k were every uncertain grade turned against the model, and were every one turned in its favour."""
    coverage: BankCoverage | None
    selection_bias: SelectionBias | None
    robustness_if_independent: Figure
    accuracy: dict[str, Share]
    disagreement: Disagreement
    diagnosis: NotRequired[list[CauseFinding]]
    """The causes of the gap, largest first. Runs that an earlier release stored lack it."""
    outcomes: dict[str, dict[str, int]]
    unsure: dict[str, int]


class PartShares(Statistics[Share]):
    """An arm's figures on some of the items."""

    items: int


class ArmResult(Statistics[Share], Parts[PartShares]):
    """One run, or the mean over the seeds of one recipe."""

    name: str
    runs: list[str]
    step: int | None
    """The training step, for a checkpoint."""
    samples: int
    pass_all_if_unsure: Range
    selection_bias: SelectionBias | None
    """Of the arm's replies together."""
    reply_words: dict[str, float | None]
    """By format, the median words of a reply. A Chinese character counts as one."""
    first_letter: Share | None
    """The share of items whose likeliest first letter is the right option's. None without `--first-letter`."""
    cut_off: dict[str, float]
    """By format, the share of replies that reached the token limit before an answer."""
    strategy: str | None
    expanded_share: float | None
    training_tokens: int | None
    trained_on: dict[str, int] | None
    """How many `items` of those `scored` were in its training rows. None where those rows were not checked."""
    tuned_from: str | None
    """The arm whose model this one's was tuned from, where the runs record that."""
    judged: bool
    """Whether a judge saw the replies that the rules were uncertain of."""
    diagnosis: list[CauseFinding]


class Changes(Statistics[Change]):
    """Differences on some of the items."""

    items: int


class Pair(Statistics[Change], Parts[Changes]):
    before: str
    after: str
    readable: Changes
    caveat: str | None
    """A sentence that must stand beside the differences, where cut-off replies may have caused them."""
    first_letter: Change | None
    """None unless both arms were asked with `--first-letter`."""
    causes: list[CauseChange]


class BeyondManners(Statistics[Change]):
    """An arm minus the arm that was taught only how to answer."""

    control: str
    share: Figure | None
    """(arm - control) / (arm - base) in pass^k. None where the arm's own gain is in doubt."""


class GuardSummary(TypedDict):
    """The check of a run's model for forgetting. A measure that had no prompts is None."""

    run: str
    arm: str
    base: str
    """The model that it was held against."""
    base_words: float | None
    tuned_words: float | None
    length_change: Figure | None
    """Relative: -0.5 is half as long."""
    instructions_change: Figure | None
    answer_form_change: Figure | None
    kl: Figure | None
    losses: list[str]
    """A sentence for each regression."""
    outcome: "Outcome"


class Regression(TypedDict):
    """Something in which an arm is significantly worse than the first arm or, in a guard, than its base model."""

    arm: str
    kind: Literal["pass_all", "format", "first_letter", "guard"]
    measure: str
    """A label such as `pass^4` or `open`, or the guard's `length`, `instructions`, `answer_form` or `kl`."""
    sentence: str
    """Whole, with the arm's name and the figures."""


Outcome = Literal["pass", "fail", "incomplete"]
"""The three verdicts: shown to be no worse, shown to be worse, and cannot tell."""


class Verdict(TypedDict):
    """What a gate or a guard decided."""

    outcome: Outcome
    exit_code: int
    """0, 1 or 3, in the order of the outcomes."""
    reasons: list[str]
    """Why it did not pass."""
    cautions: list[str]
    """What a pass does not rule out."""
    needed: dict[str, int]
    """Where it cannot tell: about how many `items` or `prompts` in all would settle it."""


class GateResult(Verdict):
    """What the stopping gate decided, and how much it asked."""

    statistic: str
    """Such as `pass^4`."""
    items: int
    items_asked: int
    prompts_asked: int
    change: float
    """On the items asked. Stopping at a settled verdict tends to overstate it."""
    run: str


class CorrectedScores(TypedDict):
    """Scores as people or a strong judge would have given them, estimated from their labels on a sample of items."""

    run: str
    baseline: str | None
    """Where this is set, the figures are differences: `run` minus `baseline`."""
    graded_by: str
    """`people`, or the judge's name."""
    items: int
    labelled_items: int
    pass_all: Figure
    formats: dict[str, Figure]


class ComparisonResult(TypedDict):
    items: int
    """Those that have every format and that every run scored."""
    formats: list[str]
    arms: list[ArmResult]
    pairs: list[Pair]
    lead: Pair | None
    """The arm with the highest pass^k (`after`) against the next highest, whatever the order of the runs."""
    gain_recovered: dict[str, Figure]
    beyond_manners: dict[str, BeyondManners]
    """By arm. Empty without an arm of the strategy `manners`."""
    corrected: list[CorrectedScores]
    """For the runs that have an audit of whole items, and for their differences from the first run."""
    losses: list[Regression]
    """The regressions."""
    guards: list[GuardSummary]
    coverage: BankCoverage | None
    asked_differently: list[str]
    """A sentence for each arm that was not asked as the first was."""
    curve: list[str]
    """The arms that have a `step`, in its order. Empty unless they are checkpoints at two steps or more."""
    warnings: list[str]
    gate: NotRequired[Verdict]
    """Where a limit was set."""
