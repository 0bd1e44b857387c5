"""Numbers are decimal. A double stands for the shortest text that reads back as it, so `0.1` is exactly a tenth.

JSON, CEL, PostgreSQL and browsers all carry that text unchanged. It can be any number of up to 15 significant digits,
and some of 16 or 17. Whatever reads a number refuses the others.
"""

import math
from decimal import Decimal, InvalidOperation

INT64 = range(-(2**63), 2**63)
TOO_MANY_DIGITS = "The number has too many digits to be kept exactly. Round it to 15 digits, or send it as text."


def exact(number: float) -> Decimal:
    return Decimal(repr(float(number))) if isinstance(number, float) else Decimal(number)


def as_double(number: Decimal | int) -> float | None:
    """The double that stands for the number, if there is one."""
    number = Decimal(number)
    return double if number.is_finite() and exact(double := float(number)) == number else None


def read(text: str) -> float | Decimal:
    """A number with a point or an exponent. One that no double stands for is a `Decimal`, for the caller to refuse."""
    if len(text) <= 16 and "e" not in text and "E" not in text:
        return float(text)
    if repr(double := float(text)) == text or math.isinf(double):
        return double
    try:
        number = Decimal(text)
    except InvalidOperation:  # its exponent is negative, and has more than 18 digits
        return Decimal("1e-999")
    return double if exact(double) == number else number


def text(number: float) -> str:
    """Without an exponent, unless that would take more than twenty zeros."""
    written = repr(number)
    return f"{Decimal(written):f}" if "e" in written and 1e-21 <= abs(number) < 1e21 else written
