"""Seeded random expressions. Paying for their work changes no answer, and what they cost is the same each time."""
# ruff: noqa: E501

import os
import random
import re

import pytest

from tests.language.helpers import NOW
from workflows.language import data
from workflows.language.expressions import ExpressionError, Scope, expression
from workflows.language.expressions.metering import Metering

INPUT = {"i": 3, "s": "é😀 a,b", "l": [2, 0, 1], "m": {"b": [1], "a": "x"}, "none": None}
FORMS = {  # by type. A capital stands for an expression of that type, and A for one of any.
    "I": ["0", "1", "2", "input.i", "size(S)", "size(L)", "(I + I)", "(I / I)", "L[I]", "S.indexOf(S)", "sum(L)",
          "S.lastIndexOf(S)", "O.orValue(I)", "T.getHours(S)", "T.getHours('+01:00')", "int(S)", "first(L)", "(B ? I : I)",
          "math.greatest(I, I)", "cel.bind(x, I, x * I)", "253402300800", "coalesce(O, I)"],
    "S": ["''", "'é'", "'%s|%x'", "'UTC'", "input.s", "input.m.a", "(S + S)", "S.replace(S, S)", "S.replace(S, S, I)",
          "S.substring(I)", "S.substring(I, I)", "S.charAt(I)", "S.reverse()", "S.trim()", "S.upperAscii()", "string(A)",
          "S.split(S).join(S)", "S.split(S, I)[I]", "S.format([A, A])", "strings.quote(S)", "string(bytes(S))"],
    "L": ["[]", "input.l", "[I, I]", "[?O]", "(L + L)", "L.map(x, x + I)", "L.map(x, B, A)", "L.filter(x, x > I)", "M.map(k, k)",
          "L.distinct()", "L.sort()", "L.sortBy(x, -x)", "L.slice(I, I)", "[L, L].flatten()", "lists.range(I)", "[A]", "S.split('')"],
    "M": ["input.m", "input", "{S: A}", "{?S: O}", "merge(M, M)"],
    "O": ["input.?i", "input.?no", "optional.of(A)", "optional.ofNonZeroValue(A)", "O.optMap(x, A)", "O.optFlatMap(x, O)",
          "O.or(O)", "L.first()", "L[?I]", "M[?S]"],
    "T": ["now", "timestamp(I)", "timestamp(S)", "add_time(T, '1 business day')", "(T + duration('87660000h'))", "(T - T)"],
    "B": ["true", "(A == A)", "(I < I)", "(B || B)", "(B && B)", "!B", "has(input.m.a)", "(A in L)", "(S in M)", "S.contains(S)",
          "S.matches(S)", "S.matches('^é')", "L.all(x, x > I)", "L.exists(x, B)", "L.exists_one(x, x == I)", "blank(A)", "O.hasValue()"],
}  # fmt: skip
HOLE = re.compile(r"\b[ABILMOST]\b")
ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "100"))


def written(chance, kind, depth):
    forms = FORMS[chance.choice(list(FORMS)) if kind == "A" or chance.random() < 0.03 else kind]
    form = chance.choice(forms if depth else forms[:1] + [each for each in forms if not HOLE.search(each)])
    return HOLE.sub(lambda hole: written(chance, hole[0], depth - 1), form)


def answer(source):
    scope = Scope({"input": INPUT, "now": NOW})
    try:
        value = expression._compile(source).evaluate(scope)
    except ExpressionError:
        return "failed", None
    data.check(value)
    return data.encode(value), scope.meter.spent


@pytest.mark.parametrize("seed", range(2))
def test_an_expression_gives_data_or_a_clear_error_and_the_same_whether_or_not_it_pays(seed, monkeypatch):
    monkeypatch.setattr(expression, "_UNMETERED", -1)
    chance = random.Random(seed)
    sources = [written(chance, "A", chance.randint(1, 3)) for _ in range(ROUNDS)]
    paying = {source: answer(source) for source in sources}
    assert {source: answer(source) for source in sources[:30]}.items() <= paying.items()
    monkeypatch.setattr(Metering, "tree", lambda self: self._written)
    assert {source: given for source, (given, _) in paying.items() if given != answer(source)[0]} == {}
    assert 0.1 < sum(given == "failed" for given, _ in paying.values()) / len(paying) < 0.7
