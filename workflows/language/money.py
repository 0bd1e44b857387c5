"""`format: money`: an amount in a `currency`, with no more decimal places than that currency has."""

import copy
import re
from decimal import ROUND_HALF_UP, Context, Decimal

from workflows.language import numbers, schema_parts
from workflows.language.data import Json, JsonObject

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
# ISO 4217's minor units, where they are not two.
_UNUSUAL = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
_PLACES = {code: places for places, codes in _UNUSUAL.items() for code in codes.split()}
_HALF_UP = Context(prec=400, rounding=ROUND_HALF_UP)  # with room for any double


def is_money(rules: JsonObject) -> bool:
    return rules.get("format") == "money" and "currency" in rules


def is_plain_number(rules: JsonObject) -> bool:
    """Whether the value is the amount alone, and not an object with its currency."""
    named = rules.get("type")
    return bool({"number", "integer"} & set(map(str, named if isinstance(named, list) else [named])))


def to_currencies(rules: JsonObject, given: Json) -> list[str]:
    codes = given if isinstance(given, list) else [given]
    if not codes or not all(isinstance(code, str) and re.fullmatch("[A-Z]{3}", code) for code in codes):
        raise ValueError("It must be a code of three capital letters, like `EUR`, or a list of them.")
    if len(codes) > 1 and is_plain_number(rules):
        raise ValueError("A number has one currency. Leave `type` out, and the value is `{amount, currency}`.")
    return list(dict.fromkeys(codes))


def currencies(rules: JsonObject) -> list[str]:
    """The currencies that a field takes. None are known while an expression stands for them."""
    try:
        return to_currencies(rules, rules["currency"]) if is_money(rules) else []
    except ValueError:
        return []


def places(currency: str) -> int:
    return _PLACES.get(currency, 2)


def split(rules: JsonObject, value: Json) -> tuple[float, str] | None:
    """The amount and the currency, if the field is money and the value has both."""
    if not (codes := currencies(rules)):
        return None
    amount, code = (value.get("amount"), value.get("currency")) if isinstance(value, dict) else (value, codes[0])
    return (amount, code) if type(amount) in (int, float) and code in codes else None  # type: ignore[return-value]


def rounded(rules: JsonObject, value: Json) -> Json:
    """A computed value, rounded half up to its currency's places if it is money."""
    if (found := split(rules, value)) is None:
        return value
    amount = float(_HALF_UP.quantize(numbers.exact(found[0]), Decimal(10) ** -places(found[1]))) + 0.0  # never -0.0
    return value | {"amount": amount} if isinstance(value, dict) else amount


def spelt_out(document: JsonObject) -> JsonObject:
    """The schema with each field of money written in JSON Schema's own keywords."""
    document = copy.deepcopy(document)
    for _, part in list(schema_parts.parts(document)):
        if not (codes := currencies(part)) or "properties" in part:
            continue
        if is_plain_number(part):
            part.setdefault("multipleOf", _smallest(codes[0]))
            continue
        amount = {"type": "number", **{bound: part[bound] for bound in _BOUNDS if bound in part}}
        currency = {"enum": codes} | ({"default": codes[0]} if len(codes) == 1 else {})
        part.setdefault("type", "object")
        part |= {"properties": {"amount": amount, "currency": currency}, "required": ["amount", "currency"]}
        part |= {"additionalProperties": False, "allOf": [_precision(codes, unit) for unit in {*map(_smallest, codes)}]}
    return document


def _smallest(currency: str) -> float:
    return float(f"1e-{places(currency)}")


def _precision(codes: list[str], unit: float) -> JsonObject:
    alike = [code for code in codes if _smallest(code) == unit]
    test = {"required": ["currency"], "properties": {"currency": {"enum": alike}}}
    return {"if": test, "then": {"properties": {"amount": {"multipleOf": unit}}}}
