"""Read a number that is written in Chinese characters. The pattern `numeral` in `answers.toml` finds it."""

from decimal import Decimal
from fractions import Fraction


def value_of(text: str) -> Decimal | Fraction | None:
    """The value of a numeral such as 三点六 or 四分之一, or None if the characters make no number."""
    try:
        # A fraction names its denominator first.
        denominator, is_fraction, numerator = text.rpartition("分之")
        if is_fraction:
            return Fraction(_decimal(numerator)) / Fraction(_decimal(denominator))
        return _decimal(text)
    except (ValueError, ArithmeticError, LookupError):
        return None


def _decimal(text: str) -> Decimal:
    from cn2an import cn2an

    # A bare place value, as in 百分之五, means one of it.
    spelled_out = f"一{text}" if text in "百千万" else text
    return Decimal(f"{cn2an(spelled_out, 'smart'):f}".rstrip("0"))
