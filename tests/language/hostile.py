"""What an author could save and a caller could send to take a process down.

`python -m tests.language.hostile` tries each in a child process, under a cap on memory and on processor time, and
prints what became of it.
"""
# ruff: noqa: E501

import json
import os
import random
import resource
import sys
import traceback
from datetime import UTC, datetime, timedelta

from tests.language.helpers import CATALOG, evaluate, scope
from workflows.language import data, values
from workflows.language.business_time import Calendar, add_time
from workflows.language.expressions import ExpressionError
from workflows.language.schemas import Schema
from workflows.steps.parser import validate

MEMORY, SECONDS = 1 << 30, 20
COST = "STEPWELL_MAX_COST"
TEXT = "a" * 3_000_000
NUMBERS = list(range(100_000))


def expression(source, **given):
    return lambda: evaluate(source, **given)


def doubling(first, step, times, last):
    """`step` makes the next `x` from the one before."""
    return f"cel.bind(x, {first}, " + f"cel.bind(x, {step}, " * times + last + ")" * (times + 1)


def template(value, **given):
    return lambda: values.render(value, scope(**given))


def schema(document, value):
    return lambda: Schema(document).accept(value)


def nested(depth, wrap=lambda inner: [inner], inner=1):
    return inner if depth == 0 else nested(depth - 1, wrap, wrap(inner))


def chain(name, refer, last, length=40):
    """Each part refers twice to the next."""
    parts = {f"a{n}": {**name(n), "allOf": [refer(n + 1)] * 2} for n in range(length)}
    return {**refer(0), "$defs": {**parts, f"a{length}": {**name(length), **last}}}


def definition(document):
    return lambda: validate(document if isinstance(document, str) else json.dumps(document), CATALOG).accepted()


def assigning(value):
    return definition({"id": "a", "steps": [{"id": "a", "kind": "assign", "set": {"x": value}}]})


EIGHT = "[x, x, x, x, x, x, x, x]"
SELF = {"$ref": "#"}
NOISE = "".join(random.Random(0).choices("ab", k=100_000)) * 30
CASES = {
    "text that doubles": (expression(doubling("input.s", "x+x+x+x+x+x+x+x", 9, "size(x)"), s="a" * 99), COST),
    "lists that double": (expression(doubling("[1]", "x+x+x+x+x+x+x+x", 11, "size(x)")), COST),
    "shared lists as a result": (expression(doubling("[1]", EIGHT, 11, "x")), COST),
    "shared lists compared": (expression(doubling("[1]", EIGHT, 11, "x == x")), COST),
    "shared lists flattened": (expression(doubling("[1]", EIGHT, 11, "size(x.flatten(20))")), COST),
    "shared lists through optionals": (expression("optional.of([1])" + f".optMap(x, {EIGHT})" * 9), COST),
    "a chain of maps": (expression("[[1]]" + f".map(x, {EIGHT})" * 11), COST),
    "a text read many times": (expression("[" + "input.s," * 1_000 + "]", s=TEXT), COST),
    "a text for each item": (expression("input.l.map(x, input.s)", l=NUMBERS, s=TEXT), COST),
    "a literal for each item": (expression(f"input.l.map(x, '{'a' * 50_000}')", l=NUMBERS), COST),
    "a size for each item": (expression("input.l.all(x, size(x > 0 ? input.s : 'a') > 0)", l=NUMBERS[:9_000], s=TEXT), COST),
    "fractions for each pair": (expression("lists.range(999).all(x, lists.range(999).all(y, x / 7.1 + y / 3 >= 0))"), COST),
    "a sum for each item": (expression("input.l.all(x, sum(input.d) > 0)", l=NUMBERS[:9_000], d=[0.1] * 9_000), COST),
    "countless shares": (expression("split_amount(1, 1000000000)"), COST),
    "a fraction that grows": (expression(" * ".join(["1e-300"] * 30)), "too many digits"),
    "a search for each item": (expression("input.l.all(x, x in input.l)", l=NUMBERS), COST),
    "a name that hides a type": (expression("cel.bind(list, input.l, list.all(x, x in list))", l=NUMBERS), COST),
    "errors that are passed over": (expression("input.l.exists(x, input.b == [x] || true && x < 0)", l=NUMBERS[:9_000], b=[[]] * 500_000), COST),
    "loops in loops": (expression("input.l.all(a, input.l.all(b, input.l.all(c, true)))", l=NUMBERS), "failed: it"),
    "an object sorted for each item": (expression("input.l.all(x, input.m.exists(k, true))", l=NUMBERS[:9_000], m=dict.fromkeys(map(str, NUMBERS))), COST),
    "a range for each item": (expression("input.l.map(x, size(lists.range(1000000)))", l=NUMBERS), COST),
    "replace": (expression("input.s.replace('a', input.s)", s=TEXT), COST),
    "replace between letters": (expression("input.s.replace('', input.s)", s=TEXT), COST),
    "join": (expression("input.l.map(x, '').join(input.s)", l=NUMBERS[:9_000], s=TEXT), COST),
    "format": (expression("input.f.format(input.l)", f="%.1000f" * 400_000, l=[1e308] * 400_000), COST),
    "split": (expression("input.s.split('').map(x, input.s.split(''))", s=TEXT), COST),
    "a slow search": (expression("input.s.contains(input.t)", s=TEXT, t="a" * 1_000_000 + "b"), COST),
    "distinct": (expression("input.l.distinct()", l=[[n] for n in NUMBERS]), COST),
    "a pattern with many states": (expression("input.s.matches('a[ab]{900}c')", s=NOISE), COST),
    "a pattern that is slow to compile": (expression(r"input.l.exists(x, 'a'.matches('\\pL{100}'))", l=NUMBERS), COST),
    "a pattern from the input": (expression("input.s.matches(input.p)", s=NOISE, p="(a[ab]{30}){30}c"), COST),
    "merges": (expression("input.l.map(x, size(merge(input.m, input.m)))", l=NUMBERS, m={"a": NUMBERS}), COST),
    "business time": (expression("input.l.map(x, add_time(now, '30000 business days'))", l=NUMBERS), COST),
    "a file as a time zone": (expression("now.getHours(input.z)", z="../zoneinfo/UTC"), "no time zone"),
    "bytes that are no text": (expression(r"{'a': '%s'.format([b'\xff'])}"), "not UTF-8"),
    "a protobuf message": (expression("google.protobuf.Any{}"), "protobuf"),
    "the engine's own function": (expression("__pay('loop', [1], -999)"), "no function"),
    "a type that doubles": (assigning("${ [1]" + ".map(x, {x: x})" * 14 + " }"), "too intricately"),
    "a template of many parts": (template("${ input.s }" * 50_000, s=TEXT), COST),
    "a value of many parts": (template(["${ input.l }"] * 50_000, l=NUMBERS), COST),
    "a template of open quotes": (template('${ \\"""a" }' * 80_000), "never closed"),
    "a template of escapes": (template("$${" * 340_000 + "${"), "never closed"),
    "a definition of loops": (assigning([f"${{[{n}].map(x,x).map(x,x).map(x,x)}}" for n in range(20_000)]), "too many"),
    "a definition of schemas": (definition({"id": "a", "steps": [{"id": f"s{n}", "kind": "task", "form": {"pattern": f"\\p{{L}}{{99}}{n}"}} for n in range(1_999)]}), "too many"),
    "a schema that forks at each level": (schema({"allOf": [{"items": SELF}] * 2}, nested(60)), COST),
    "alternatives at each level": (schema({"type": "array", "anyOf": [{"items": SELF}] * 3}, nested(60)), COST),
    "references by pointer": (schema(chain(lambda n: {}, lambda n: {"$ref": f"#/$defs/a{n}"}, {}), 1), "written out"),
    "references by anchor": (schema(chain(lambda n: {"$anchor": f"a{n}"}, lambda n: {"$ref": f"#a{n}"}, {}), 1), "written out"),
    "references by id": (schema(chain(lambda n: {"$id": f"urn:a{n}"}, lambda n: {"$ref": f"urn:a{n}"}, {}), 1), "schema"),
    "dynamic references": (schema({"$dynamicAnchor": "a", "allOf": [{"items": {"$dynamicRef": "#a"}}] * 2}, nested(60)), COST),
    "references in a ring": (schema({"$ref": "#/$defs/0", "$defs": {str(n): {"allOf": [{"$ref": f"#/$defs/{m}"} for m in range(12)]} for n in range(12)}}, 1), COST),
    "unevaluated properties": (schema(nested(28, lambda inner: {"allOf": [inner], "unevaluatedProperties": False}, {}), {}), "written out"),
    "a wide schema on a long list": (schema({"items": {"allOf": [{"minimum": -n} for n in range(9_000)]}}, NUMBERS), COST),
    "a long enum on a long list": (schema({"items": {"enum": [[n] for n in NUMBERS]}}, [[99_999]] * 100_000), COST),
    "an error for each item": (schema({"items": {"required": list(map(str, range(50)))}}, [{}] * 200_000), "required"),
    "errors inside an alternative": (schema({"anyOf": [{"items": {"type": "string"}}]}, NUMBERS * 5), COST),
    "errors that each copy the value": (schema({"allOf": [{"type": "null"}] * 200}, [TEXT]), "aaa…"),
    "a default for each item": (schema({"items": {"properties": {"a": {"default": "a" * 500_000}}}}, [{}] * 9_000), COST),
    "defaults past the size of data": (schema({"items": {"properties": {"a": {"default": "a" * 500_000}}}}, [{}] * 9), "MAX_DATA_BYTES"),
    "defaults inside defaults": (schema({"properties": {str(n): {**SELF, "default": {}} for n in range(14)}}, {}), COST),
    "a schema's pattern with many states": (schema({"pattern": "a[ab]{900}c"}, NOISE), COST),
    "many large patterns": (schema({"allOf": [{"pattern": f"\\p{{L}}{{99}}{n}"} for n in range(9_000)]}, ""), "patterns are too large"),
    "one large pattern many times": (schema({"allOf": [{"pattern": "\\p{L}{99}"}] * 9_000}, ""), "written out"),
    "many patterns on many keys": (schema({"patternProperties": {f"^{n}x": {} for n in range(500)}}, dict.fromkeys(map(str, NUMBERS))), COST),
    "a calendar that is hardly ever open": (lambda: add_time(Calendar(week=(((timedelta(0), timedelta(minutes=1)),),) + ((),) * 6), datetime.now(UTC), "800000 business hours"), "150 years"),
    "a definition of over a mebibyte": (definition("#" * (1 << 20) + "\n"), "MAX_DEFINITION_BYTES"),
    "a definition of too many steps": (definition({"id": "a", "steps": [{"id": f"s{n}", "kind": "end"} for n in range(25_000)]}), "MAX_STEPS"),
    "YAML of too many steps": (definition("id: a\nsteps:\n" + "".join(f"- {{id: s{n}, kind: end}}\n" for n in range(35_000))), "MAX_STEPS"),
    "YAML nested without end": (definition("a: " + "[" * 1_000_000), "MAX_JSON_DEPTH"),
    "YAML that repeats itself": (definition("a: &a [1]\n" + "".join(f"k{n}: *a\n" for n in range(9_000))), "Anchors"),
    "JSON nested without end": (lambda: data.parse(b"[" * (4 << 20)), "MAX_JSON_DEPTH"),
    "an integer without end": (lambda: data.parse(b"9" * (4 << 20)), "64 bits"),
}  # fmt: skip

QUICK = {
    "text that doubles", "a text for each item", "a literal for each item", "replace", "join", "a slow search", "distinct",
    "a pattern with many states", "a file as a time zone", "bytes that are no text", "a type that doubles",
    "a template of open quotes", "references by anchor", "a default for each item", "YAML nested without end",
}  # fmt: skip


def outcome(case):
    """The refusal's message, or else what happened instead."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        for limit, most in ((resource.RLIMIT_AS, MEMORY), (resource.RLIMIT_CPU, SECONDS), (resource.RLIMIT_CORE, 0)):
            resource.setrlimit(limit, (most, most))
        try:
            case()
            told = "It was not refused."
        except (ExpressionError, ValueError) as refusal:
            told = f"Refused: {str(refusal)[-400:]}"
        except BaseException:
            told = traceback.format_exc()[-400:]
        os.write(writing, told.encode())
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        told = pipe.read()
    _, status, used = os.wait4(child, 0)
    return {"told": told or f"It died with {status}.", "seconds": used.ru_utime + used.ru_stime, "kB": used.ru_maxrss}


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        print(json.dumps({"case": name, **outcome(CASES[name][0])}), flush=True)
