"""What `eval` and `compare` print: the finding, one table, and the main causes."""

from collections.abc import Iterable, Iterator, Mapping
from typing import cast

from formatmix.cli.cells import change_cell, share_cell, table
from formatmix.core.prose import capitalised, hundredths, quoted
from formatmix.diagnosis.evidence import TITLES
from formatmix.regression.verdicts import IN_WORDS
from formatmix.reporting.causes import causes_in_brief, changes_in_causes, gap_points, main_causes, unexplained_points
from formatmix.reporting.finding import finding
from formatmix.reporting.limits import limits
from formatmix.reporting.sentences import FigurePath, labels_of, main_arms, pick
from formatmix.reporting.tuning import tuned_pairs
from formatmix.statistics.result_types import ArmResult, Change, ComparisonResult, Share

_KEY = "Per cent of items, with 95% confidence intervals in brackets."


def _columns(compared: ComparisonResult) -> dict[FigurePath, str]:
    """The table's figures by their labels. The first is the main one, which is shown with its interval."""
    first = compared["arms"][0]
    columns = labels_of(compared["formats"]) if compared["items"] else {}
    if first["whole_bank"]:
        columns["whole_bank", "pass_all"] = f"pass^{len(first['whole_bank']['formats'])}, all items asked"
    if columns and all(arm["first_letter"] for arm in compared["arms"]):
        columns["first_letter",] = "first letter"
    if not columns:
        columns = {("partial", name, "pass_all"): name.upper() for name in first["partial"]}
    return columns


def _title(arm: ArmResult) -> str:
    counts = {"seeds": len(arm["runs"]), "samples": arm["samples"]}
    notes = [f"{count} {noun}" for noun, count in counts.items() if count > 1]
    if arm["step"] is not None and not arm["name"].endswith(str(arm["step"])):
        notes.append(f"step {arm['step']}")
    return f"{arm['name']} ({', '.join(notes)})" if notes else arm["name"]


def _share_cells(arm: ArmResult, columns: Mapping[FigurePath, str]) -> list[str]:
    return [share_cell(pick(arm, *path), with_interval=not place) for place, path in enumerate(columns)]


def _scores_table(compared: ComparisonResult) -> str:
    columns, (first, *others) = _columns(compared), compared["arms"]
    if compared["curve"]:
        others.sort(key=lambda arm: (arm["step"] is None, arm["step"] or 0))
    rows = [[_title(arm), *_share_cells(arm, columns)] for arm in (first, *others)]
    floors = (cast(Share, pick(first, *path))["floor"] for path in columns)
    rows.append(["(guessing)", *(hundredths(floor).rjust(5) for floor in floors)])
    for pair in compared["pairs"]:
        changes = [cast(Change, pick(pair, *path)) for path in columns]
        cells = [change_cell(change, with_interval=not place) for place, change in enumerate(changes)]
        rows.append([f"{pair['after']} - {pair['before']}", *cells])

    key = _KEY
    if compared["pairs"]:
        correction = ", after Holm's correction" if len(compared["pairs"]) > 1 else ""
        key += f" A * marks a significant difference{correction}."
    return f"{table(['', *columns.values()], rows)}\n{key}"


def _causes_in_full(arm: ArmResult, formats: int) -> str:
    lines = [
        f"Main causes of the gap of {gap_points(arm):.1f} points between pass@{formats} and pass^{formats} "
        f"in {quoted(arm['name'])}:"
    ]
    for each in main_causes(arm):
        value, low, high = each["points"]["value"], each["points"]["low"], each["points"]["high"]
        lines.append(f"- {TITLES[each['cause']]}, {value:.1f} points [{low:.1f}, {high:.1f}]. {each['evidence']}")
        lines.append(f"  {each['next_step']}")
    if unexplained := round(unexplained_points(arm), 1):
        lines.append(f"Errors that show no pattern account for {unexplained} points.")
    return "\n".join(lines)


def _causes(compared: ComparisonResult) -> list[str]:
    """One or two models get the evidence and the next steps. After tuning, what matters is what changed."""
    arms = [arm for arm in main_arms(compared) if arm["diagnosis"]]
    if len(compared["arms"]) <= 2 and not tuned_pairs(compared):
        return [_causes_in_full(arm, len(compared["formats"])) for arm in arms]
    return ["\n".join([*changes_in_causes(compared), *map(causes_in_brief, arms)])]


def _opening(compared: ComparisonResult) -> Iterator[str]:
    found = finding(compared)
    yield found.sentence
    yield from found.details
    for guard in compared["guards"]:
        verdict = f"Check for forgetting in {quoted(guard['run'])}: {IN_WORDS[guard['outcome']]}."
        yield " ".join([verdict, *map(capitalised, guard["losses"])])
    yield from limits(compared)


def _joined(blocks: Iterable[str]) -> str:
    # A plain hyphen can be searched for in a log, and read as a number.
    return "\n\n".join(block for block in blocks if block).replace("−", "-")


def comparison_text(compared: ComparisonResult) -> str:
    """The results of one run, or of several on one corpus."""
    blocks = ["\n".join(_opening(compared))]
    if _columns(compared):
        blocks += [_scores_table(compared), *_causes(compared)]
    return _joined(blocks)


def benchmarks_text(benchmarks: Mapping[str, ComparisonResult]) -> str:
    """The results on several corpora, with one table of models by benchmarks."""
    openings = [
        "\n  ".join([f"{name}: {finding(each).sentence}", *limits(each, brief=True)])
        for name, each in benchmarks.items()
    ]
    by_label = {name: {label: path for path, label in _columns(each).items()} for name, each in benchmarks.items()}
    labels = list(dict.fromkeys(label for paths in by_label.values() for label in paths))
    rows, causes = [], []
    for name, compared in benchmarks.items():
        for arm in compared["arms"]:
            cells = dict(zip(by_label[name], _share_cells(arm, _columns(compared)), strict=True))
            rows.append([name, _title(arm), *(cells.get(label, "") for label in labels), f"{compared['items']:,}"])
            if arm["diagnosis"]:
                causes.append(f"{name}: {causes_in_brief(arm)}")
    blocks = [
        "\n".join(openings),
        f"{table(['Benchmark', 'Model', *labels, 'Items'], rows)}\n{_KEY}",
        "\n".join(causes),
    ]
    return _joined(blocks)
