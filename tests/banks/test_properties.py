"""Whatever a file holds, it gives items or an InputError."""

import csv
import io
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.banks import import_items
from formatmix.core.errors import InputError
from tests.banks.samples import HEADER, content, read

PIECES = [*"ABCab012,;|\t\n\r\"'[]{}():. \0、Ａ²", "question", "answer", "options", "A. x ", "B. y ", "\ud800"]
TEXT = st.text(max_size=20) | st.lists(st.sampled_from(PIECES), max_size=25).map("".join)
NAMES = st.sampled_from(
    [*HEADER, "options", "text", "label", "answer_index", "distractor1", "subject", "id", "aliases"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 4) | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=6,
)
GOOD = {"question": "Q?", "options": ["x", "y"], "answer": "A"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("arbitrary")


def reads_back_or_is_refused(path, data):
    path.write_bytes(data)
    out = path.with_name("out.jsonl")
    items = []
    with suppress(InputError):
        items = import_items(path, out)
    if items:
        assert import_items(out) == items


@given(st.sampled_from(["csv", "json", "jsonl", "xlsx", "parquet", "arrow"]), st.binary(max_size=60))
def test_arbitrary_bytes(folder, suffix, data):
    reads_back_or_is_refused(folder / f"a.{suffix}", data)


@given(st.sampled_from(["", "question,A,B,answer\nQ?,x,y,A\n", "question,options,answer\n"]), TEXT)
def test_arbitrary_rows(folder, header, text):
    reads_back_or_is_refused(folder / "a.csv", (header + text).encode(errors="replace"))


@given(st.lists(st.dictionaries(NAMES, VALUES, max_size=2).map(lambda fields: GOOD | fields) | VALUES, max_size=3))
def test_arbitrary_records(folder, records):
    reads_back_or_is_refused(folder / "a.json", json.dumps(records).encode())


CELL = st.text("xy,;|\t\n\"' ", max_size=10).map(lambda text: f"x{text}y")


@given(st.lists(st.tuples(*[CELL] * 5, st.sampled_from("ABCD")), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_a_well_formed_table_is_read_exactly(folder, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([HEADER, *rows])
    (folder / "b.csv").write_bytes(text.getvalue().encode())
    assert content(folder / "b.csv") == [(row[0], row[1:5], row[5]) for row in rows]


def test_a_cell_is_never_run_as_code(write, tmp_path):
    code = f"[open({str(tmp_path / 'ran')!r}, 'w'), 'y']"
    bank = read(write("a.jsonl", [GOOD, GOOD | {"options": code}]))
    assert len(bank.faults) == 1
    assert not (tmp_path / "ran").exists()
