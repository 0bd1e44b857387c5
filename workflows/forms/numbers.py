"""Parses and formats numbers in a person's style. An ambiguous number is refused, never guessed."""

import re
from dataclasses import dataclass
from decimal import Decimal

from django.utils.translation import gettext as _

from workflows.language import numbers

_LONGEST = 60


@dataclass(frozen=True)
class NumberStyle:
    decimal: str = "."
    group: str = " "  # between thousands. A space or an apostrophe is always understood.

    @property
    def example(self) -> str:
        return f"1{self.group}234{self.decimal}50"

    def write(self, number: float, *, grouped: bool = False, places: int = 0) -> str:
        """Formats a number with all its digits, without rounding, and with at least so many decimal places."""
        text = f"{Decimal(repr(number)):{',' if grouped else ''}f}".removesuffix(".0")
        whole, _mark, fraction = text.partition(".")
        if fraction or places:  # most grouped numbers with one place are money
            text = f"{whole}.{fraction.ljust(max(places, 2 if grouped else 0), '0')}"
        return text.translate({ord("."): self.decimal, ord(","): self.group})

    def read(self, text: str) -> Decimal:
        text = re.sub(r"[\s'\u2019]+", " ", text.replace("\u2212", "-")).strip()
        found = re.fullmatch(r"([-+]?) ?([0-9., ]*[0-9][.,]?)", re.sub(r" ?([.,]) ?", r"\1", text))
        if not found or len(text) > _LONGEST:
            raise ValueError(_("Enter a number, like %(example)s.") % {"example": self.example})
        marks = re.findall("[.,]", found[2])
        decimal = marks[-1] if len(set(marks)) == 2 else self.decimal  # with both marks, the last can only be this one
        whole, _mark, fraction = found[2].partition(decimal)
        groups = "[., ]" if len(set(marks)) == 2 else f"[ {self.group}]"
        in_groups = rf"[1-9][0-9]{{0,2}}(?:(?:{groups}[0-9]{{3}})+|(?:{groups}[0-9]{{2}})+{groups}[0-9]{{3}})"
        if not re.fullmatch(f"[0-9]*|{in_groups}", whole) or not re.fullmatch("[0-9]*", fraction):
            raise ValueError(
                _("This could be read in more than one way. Write it like %(example)s.") % {"example": self.example}
            )
        return Decimal(f"{found[1]}0{re.sub('[^0-9]', '', whole)}.{fraction}")

    def read_integer(self, text: str) -> int:
        number = self.read(text)
        if number != int(number):
            raise ValueError(_("Enter a whole number."))
        if not -(2**63) <= number < 2**63:
            raise ValueError(_("This number is too large."))
        return int(number)

    def read_float(self, text: str) -> float:
        if (double := numbers.as_double(self.read(text))) is None:
            raise ValueError(_("This number has too many digits to be kept exactly."))
        return double
