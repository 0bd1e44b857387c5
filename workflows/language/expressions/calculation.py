"""Arithmetic as on paper. A whole formula is worked out in fractions, and only its result has to fit a number."""

import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal
from fractions import Fraction
from functools import reduce
from typing import Any

from workflows.language import numbers
from workflows.language.cost import Meter
from workflows.language.data import as_text, type_name
from workflows.language.problems import printable

Number = int | Fraction  # as an integer and a double are in CEL

_OPERAND, _OPERATION = 100, 250  # units of cost
_MOST_BITS = 4_400  # enough for the product of any four doubles
_NEGLIGIBLE = Fraction(1, 1_000)
_DRIFT = Fraction(1, 2**51)  # the most that storing two factors changes their product, relative to its size
_AMOUNT = Context(prec=13)  # no other number of 15 digits lies within `_DRIFT` of one this short
_UNROUNDED = Context(prec=700)  # the digits of all doubles lie within so many places
_AMOUNT_PLACES = 4  # the most that a currency has
_HALF = Fraction(1, 2)
_MODES: dict[str, Callable[[Fraction], int]] = {  # each is given the magnitude
    "half_up": lambda magnitude: math.floor(magnitude + _HALF),
    "half_even": round,
    "up": math.ceil,
    "down": math.floor,
}
COMPARISONS = {
    "_==_": operator.eq,
    "_!=_": operator.ne,
    "_<_": operator.lt,
    "_<=_": operator.le,
    "_>_": operator.gt,
    "_>=_": operator.ge,
}


class Calculation:
    def __init__(self, meter: Meter, *, truncates: bool = False) -> None:
        self._meter, self._truncates = meter, truncates
        self._may_round = False  # since it divided, multiplied to more places than an amount has, or drifted
        self._drifted = False  # since it read what an earlier formula had rounded

    def run(self, formula: str, operands: list[Any]) -> Any:
        """Evaluates a postfix formula. `.` takes the next operand, and `name:count` applies an operation."""
        stack: list[Any] = []
        given = iter(operands)
        for word in formula.split():
            if word == ".":
                stack.append(next(given))
                continue
            name, count = word[:-2], int(word[-1])
            stack[-count:] = [self._apply(name, stack[-count:])]
        return self.kept(stack[0])

    def _apply(self, name: str, values: list[Any]) -> Any:
        self._meter.spend(_OPERATION)
        if name in COMPARISONS:
            return self._compare(name, *values)
        try:
            if own := _OWN_OPERATIONS.get(name):
                result = own(self, *values)
            else:
                result = _OPERATIONS[name](*map(self.number, values))
        except ZeroDivisionError:
            raise ValueError("modulus by zero" if name == "_%_" else "divide by zero") from None
        except TypeError as error:
            if name in ("sum", "round", "div"):
                raise ValueError(f"{name}(): {error}") from None
            types = ", ".join(map(type_name, values))
            raise ValueError(f"the types do not fit: {name.strip('_')}({types})") from None
        result = self._bounded(result)
        return self._without_drift(result) if self._drifted and type(result) is Fraction else result

    def _without_drift(self, value: Fraction) -> Fraction:
        """Removes the error of a rounded operand, so that a stored third, times three, is whole again."""
        self._meter.spend(_OPERATION)
        short = Fraction(_AMOUNT.divide(value.numerator, value.denominator))
        return short if abs(short - value) <= min(abs(value) * _DRIFT, _NEGLIGIBLE) else value

    def number(self, value: Any) -> Number:
        if type(value) is int or type(value) is Fraction:
            return value
        if type(value) is not float:
            raise TypeError(f"it takes a number, not {type_name(value)}")
        self._meter.spend(_OPERAND)
        return Fraction(*self._decimal(value).as_integer_ratio())

    def _decimal(self, double: float) -> Decimal:
        if not math.isfinite(double):
            raise ValueError("NaN and infinities are not JSON numbers")
        decimal = Decimal(written := repr(double))
        if len(written) > 13 and _looks_rounded(decimal):
            self._may_round = self._drifted = True
        return decimal

    def kept(self, value: Any) -> Any:
        """Converts a result to a CEL value."""
        if type(value) is not Fraction:
            return self._to_integer(value) if type(value) is int else value
        try:
            double = float(value)
        except OverflowError:
            raise ValueError("the result is too large to be a number") from None
        if value and not double:
            raise ValueError("the result is too small: it has too many digits to be kept")
        ratio = numbers.exact(double).as_integer_ratio()
        if ratio == value.as_integer_ratio() or (self._may_round and abs(Fraction(*ratio) - value) < _NEGLIGIBLE):
            return double
        raise ValueError(
            f"the result, about {numbers.text(double)}, has too many digits to be kept exactly. "
            "Round it to 15 digits or fewer, with `round(x, places)`"
        )

    def _to_integer(self, value: int) -> int:
        if value not in numbers.INT64:
            raise ValueError("integer overflow: the result does not fit in 64 bits")
        return value

    def _bounded(self, value: Number) -> Number:
        if (bits := value.numerator.bit_length() + value.denominator.bit_length()) > 256:
            self._meter.spend(bits)
        if bits > _MOST_BITS:
            raise ValueError("a step of the calculation has too many digits")
        return value

    def _compare(self, name: str, left: Any, right: Any) -> bool:
        if not all(type(side) in (int, float, Fraction) for side in (left, right)):
            if name in ("_==_", "_!=_"):
                return name == "_!=_"
            raise ValueError(f"the types do not fit: {name.strip('_')}({type_name(left)}, {type_name(right)})")
        if not all(type(side) is not float or math.isfinite(side) for side in (left, right)):
            return bool(COMPARISONS[name](left, right))
        left, right = self.number(left), self.number(right)
        if self._may_round and abs(left - right) < _NEGLIGIBLE and max(abs(left), abs(right)) < 2**53:
            left, right = float(left), float(right)  # so that a quotient equals itself as it was stored
        return bool(COMPARISONS[name](left, right))

    def multiply(self, left: Any, right: Any) -> Number:
        product = self.number(left) * self.number(right)
        self._may_round = self._may_round or 10**_AMOUNT_PLACES % product.denominator != 0
        return product

    def divide(self, left: Any, right: Any) -> Number:
        left, right = self.number(left), self.number(right)
        quotient = Fraction(left, right)
        if type(left) is int and type(right) is int and (self._truncates or quotient.denominator == 1):
            return int(quotient)
        self._may_round = True
        return quotient

    def sum(self, items: Any) -> Number:
        if not isinstance(items, list) or any(type(item) not in (int, float) for item in items):
            raise TypeError("it takes a list of numbers")
        if not (doubles := [item for item in items if type(item) is float]):
            return int(sum(items))
        self._meter.spend(_OPERAND * len(doubles))
        total = Decimal(sum(item for item in items if type(item) is int))
        return Fraction(reduce(_UNROUNDED.add, map(self._decimal, doubles), total))

    def round(self, value: Any, places: Any = 0, mode: Any = "half_up") -> Number:
        if not isinstance(mode, str) or mode not in _MODES:
            raise TypeError(f"there is no mode `{printable(str(mode), 40)}`. The modes are: {', '.join(_MODES)}")
        number = self.number(value)
        rounded = rounded_to(number, _places(places), mode)
        return int(rounded) if type(number) is int else rounded

    def split(self, amount: Any, shares: Any, places: Any = 2) -> list[float]:
        """Splits an amount. Shares are rounded down, and the rest goes to the largest remainders, earliest first."""
        total, unit = self.number(amount), Fraction(10) ** -_places(places)
        if (units := abs(Fraction(total)) / unit).denominator != 1:
            raise ValueError(f"{as_text(amount)} has more than {as_text(places)} decimal places. Round it first")
        weights = self._weights(shares)
        whole = sum(weights)
        parts = [divmod(units.numerator * weight, whole) for weight in weights]
        left = units.numerator - sum(part for part, _ in parts)
        favoured = set(sorted(range(len(parts)), key=lambda at: -parts[at][1])[:left])
        self._may_round, unit = False, -unit if total < 0 else unit
        found = ((part + (at in favoured)) * unit for at, (part, _) in enumerate(parts))
        return [self.kept(int(share) if type(total) is int and places <= 0 else share) for share in found]

    def _weights(self, shares: Any) -> list[int]:
        """Converts weights to integers in the same proportion."""
        if not isinstance(shares, list):
            if type(shares) not in (int, float) or not shares >= 1 or shares % 1:
                raise TypeError("it takes a whole number of shares, at least 1, or a list of weights")
            self._meter.spend(4 * _OPERATION * int(shares))
            return [1] * int(shares)
        weights = [self.number(weight) for weight in shares]
        if not any(weights) or min(weights) < 0:
            raise ValueError("no weight may be negative, and one must be more than zero")
        scale = math.lcm(*(weight.denominator for weight in weights))
        self._meter.spend((4 * _OPERATION + scale.bit_length() + int(max(weights)).bit_length()) * len(weights))
        return [int(weight * scale) for weight in weights]


def rounded_to(number: Number, places: int, mode: str = "half_up") -> Fraction:
    scale = Fraction(10) ** places
    magnitude = _MODES[mode](abs(Fraction(number)) * scale)
    return (-magnitude if number < 0 else magnitude) / scale


def _places(value: Any) -> int:
    if type(value) not in (int, float, Fraction) or value not in range(-18, 19):
        raise TypeError("it takes a whole number of places between -18 and 18")
    return int(value)


def _looks_rounded(number: Decimal) -> bool:
    """Whether a number has too many digits and places for an amount, as a stored quotient or root has."""
    _, digits, exponent = number.as_tuple()
    return len(digits) >= 13 and int(exponent) < -_AMOUNT_PLACES


def _like(number: Number, whole: int) -> Number:
    return whole if type(number) is int else Fraction(whole)


_OWN_OPERATIONS: dict[str, Callable[..., Number]] = {
    "sum": Calculation.sum,
    "round": Calculation.round,
    "_*_": Calculation.multiply,
    "_/_": Calculation.divide,
}
_OPERATIONS: dict[str, Callable[..., Number]] = {
    "_+_": operator.add,
    "_-_": operator.sub,
    "_%_": lambda left, right: left - right * int(Fraction(left, right)),
    "-_": operator.neg,
    "div": lambda left, right: int(Fraction(left, right)),
    "int": int,
    "math.abs": abs,
    "math.ceil": lambda number: _like(number, math.ceil(number)),
    "math.floor": lambda number: _like(number, math.floor(number)),
    "math.round": lambda number: _like(number, int(rounded_to(number, 0))),
    "math.trunc": lambda number: _like(number, int(number)),
}
