"""What the figures stand for: how the runs were asked, how much of the bank, and how much the grader decides."""

from collections.abc import Iterator

from formatmix.auditing.corrections import correction_sentences
from formatmix.core.prose import counted, hundredths, listed, percent, quoted
from formatmix.core.secrets import hide_secrets
from formatmix.reporting.sentences import main_arms, main_statistic
from formatmix.statistics.intervals import excludes_zero
from formatmix.statistics.result_types import ArmResult, ComparisonResult

_MOST_SUBJECTS_NAMED = 3


def grader_range(arm: ArmResult) -> str:
    """The least and the most that the uncertain grades allow pass^k to be."""
    ends = arm["pass_all_if_unsure"]
    return f"{hundredths(ends['low'])} to {percent(ends['high'])}"


def rests_on_the_grader(arm: ArmResult) -> bool:
    """Whether no judge was used, and the uncertain grades leave more room than the confidence interval does."""
    ends, figure = arm["pass_all_if_unsure"], arm["pass_all"]
    by_grades, by_chance = (ends["high"] or 0) - (ends["low"] or 0), (figure["high"] or 0) - (figure["low"] or 0)
    return not arm["judged"] and by_grades > by_chance


def _coverage(compared: ComparisonResult, *, brief: bool) -> Iterator[str]:
    coverage = compared["coverage"]
    if coverage is None:
        return
    yield (
        f"The scores cover {coverage['scored']:,} of the bank's {counted(coverage['bank'], 'item')} "
        f"({percent(coverage['scored_share'])})."
    )
    if brief:
        return
    if len(compared["formats"]) > 1 and (coverage["full_share"] or 1) < 1:
        yield f"Of those tried, {percent(coverage['full_share'])} could be put in every format."
    if vanished := coverage["vanished"]:
        subjects = counted(coverage["subjects"] or 0, "subject")
        yield f"Of {subjects}, {len(vanished):,} had no such item: {listed(vanished, _MOST_SUBJECTS_NAMED)}."


def _selection_bias(compared: ComparisonResult) -> Iterator[str]:
    """Said only where it is significant, since pass^k then rests on items that are unlike the bank's."""
    for arm in sorted(main_arms(compared), key=lambda arm: arm["name"]):
        if (bias := arm["selection_bias"]) and excludes_zero(bias["difference"]):
            yield (
                f"The {bias['format'].upper()} accuracy of {quoted(arm['name'])} is {percent(bias['kept']['value'])} "
                f"on these items and {percent(bias['dropped']['value'])} on the {bias['dropped_items']:,} others."
            )


def _grader(compared: ComparisonResult) -> Iterator[str]:
    arms = sorted(main_arms(compared), key=lambda arm: arm["name"])
    uncertain = [arm for arm in arms if arm["pass_all_if_unsure"]["low"] != arm["pass_all_if_unsure"]["high"]]
    if not uncertain:
        yield f"No uncertain grade could change {main_statistic(compared)}."
        return
    ranges = [grader_range(arm) + (f" for {quoted(arm['name'])}" if len(arms) > 1 else "") for arm in uncertain]
    yield f"Depending on the uncertain grades, {main_statistic(compared)} could be {listed(ranges)}."
    if any(map(rests_on_the_grader, uncertain)):
        yield "To settle them, install formatmix[local] or name a --judge."


def _trained_on(compared: ComparisonResult) -> Iterator[str]:
    """How many scored items each tuned model was trained on."""
    counts = {arm["name"]: found for arm in compared["arms"] if (found := arm["trained_on"])}
    for name, found in sorted(counts.items()):
        if found["items"]:
            scored = counted(found["scored"], "scored item")
            yield f"{quoted(name)} was trained on {found['items']:,} of the {scored}, which inflates its scores."
    if clean := [quoted(name) for name, found in sorted(counts.items()) if not found["items"]]:
        yield f"None of the scored items was found in the training rows of {listed(clean)}."


def limits(compared: ComparisonResult, *, brief: bool = False) -> list[str]:
    """`brief` leaves out the details of the coverage, where several benchmarks share the room."""
    caveats = [pair["caveat"] for pair in compared["pairs"] if pair["caveat"]]
    paragraphs = [*caveats, " ".join(_trained_on(compared)), *map(hide_secrets, compared["asked_differently"])]
    if compared["items"]:
        coverage = [*_coverage(compared, brief=brief), *_selection_bias(compared)]
        paragraphs += [" ".join(coverage), " ".join(_grader(compared))]
        paragraphs += correction_sentences(compared["corrected"])
    return [paragraph for paragraph in paragraphs if paragraph]
