"""Each kind of file, as programs and people save it."""

import csv
import io
import json
import unicodedata
import zipfile
from datetime import datetime

import pyarrow as pa
import pytest
from openpyxl import load_workbook
from pyarrow import feather, parquet

from formatmix.banks.table import MAX_FILE_BYTES
from formatmix.core.errors import InputError
from tests.banks.samples import CSV, EXPECTED, HEADER, RECORDS, ROWS, content, read

BODY = CSV.partition("\n")[2]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


SAVED_TABLES = {
    "semicolons": table([HEADER, *ROWS], delimiter=";"),
    "tabs": table([HEADER, *ROWS], delimiter="\t"),
    "all quoted": table([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "reversed columns": table(row[::-1] for row in [HEADER, *ROWS]),
    "no header": BODY,
    "title": "My questions,,\nExported,today,by me\n\n" + CSV,
    "title and no header": "My questions\n\n" + BODY,
    "separator hint": "sep=,\n" + CSV,
    "merged heading": "Question,Options,,,,Answer\n" + BODY,
    "other names": "QUESTION TEXT ,Option 1,Option 2,Option 3,Option 4,Correct_Answer\n" + BODY,
    "Chinese names": "题干（必填）,选项Ａ,选项Ｂ,选项Ｃ,选项Ｄ,正确答案\n" + BODY,
    "repeated name": "question,option,option,option,option,answer\n" + BODY,
    "repeated header": CSV + CSV.partition("\n")[0],
    "empty rows": CSV.replace("\n", "\n,,,,,\n  \n"),
    "a sheet's worth of empty rows": CSV + ",\n" * 2**20,
    "old Mac lines": CSV.replace("\n", "\r"),
    "pasted text": unicodedata.normalize("NFD", CSV).replace("is red", "is\xa0red\u200b"),
    **{encoding: CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
}
SAVED_JSON = {
    "array": json.dumps(RECORDS, indent=2),
    "lines": "\n\n".join(map(json.dumps, RECORDS)),
    "wrapper": json.dumps({"prompt": "Answer these.", "authors": [{"name": "x"}], "questions": RECORDS}),
    "by id": json.dumps({"q1": RECORDS[0], "q2": RECORDS[1]}),
    "by column": json.dumps({name: {"0": RECORDS[0][name], "1": RECORDS[1][name]} for name in RECORDS[0]}),
}


@pytest.mark.parametrize("way", SAVED_TABLES)
def test_a_table_reads_the_same_however_it_is_saved(write, way):
    assert content(write("bank.csv", SAVED_TABLES[way])) == EXPECTED


@pytest.mark.parametrize("suffix", ["json", "JSONL"])
@pytest.mark.parametrize("way", SAVED_JSON)
def test_json_reads_the_same_however_it_is_saved(write, way, suffix):
    assert content(write(f"bank.{suffix}", SAVED_JSON[way])) == EXPECTED


@pytest.mark.parametrize(("name", "save"), [("b.parquet", parquet.write_table), ("b.arrow", feather.write_feather)])
def test_columnar_files(tmp_path, name, save):
    save(pa.Table.from_pylist(RECORDS), tmp_path / name)
    assert content(tmp_path / name) == EXPECTED


def test_encodings(write):
    text = "题目,A,B,答案\n中国的首都是哪座城市？,上海,北京,B\n"
    expected = [("中国的首都是哪座城市？", ("上海", "北京"), "B")]
    assert content(write("a.csv", text.encode("gb18030"))) == expected
    assert content(write("b.csv", text.encode("utf-32")), encoding="utf-32") == expected
    with pytest.raises(InputError, match="--encoding nonsense"):
        read(write("c.csv", text), encoding="nonsense")


@pytest.mark.parametrize("symbol", "°±×÷éü½−πμ")
def test_a_short_utf8_file_is_never_taken_for_another_encoding(write, symbol):
    options = tuple(f"{number}{symbol}" for number in (10, 20, 30, 40))
    assert content(write("a.csv", table([HEADER, ["Which?", *options, "A"]]))) == [("Which?", options, "A")]


def test_a_record_that_looks_like_a_header_is_a_record(write):
    path = write("a.csv", CSV + "Which element is a metal?,Q,X,Y,Z,A\n")
    assert content(path) == [*EXPECTED, ("Which element is a metal?", ("Q", "X", "Y", "Z"), "A")]


def test_cells_keep_their_quotes_and_line_breaks(write):
    text = 'question,A,B,answer\n"""Hamlet"" is by?",Poe,Kyd,B\n"One\r\n\r\ntwo, ""three""?",5" nail,NA,A\n'
    assert content(write("a.csv", text)) == [
        ('"Hamlet" is by?', ("Poe", "Kyd"), "B"),
        ('One\n\ntwo, "three"?', ('5" nail', "NA"), "A"),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('"Hamlet" is by?,w,x,y,z,A', "quotes inside it are doubled"),
        ("One, too many?,w,x,y,z,A", "7 cells where 6 are expected"),
        ("One too few?,w,x,y,A", "5 cells where 6 are expected"),
        ("A gap?,w,,y,z,A", "option B is empty"),
        (",w,x,y,z,A", "the question is empty"),
        ("Ins\0ide?,w,x,y,z,A", "a NUL character"),
    ],
)
def test_a_bad_row_costs_only_itself(write, line, cause):
    bank = read(write("a.csv", f"question,A,B,C,D,answer\n{line}\n{BODY}"))
    assert [item.question for item in bank.items] == [row[0] for row in ROWS]
    [fault] = bank.faults
    assert "a.csv, line 2: " in fault
    assert cause in fault


def test_an_unclosed_quote_names_the_lines_that_it_swallows(write):
    bank = read(write("a.csv", f'{CSV}"Unclosed?,w,x,y,z,A\nNext?,w,x,y,z,A\n'))
    assert len(bank.items) == 2
    assert "lines 4 to 5: not valid CSV" in bank.faults[0]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"question": "Cut', "not valid JSON"),
        ("7", "where an object with a question should be"),
        ('{"question": "Half \\ud83d?", "options": ["x", "y"], "answer": "A"}', "half of a surrogate pair"),
        ('{"question": "Q?", "options": ["x", "y"], "answer": "A", "answer": "B"}', "given twice"),
        ('{"question": "Q?", "options": ["x", ["y"]], "answer": "A"}', "where one text should be"),
        ('{"question": "Q?", "A": "x", "B": "y", "D": "z", "answer": "A"}', "column is missing before 'D'"),
    ],
)
def test_a_bad_line_costs_only_itself(write, line, cause):
    bank = read(write("a.jsonl", f"{line}\n{SAVED_JSON['lines']}"))
    assert len(bank.items) == 2
    [fault] = bank.faults
    assert "a.jsonl, line 1: " in fault
    assert cause in fault


def test_a_bad_record_is_reported_without_a_header_or_a_list_around_it(write):
    by_id = json.dumps({"q1": RECORDS[0], "q2": {"answer": "A"}, "q3": RECORDS[1]})
    for path in (write("a.json", by_id), write("a.csv", "One, too many?,w,x,y,zed,A\n" + BODY)):
        bank = read(path)
        assert (len(bank.items), len(bank.faults)) == (2, 1)


def test_every_sheet_with_questions_is_read(write, caplog):
    sheets = {"Notes": [["Read me"]], "drinks": [["Title"], [], HEADER, ROWS[0]], "sky": [HEADER, [], ROWS[1]]}
    path = write("a.xlsx", sheets)
    assert content(path) == EXPECTED
    assert [item.subject for item in read(path).items] == ["drinks", "sky"]
    assert "skipped the sheet 'Notes'" in caplog.text


def test_numbers_read_as_the_sheet_shows_them(write):
    shown = {
        "1": (1.0, "General"),
        "0.3": (0.1 + 0.2, "General"),
        "50%": (0.5, "0%"),
        "12.5%": (0.125, "0.0%"),
        "$1,200.00": (1200, '"$"#,##0.00_);[Red]("$"#,##0.00)'),
        "-1.50": (-1.5, "0.00"),
        "007": (7, "000"),
        "3 kg": (3, '0" kg"'),
    }
    names = ["question", "answer", *"ABCDEFGH"]
    path = write("a.xlsx", {"s": [names, ["Which?", "C", *(number for number, _ in shown.values())]]})
    book = load_workbook(path)
    for cell, (_, number_format) in zip(book.active[2][2:], shown.values(), strict=True):
        cell.number_format = number_format
    book.save(path)
    assert content(path) == [("Which?", tuple(shown), "C")]


def test_dates_and_errors_in_a_sheet_are_reported_where_they_matter(write):
    rows = [
        [*HEADER, "added"],
        [*ROWS[1], datetime(2024, 5, 6)],
        ["Half?", datetime(2024, 1, 2), 1, 2, 3, "A"],
        ["Sum?", 1, 2, 3, "#NAME?", "A"],
    ]
    bank = read(write("a.xlsx", {"s": rows}))
    assert len(bank.items) == 1
    assert "row 3: cell B3 is stored as a date" in bank.faults[0]
    assert "row 4: cell E4 holds the error #NAME?" in bank.faults[1]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "question,A,B,answer\n", "is empty"),
        ("a.csv", "question,A,B\nQ?,x,y\n", "no answer column"),
        ("a.csv", "question,A,B,answer,Answer\nQ?,x,y,A,B\n", "several columns have one name"),
        ("a.csv", "Frage,w,x,y,z,Lösung\n" + BODY, "--question-column"),
        ("a.csv", "1,Who?,x,y,z,A\n2,Why?,x,y,z,B\n", "--question-column"),
        ("a.csv", CSV + "x" * 100_001 + ",w,x,y,z,A", "line 4: the record is longer than the limit"),
        ("a.json", '[{"question": "Q?"},]', "line 1: not valid JSON"),
        ("a.json", '[\n{"question" "Q?"}]', "line 2: not valid JSON"),
        ("a.jsonl", "{}\n" * 1_000_002, "more than the limit of 1,000,000 lines"),
        ("a.json", "[" * 100_000, "nested deeper than the limit"),
        ("a.jsonl", "{}\n" + '{"a":' * 30 + "1" + "}" * 30, "nested deeper than the limit"),
        ("a.jsonl", json.dumps({**RECORDS[0], "note": "x" * 100_001}), "longer than the limit"),
        ("a.xlsx", CSV, "not an xlsx file"),
        ("a.parquet", CSV, "damaged or of another format"),
        ("a.arrow", CSV, "damaged or of another format"),
        ("a.docx", CSV, "save it as one of those"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_file_that_gives_nothing_says_why(write, cli, name, text, cause):
    result = cli("import", write(name, text))
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
    assert result.err.count("\n") == 1


def test_large_files_are_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.infolist()[0].file_size = MAX_FILE_BYTES + 1
    parquet.write_table(pa.table({"question": pa.nulls(1_000_001, pa.string())}), tmp_path / "a.parquet")
    for name in ("a.csv", "a.xlsx", "a.parquet"):
        with pytest.raises(InputError, match="more than the limit"):
            read(tmp_path / name)
