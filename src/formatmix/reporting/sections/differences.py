"""Paired differences between arms, what the gains cost, and how much of them the format-only control gives."""

from formatmix.core.prose import UNDEFINED, points
from formatmix.reporting.charts import Axis, Chart, Exhibits, IntervalRow, Intervals, Scatter, compact
from formatmix.reporting.results import Results
from formatmix.reporting.sentences import pick
from formatmix.reporting.tables import Cell, Stat, Table
from formatmix.statistics.result_types import Change, Pair, Statistics


def _p_value(p: float | None) -> str:
    return UNDEFINED if p is None else f"{p:.3f}" if p >= 0.001 else "<0.001"


def _gains(results: Results) -> Exhibits:
    gains = {pair["after"]: pair["pass_all"] for pair in results.compared["pairs"]}
    trained = [arm for arm in results.compared["arms"][1:] if arm["strategy"]]
    if not trained or results.compared["curve"]:
        return
    base, y_axis = results.arms[0].name, Axis.of_figures(gains[arm["name"]] for arm in trained)
    panels = []
    expanded = [arm["expanded_share"] or 0.0 for arm in trained]
    tokens = [float(arm["training_tokens"] or 0) for arm in trained]
    for costs, title, label in (
        (expanded, "Against the share expanded", "training items in all formats"),
        (tokens, "Against training tokens", "tokens trained on"),
    ):
        found = [(arm["name"], cost, gains[arm["name"]]) for arm, cost in zip(trained, costs, strict=True)]
        x_axis = Axis.covering([1, *costs])
        ticks = [f"{tick:.0%}" if costs is expanded else compact(tick) for tick in x_axis.ticks]
        panels.append(Scatter(title, label, x_axis, ticks, y_axis, found))
    note = f"The change in {results.main_statistic} from {base}. Points that would overlap are moved apart sideways. "
    note += "Bars are 95% confidence intervals, and a filled dot is a significant change."
    yield Chart("gain", "What the gain cost", note, panels)

    recovered = results.compared["gain_recovered"]
    rows: list[list[Cell]] = [
        [
            arm["name"],
            arm["strategy"] or "",
            len(arm["runs"]),
            Stat.bare(arm["expanded_share"]),
            arm["training_tokens"] or 0,
            Stat(gains[arm["name"]], points),
            Stat(recovered[arm["name"]]) if arm["name"] in recovered else Stat.bare(None),
        ]
        for arm in trained
    ]
    columns = ["Run", "Strategy", "Seeds", "Expanded", "Tokens", "Gain", "Gain recovered"]
    note = "Gain recovered is an arm's gain over that of the full mix, given only where that gain is not in doubt."
    yield Table("cost", "Gain and cost", note, columns, rows, folded=not recovered)


def _beyond_manners(results: Results) -> Exhibits:
    beyond, main = results.compared["beyond_manners"], results.main_statistic
    gains = {pair["after"]: pair["pass_all"] for pair in results.compared["pairs"]}
    rows: list[list[Cell]] = [
        [
            name,
            Stat(gains[name], points),
            Stat(found["pass_all"], points),
            Stat(found["share"]) if found["share"] else Stat.bare(None),
            *(Stat(change, points) for change in found["formats"].values()),
        ]
        for name, found in beyond.items()
    ]
    if rows:
        note = (
            f"“{next(iter(beyond.values()))['control']}” was taught only how to answer, on trivial questions. Beyond "
            "it is an arm minus that control, and so is each format. The share is given where the gain is significant."
        )
        columns = ["Run", f"Gain in {main}", "Beyond the control", "Share beyond", *map(str.upper, results.formats)]
        yield Table("manners", "How much goes beyond the format-only control", note, columns, rows)


def _chart(results: Results) -> Chart:
    panels = []
    for path, label in results.statistics.items():
        rows = [IntervalRow(pair["after"], Stat(pick(pair, *path), points)) for pair in results.compared["pairs"]]
        if path not in (("pass_any",), ("robustness",)):
            panels.append(Intervals(label, "", Axis.of_figures(row.stat.figure for row in rows), rows, " pts"))
    note = "On the same items. A filled dot and † mark a significant difference."
    return Chart("differences", f"Difference from {results.arms[0].name}", note, panels)


def differences(results: Results) -> Exhibits:
    pairs, statistics = results.compared["pairs"], results.statistics
    if not pairs:
        return

    def row(pair: Pair, figures: Statistics[Change]) -> list[Cell]:
        changes = (Stat(pick(figures, *path), points) for path in statistics)
        return [f"{pair['after']} − {pair['before']}", *changes, Stat.bare(figures["pass_all"]["p_holm"], _p_value)]

    if not results.compared["curve"]:
        yield _chart(results)
    columns = ["Pair", *statistics.values(), f"p ({results.main_statistic})"]
    note = "The first run minus the second, on the same items. The p-value is after Holm's correction."
    yield Table("pairs", "Paired differences", note, columns, [row(pair, pair) for pair in pairs])
    if rows := [
        [*row(pair, pair["readable"]), pair["readable"]["items"]] for pair in pairs if pair["readable"]["items"]
    ]:
        note = (
            "Items that both runs answered readably in every format. A gain that vanishes here may be tidier replies."
        )
        yield Table("readable", "Differences on readable answers", note, [*columns, "Items"], rows, True, scope="")
    if results.all_pairs:
        note = f"Corrected for all {len(results.all_pairs)} pairs, so a difference is harder to show than above."
        rows = [row(pair, pair) for pair in results.all_pairs]
        yield Table("all-pairs", "Every pair", note, columns, rows, folded=True)
    yield from _beyond_manners(results)
    yield from _gains(results)
