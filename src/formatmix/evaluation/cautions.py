"""What a reader should know before comparing runs."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from formatmix.core.records import Item
from formatmix.core.secrets import hide_secret_fields
from formatmix.evaluation.arms import Arm, asking_of
from formatmix.formats import FORMATS
from formatmix.storage.folders import Run
from formatmix.storage.store import peek_manifest

_LONGEST_VALUE_SHOWN = 60
_HABIT_SHARE, _FEWEST_FOR_A_HABIT = 0.9, 50

MIX_NOT_FOUND = (
    "its training mix was moved, changed or deleted, so it is unknown whether it was trained on the scored items"
)


def trained_on(runs: Iterable[Run], scored: Sequence[Item]) -> dict[str, int] | None:
    """How many of the scored items any of these runs' models was trained on. None where none was checked."""
    checked = [ids for run in runs if (ids := run.manifest.summary.trained_on) is not None]
    if not checked:
        return None
    seen = {item_id for ids in checked for item_id in ids}
    return {"items": sum(item.id in seen for item in scored), "scored": len(scored)}


def unchecked(runs: Sequence[Run], names: Sequence[str]) -> list[str]:
    """A sentence for each tuned model whose training rows could not be searched for the scored items."""
    named = zip(runs, names, strict=True)
    return [f"{name}: {MIX_NOT_FOUND}" for run, name in named if run.manifest.summary.mix_not_found]


def unfinished(runs: Sequence[Run], names: Sequence[str]) -> list[str]:
    """A sentence for each run that is unfinished or stopped early, and for an unfinished corpus or study."""
    found = []
    for run, name in zip(runs, names, strict=True):
        if not run.manifest.complete:
            found.append(f"{name} is unfinished, with replies missing: repeat the command that wrote it")
        elif run.manifest.summary.stopped_early:
            found.append(f"{name} stopped once a gate was settled, which tends to overstate its difference")
    corpora = [run.manifest.summary.corpus for run in runs]
    if any(not corpus.complete or corpus.summary.pending for corpus in corpora):
        found.append("the corpus was unfinished when it was asked, and lacks items: repeat `build`, then `eval`")
    for study in dict.fromkeys(run.path.resolve().parent.parent for run in runs):
        if (manifest := peek_manifest(study)) and manifest.kind == "study" and not manifest.complete:
            found.append(f"the study {study.name} is unfinished, and may lack runs: repeat `formatmix run`")
    return found


def confounds(runs: Sequence[Run], names: Sequence[str]) -> list[str]:
    """Differences other than the model that could pass for an effect or hide one."""
    found = []
    settings = [run.manifest.settings for run in runs]
    compared = {
        "were graded by different graders": [each.grader for each in settings],
        "were sampled differently": [each.sampling for each in settings],
    }
    for what, values in compared.items():
        if others := [name for name, value in zip(names, values, strict=True) if value != values[0]]:
            found.append(f"{names[0]} and {', '.join(others)} {what}, which can move the figures by itself")
    return found


def identical(replies: Sequence[str], names: Sequence[str]) -> list[str]:
    """`replies` has a hash of each run's replies."""
    return [
        f"{names[a]} and {names[b]} have identical replies: check that they are different models"
        for a, b in combinations(range(len(names)), 2)
        if replies[a] == replies[b]
    ]


def habits(readings: Sequence[Mapping[str, Counter[str]]], names: Sequence[str]) -> Iterator[str]:
    """`readings` counts each run's picks and verdicts by format. Always saying false solves half the items in `tf`."""
    for by_format, name in zip(readings, names, strict=True):
        for format, counts in by_format.items():
            [(reading, count)], is_closed = counts.most_common(1), format in FORMATS and FORMATS[format].reply != "text"
            if is_closed and count >= max(_FEWEST_FOR_A_HABIT, _HABIT_SHARE * counts.total()):
                share = count / counts.total()
                verb = "picks" if FORMATS[format].reply == "choice" else "says"
                habit = f"{name} {verb} {reading} in {share:.0%} of its {format} answers"
                yield f"{habit}, so that score shows only a habit"


def _shown(value: object) -> str:
    text = "the default" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE_SHOWN else f"{text[:_LONGEST_VALUE_SHOWN]}…"


def asked_differently(runs: Sequence[Run], arms: Sequence[Arm]) -> Iterator[str]:
    """A sentence for each arm that was not asked as the first was."""
    first, *others = (hide_secret_fields(asking_of(runs[arm.members[0]])) for arm in arms)
    for arm, asking in zip(arms[1:], others, strict=True):
        if changes := [
            f"{key} is {_shown(asking.get(key))}, not {_shown(first.get(key))}"
            for key in first | asking
            if asking.get(key) != first.get(key)
        ]:
            yield f"{arm.name} was asked differently from {arms[0].name}: {'; '.join(changes)}."
