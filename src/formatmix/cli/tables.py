"""Figures and comparisons as plain-text tables."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len

from formatmix.evaluation.intervals import Figure
from formatmix.evaluation.scores import OUTCOMES

_UNDEFINED = "-"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Never wrapped or cut to a terminal's width, so that a log keeps every digit."""
    cells = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(cell_len(row[column]) for row in cells) for column in range(len(header))]
    lines = [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    return "\n".join([lines[0], "  ".join("-" * width for width in widths), *lines[1:]])


def _percent(share: float | None, sign: str = "") -> str:
    return _UNDEFINED if share is None else f"{round(100 * share, 1) + 0:{sign}5.1f}"


def _interval(figure: Figure, sign: str = "") -> str:
    if figure["low"] is None:
        return _percent(figure["value"], sign)
    low, high = (_percent(figure[end], sign).strip() for end in ("low", "high"))
    return f"{_percent(figure['value'], sign)} [{low}, {high}]"


def _figures(named: dict[str, Any]) -> dict[str, Figure]:
    """By the label that a reader sees."""
    formats: dict[str, Figure] = named["formats"]
    if len(formats) == 1:
        return formats
    return {
        f"pass@{len(formats)}": named["pass_any"],
        f"pass^{len(formats)}": named["pass_all"],
        "robustness": named["robustness"],
        **formats,
    }


def metrics_text(metrics: dict[str, Any]) -> str:
    formats = list(metrics["formats"])
    heading = f"{metrics['items']:,} items scored"
    if metrics["left_out"]:
        heading += f", {metrics['left_out']:,} left out because requests failed"
    rows = [(name, _interval(figure), _percent(figure["floor"])) for name, figure in _figures(metrics).items()]
    transfer = []
    if len(formats) > 1:
        rows += [
            ("robustness if independent", _interval(metrics["robustness_if_independent"]), ""),
            ("disagreement within formats", _interval(metrics["disagreement"]["within"]), ""),
            ("disagreement between formats", _interval(metrics["disagreement"]["between"]), ""),
        ]
        cells = [
            [name, *(f"{_interval(figure)} ({_percent(figure['floor']).strip()})" for figure in row.values())]
            for name, row in metrics["transfer"].items()
        ]
        transfer = [_table(["solved in", *(f"also in {name} (guessing)" for name in formats)], cells)]
    counts = [[name, *metrics["outcomes"][name].values(), metrics["unsure"][name]] for name in formats]
    return "\n\n".join(
        [
            f"{heading}. Per cent, with 95% intervals.",
            _table(["", "value", "guessing"], rows),
            *transfer,
            _table(["replies", *OUTCOMES, "unsure"], counts),
        ]
    )


def _pair_text(pair: dict[str, Any], arms: dict[str, dict[str, Any]], recovered: Figure | None) -> str:
    before, after = _figures(arms[pair["before"]]), _figures(arms[pair["after"]])
    rows = [
        (
            name,
            _interval(before[name]),
            _interval(after[name]),
            _interval(change, "+") + " *" * change["clear"],
            "<0.001" if change["p_holm"] < 0.001 else f"{change['p_holm']:.3f}",
            _percent(before[name]["floor"]),
        )
        for name, change in _figures(pair).items()
    ]
    titles = [
        name if len(arms[name]["runs"]) == 1 else f"{name} ({len(arms[name]['runs'])} seeds)"
        for name in (pair["before"], pair["after"])
    ]
    lines = [_table(["", *titles, "difference", "p", "guessing"], rows)]
    headline = f"pass^{len(pair['formats'])}" if len(pair["formats"]) > 1 else next(iter(pair["formats"]))
    if readable := pair["readable"]["items"]:
        change = _interval(pair["readable"]["pass_all"], "+").strip()
        lines.append(f"On the {readable:,} items that both answered readably, {headline} changes by {change}.")
    if recovered:
        lines.append(f"Share of the full mix's gain in {headline}: {_interval(recovered).strip()}.")
    return "\n".join(lines)


def comparison_text(comparison: dict[str, Any]) -> str:
    arms = {arm["name"]: arm for arm in comparison["arms"]}
    base = comparison["arms"][0]["name"]
    heading = f"{comparison['items']:,} items. Per cent, with 95% intervals; * marks a clear difference" + (
        ", after Holm's correction." if len(comparison["pairs"]) > 1 else "."
    )
    pairs = [
        _pair_text(pair, arms, comparison["gain_recovered"].get(pair["after"]) if pair["before"] == base else None)
        for pair in comparison["pairs"]
    ]
    return "\n\n".join([heading, *pairs])
