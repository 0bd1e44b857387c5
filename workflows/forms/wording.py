"""A schema's problems in plain words. The validator's own are for programmers."""

from django.utils.translation import gettext as _

from workflows.forms import examples
from workflows.forms.fields import UPLOADS, Field, humanize
from workflows.forms.numbers import NumberStyle
from workflows.language.problems import Path, Problem

_PLACES = {0.1: 1, 0.01: 2, 0.001: 3, 0.0001: 4}
_EXAMPLES = {
    "uri": "https://example.com/page",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
    "duration": "P3D",
    "date": "2030-01-31",
}


def of(problem: Problem, field: Field, below: Path, numbers: NumberStyle) -> str:
    """The message for a problem. `below` is the path from the field to a part that has no control of its own."""
    if field.kind == "computed":
        return _("Fill in what this is worked out from.") if problem.code == "required" else problem.message
    if field.kind == "json" and (below or problem.code != "required"):
        return str(Problem(problem.code, problem.message, below))
    if field.kind in UPLOADS and problem.code in ("format", "required"):
        return problem.message if problem.code == "format" else _("Choose a file.")
    if below:
        words = _plain(problem.code, field) or problem.message
        return f"{humanize(below[-1])}: {words}" if isinstance(below[-1], str) else words
    return _bounded(problem.code, field, numbers) or _plain(problem.code, field) or problem.message


def _bounded(code: str, field: Field, numbers: NumberStyle) -> str | None:
    if not isinstance(bound := field.rules.get(code), int | float):
        return None
    if code == "multipleOf" and bound == 1:
        return _("Enter a whole number.")
    if code == "multipleOf" and bound in _PLACES:
        return _("Enter at most %(places)s decimal places.") % {"places": _PLACES[bound]}
    words = {
        "minimum": _("Enter %(bound)s or more."),
        "maximum": _("Enter %(bound)s or less."),
        "exclusiveMinimum": _("Enter more than %(bound)s."),
        "exclusiveMaximum": _("Enter less than %(bound)s."),
        "multipleOf": _("Enter a multiple of %(bound)s."),
        "minLength": _("Enter at least %(bound)s characters."),
        "maxLength": _("Enter at most %(bound)s characters."),
        "minItems": _("Give at least %(bound)s."),
        "maxItems": _("Give at most %(bound)s."),
    }.get(code)
    return words and words % {"bound": numbers.write(bound)}


def _how_to_write(field: Field) -> str:
    rules = field.rules
    pattern, given = rules.get("pattern"), next((each for each in rules.get("examples", ()) if each), None)
    if example := given or (examples.of_pattern(pattern) if pattern else _EXAMPLES.get(rules.get("format", ""))):
        return _("Write it like %(example)s.") % {"example": example}
    return _("It must match %(pattern)s.") % {"pattern": pattern} if pattern else ""


def _plain(code: str, field: Field) -> str | None:
    if (code, field.kind) == ("format", "email"):
        return _("Enter an e-mail address, like name@example.com.")
    if code == "multipleOf" and field.currencies:
        return _("This has more decimal places than its currency.")
    if code in ("format", "pattern"):
        return " ".join(filter(None, (_("This is not in the expected format."), _how_to_write(field))))
    if (code, field.kind) == ("const", "checkbox") and field.rules.get("const") is True:
        return _("Tick this box to go on.")
    if code in ("enum", "const", "not", "falseSchema") or (code in ("anyOf", "oneOf") and field.options):
        return _("This does not go with the other answers.")
    if code in ("anyOf", "oneOf") and field.kind == "group":
        return _("Fill in the fields of one of the alternatives.")
    if code in ("additionalProperties", "unevaluatedProperties"):
        return _("Some of these answers do not go together. Empty those that do not apply.")
    return {
        "required": _("This field is required."),
        "uniqueItems": _("Each entry can appear only once."),
    }.get(code)
