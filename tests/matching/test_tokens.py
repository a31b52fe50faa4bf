import pytest
from hypothesis import given
from hypothesis import strategies as st

from formatmix.matching.dates import Date
from formatmix.matching.markup import plain
from formatmix.matching.tokens import tokenize


def values(text):
    return [token.value for token in tokenize(plain(text)) if token.value]


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("1,234.5 and 1,23", [1234.5, 1, 23]),
        ("100，200", [100, 200]),
        ("pages 10-12", [10, 12]),
        ("3 - 1 = -2", [3, 1, -2]),
        ("2^10 is not 2¹⁰⁰⁰", [1024, 2, 1000]),
        ("H2O in the 1990s", []),
        ("twenty-first", [21]),
        ("two hundred and six thousand", [206_000]),
        ("three point one four", [3.14]),
        ("two dozen", [24]),
        ("十二", [12]),
        ("一百零五", [105]),
        ("两万三", [23_000]),
        ("一亿二千万", [120_000_000]),
        ("三万亿", [3e12]),
        ("零下五度", [-5]),
        ("3.5万", [35_000]),
    ],
)
def test_numbers_are_read_as_values(text, numbers):
    assert [quantity.value for quantity in values(text)] == pytest.approx(numbers)


@given(st.integers(-(10**12), 10**12))
def test_thousands_separators_change_no_value(number):
    assert [quantity.value for quantity in values(f"{number:,}")] == [number]


@pytest.mark.parametrize(
    ("text", "dates"),
    [
        ("Sept. 3rd, 1939", [Date(1939, 9, 3)]),
        ("the fourth of July", [Date(None, 7, 4)]),
        ("May 1945", [Date(1945, 5)]),
        ("25/12/2001", [Date(2001, 12, 25)]),
        ("一九四九年十月一日", [Date(1949, 10, 1)]),
        ("they may march on Mars", []),
    ],
)
def test_dates_are_read_in_any_order(text, dates):
    assert values(text) == dates


@pytest.mark.parametrize(
    ("marked", "text"),
    [
        ("**bold** and _slanted_ `code`", "bold and slanted code"),
        ("2*3 * 4", "2*3 * 4"),
        (r"$\frac{a+b}{2} \times \sqrt{x}$", "(a+b)/2 × √x"),
        (r"30^\circ\text{C}", "30°C"),
        ("Ｇöｄｅｌ's ____", "Godel's ____"),
    ],
)
def test_markup_comes_off(marked, text):
    assert plain(marked) == text
