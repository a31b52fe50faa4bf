import pytest

from formatmix.matching.algebra import compare, is_formula


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("(a+b)(a-b)", "a^2 - b^2", True),
        ("2πr", "2*pi*r", True),
        ("-x^2", "-(x^2)", True),
        ("2^3^2", "512", True),
        ("sin(x)^2 + cos(x)^2", "1", True),
        ("x - y", "y - x", False),
        ("1/0", "1/0", False),
        ("9^9^9", "9^9^9", False),
        ("x + 1", "1 + x", True),
        ("(" * 119, "1", False),
        ("x +", "x", False),
    ],
)
def test_formulas_are_compared_by_value(first, second, same):
    assert (compare(first, (second,)) == ["equal"]) is same


@pytest.mark.parametrize("text", ["x-ray", "pH", "T cell", "42", "log cabin", "pine", "tan", "12 g"])
def test_words_and_quantities_are_not_formulas(text):
    assert not is_formula(text)
