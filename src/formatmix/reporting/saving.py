"""The files that a reader can save, each with a note that lets it stand alone."""

from collections.abc import Iterable

from formatmix.core.prose import hundredths, listed, points
from formatmix.reporting.charts import Chart
from formatmix.reporting.latex import latex
from formatmix.reporting.rendering import svg_file
from formatmix.reporting.results import Results
from formatmix.reporting.tables import Table

_UNITS = {hundredths: "Figures are in per cent.", points: "Differences are in percentage points."}
_SIGNIFICANT = "a significant difference: its confidence interval excludes zero, and p < 0.05 after Holm's correction."


def _units(exhibit: Chart | Table) -> list[str]:
    """Notes never name a unit themselves, because a CSV has other units than the page."""
    return [sentence for show, sentence in _UNITS.items() if any(stat.show is show for stat in exhibit.stats)]


def _about(exhibit: Chart | Table, results: Results | None) -> list[str]:
    """The exhibit's own note, and the items that its figures cover."""
    scope = results.scope if results and exhibit.scope is None else exhibit.scope
    return [part for part in (exhibit.note, scope) if part]


def shown_note(exhibit: Chart | Table, results: Results | None) -> str:
    is_tested = isinstance(exhibit, Table) and any("clear" in stat.figure for stat in exhibit.stats)
    mark = ["† marks a significant difference."] if is_tested else []
    return " ".join([*_about(exhibit, results), *_units(exhibit), *mark])


def _key(exhibit: Chart | Table, extension: str) -> list[str]:
    """How to read the figures. A CSV holds them in other units than the page does, and without its marks."""
    has_tests = any("clear" in stat.figure for stat in exhibit.stats)
    if extension == "csv":
        key = ["Shares, and differences of shares, are fractions of 1."] if exhibit.stats else []
        if any(stat.figure["low"] is not None for stat in exhibit.stats):
            key.append("The columns low and high bound a 95% confidence interval.")
        return key + ([f"The column clear marks {_SIGNIFICANT}"] if has_tests else [])
    key = _units(exhibit)
    if any(stat.interval for stat in exhibit.stats):
        key.append("A range beside or under a figure is its 95% confidence interval.")
    return key + ([f"† marks {_SIGNIFICANT}"] if has_tests else [])


def _context(exhibit: Chart | Table, results: Results) -> list[str]:
    """What a reader of the page has learnt elsewhere on it."""
    k, first, parts = len(results.formats), results.arms[0], []
    if k > 1 and isinstance(exhibit, Table) and any(f"pass^{k}" in column for column in exhibit.columns):
        parts.append(f"pass^{k} is the share of items solved in all {k} formats at once.")
    role = "The baseline" if len(results.arms) > 1 else "The run"
    parts.append(f"{role} is {first.name} ({results.model_of(first)}).")
    if sources := sorted({item.source for item in results.scores[0].items} - {""}):
        parts.append(f"The items are from {listed(sources, 4)}.")
    return parts


def saved_files(exhibits: Iterable[Chart | Table], results: Results | None) -> dict[str, str]:
    """By file name: each chart as SVG, and each table as CSV, Markdown and LaTeX."""
    files: dict[str, str] = {}
    for exhibit in exhibits:
        about, context = _about(exhibit, results), _context(exhibit, results) if results else []
        notes = {kind: " ".join([*about, *_key(exhibit, kind), *context]) for kind in ("svg", "csv", "md", "tex")}
        if isinstance(exhibit, Chart):
            texts = {"svg": svg_file(exhibit, notes["svg"])}
        else:
            texts = {
                "csv": exhibit.csv(notes["csv"]),
                "md": exhibit.markdown(notes["md"]),
                "tex": latex(exhibit, notes["tex"]),
            }
        files |= {f"{exhibit.name}.{extension}": text for extension, text in texts.items()}
    return files
