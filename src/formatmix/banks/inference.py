"""Find the question and the options by what the cells hold, where the columns' names do not say.

What is found becomes the flags that a user would have given. The answer is never taken from its cells alone, since a
column of letters may as well be a model's picks or a student's: there the flags are only suggested.
"""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import fields, replace

from formatmix.banks.answers import read_answer
from formatmix.banks.columns import Columns, filled_names, find_columns, is_commentary, is_passage, series_in
from formatmix.banks.layout import Layout
from formatmix.banks.options import BankOptions, options_after, parsed
from formatmix.banks.raw import texts_of
from formatmix.banks.table import BadRecordError, Entry

_RECORDS_SAMPLED = 200
_NEARLY_ALL = 0.8
# A question mark, or a gap to fill.
_ASKS = re.compile(r"[?？]|(?<![^\W_])_+(?![^\W_])|[(（]\s*[)）]")
# Three words, or five characters of a script that has no spaces.
_SENTENCE = re.compile(r"\S\s+\S+\s+\S|[^\x00-\u2e7f]{5}")

Cells = dict[str, list[object]]
"""A sample of each column's cells, by the column's name."""


def completed(entries: Sequence[Entry], layout: Layout) -> Layout:
    """The layout, with the columns of the question and of the options where only the cells show them."""
    cells, filled = _sample(entries), filled_names(entries)
    wider = _with_question(cells, filled, layout)
    columns = _columns(cells, filled, wider)
    if columns is None:
        return layout
    wider = _with_instruction(columns, cells, wider)
    if _lacks_options(columns, cells):
        answers = cells[columns.names[columns.answers[0]]]
        fitting = [names for names in _option_candidates(columns, cells) if _points_at(answers, names, cells)]
        if len(fitting) == 1:
            return replace(wider, option_columns=",".join(fitting[0]))
    # A sentence with a label is any classification task. Without options, a question must look like one.
    asks = _mostly(cells[columns.names[columns.question]], _asks)
    return wider if asks or not _lacks_options(columns, cells) else layout


def suggested_flags(entries: Sequence[Entry], layout: Layout) -> str:
    """The likeliest flags for a table that could not be read, or nothing where its cells do not show them."""
    cells = _sample(entries)
    question = layout.question_column or _only(_question_candidates(cells))
    if question not in cells:
        return ""
    order = list(cells)
    others = [name for name in order if name != question]
    lists = [[name] for name in others if _mostly(cells[name], _is_list)]
    texts = [name for name in others if _mostly(cells[name], _is_word) and len(set(map(str, cells[name]))) > 1]
    for answer in reversed(others):
        # The options often stand between the question and the answer, whatever they are called.
        between = order[order.index(question) + 1 : order.index(answer)]
        for options in (*lists, *series_in(others), between, [name for name in texts if name != answer]):
            if answer not in options and _points_at(cells[answer], options, cells):
                guess = Layout(question_column=question, option_columns=",".join(options), answer_column=answer)
                return flags_between(Layout(), guess)
    return ""


def flags_between(given: Layout, found: Layout) -> str:
    """The flags by which the second layout goes beyond the first."""
    added = [one.name for one in fields(Layout) if getattr(given, one.name) != getattr(found, one.name)]
    return " ".join(f"--{name.replace('_', '-')} {shlex.quote(getattr(found, name))}" for name in added)


def _sample(entries: Sequence[Entry]) -> Cells:
    """Cells from all over the table. It is empty where the records do not all have the same columns."""
    sound = [entry for entry in entries if not entry.fault]
    if not sound or len({frozenset(entry.names) for entry in sound}) > 1:
        return {}
    rows = [
        dict(zip(entry.names, entry.values, strict=False)) for entry in sound[:: len(sound) // _RECORDS_SAMPLED + 1]
    ]
    return {name: [row.get(name) for row in rows] for name in sound[0].names if name}


def _columns(cells: Cells, filled: frozenset[str], layout: Layout) -> Columns | None:
    try:
        return find_columns(tuple(cells), layout, filled)
    except BadRecordError:
        return None


def _with_question(cells: Cells, filled: frozenset[str], layout: Layout) -> Layout:
    named = _columns(cells, filled, layout)
    if layout.question_column or (named and named.names[named.question] in filled):
        return layout

    def is_free(name: str) -> bool:
        """Whether the table can be read with this column as the question, and it has no other role."""
        columns = _columns(cells, filled, replace(layout, question_column=name))
        return columns is not None and columns.question not in (
            *columns.answers,
            *columns.options,
            *columns.distractors,
        )

    question = _only(_question_candidates({name: column for name, column in cells.items() if is_free(name)}))
    return replace(layout, question_column=question) if question else layout


def _with_instruction(columns: Columns, cells: Cells, layout: Layout) -> Layout:
    """Alpaca's `instruction` begins the question where it differs between records, and else says how to answer."""
    for name in (columns.names[place] for place in columns.unused if columns.keys[place] == "instruction"):
        if "passage" not in columns.others and 2 * len(set(map(str, cells[name]))) > len(cells[name]) > 1:
            return replace(layout, passage_column=name)
    return layout


def _question_candidates(cells: Cells) -> list[str]:
    """The columns whose cells ask something or, failing those, hold sentences."""
    in_series = {name for names in series_in(list(cells)) for name in names}
    names = [name for name in cells if name not in in_series and not is_commentary(name)]
    asking = [name for name in names if _mostly(cells[name], _asks)]
    return asking or [name for name in names if _mostly(cells[name], _is_sentence)]


def _lacks_options(columns: Columns, cells: Cells) -> bool:
    questions = cells[columns.names[columns.question]]
    in_question = any(isinstance(cell, str) and options_after(cell) for cell in questions)
    return not (columns.options or columns.distractors or in_question)


def _option_candidates(columns: Columns, cells: Cells) -> list[list[str]]:
    """Each unused series of columns, such as `sol1` and `sol2`, and each unused column of lists."""
    unused = [columns.names[place] for place in columns.unused if not is_commentary(columns.names[place])]
    series = [names for names in series_in(unused) if not is_passage(re.sub(r"[0-9]", "", names[0]), Layout())]
    # A list of tags or of sources is long enough for any index, so a list counts only if it holds the answer's text.
    answers = cells[columns.names[columns.answers[0]]]
    lists = [[name] for name in unused if _mostly(cells[name], _is_list) and _points_at(answers, [name], cells, "text")]
    return [names for names in series + lists if not any("," in name for name in names)]


def _points_at(answers: list[object], names: Sequence[str], cells: Cells, reading: str | None = None) -> bool:
    """Whether nearly every answer names one of its row's options, and not the same one throughout."""
    picked = []
    for row, answer in enumerate(answers):
        values = [parsed(cells[name][row]) for name in names]
        try:
            options = BankOptions(texts_of(values))
            picks = read_answer("", texts_of(answer), options).picks if len(options.texts) > 1 else {}
        except BadRecordError:
            continue
        picked += [places for how, places in picks.items() if reading in (None, how)][:1]
    varies = len(answers) < 3 or len(set(picked)) > 1
    return len(picked) >= _NEARLY_ALL * len(answers) and varies


def _mostly(cells: list[object], is_kind: Callable[[object], bool]) -> bool:
    return 2 * sum(map(is_kind, cells)) > len(cells)


def _only(names: list[str]) -> str | None:
    return names[0] if len(names) == 1 else None


def _asks(cell: object) -> bool:
    # The question mark of an address asks nothing.
    return isinstance(cell, str) and not cell.startswith("http") and bool(_ASKS.search(cell) or options_after(cell))


def _is_sentence(cell: object) -> bool:
    return isinstance(cell, str) and bool(_SENTENCE.search(cell))


def _is_list(cell: object) -> bool:
    return isinstance(value := parsed(cell), list) and len(value) > 1


def _is_word(cell: object) -> bool:
    return isinstance(cell, str) and any(map(str.isalpha, cell))
