"""Turns what was typed into a task's data, and remembers which control each part came from."""

from collections.abc import Callable
from datetime import date, datetime

from django.core.exceptions import ValidationError
from django.forms.utils import from_current_timezone
from django.utils.translation import gettext as _
from msgspec import UNSET

from workflows.forms.fields import Field, allows_null
from workflows.forms.numbers import NumberStyle
from workflows.forms.typed import Typed, inner_name, is_blank, option_text
from workflows.language import data
from workflows.language.data import Json
from workflows.language.problems import Invalid, Path, Problem


class Reading:
    def __init__(self, numbers: NumberStyle) -> None:
        self.numbers = numbers
        self.errors: dict[str, str] = {}  # by the control's name
        self._sources: dict[Path, tuple[str, Field]] = {}

    def value(self, field: Field, typed: Typed, name: str, path: Path) -> Json:
        """UNSET for a field that is left out."""
        self._sources.setdefault(path, (name, field))
        if is_blank(typed) and (blank := _when_blank(field)) is not _READ_ANYWAY:
            return blank
        if field.kind == "group":
            values = {
                child.key: self.value(child, typed[child.key], inner_name(name, child.key), (*path, child.key))
                for child in field.children
            }
            return {key: value for key, value in values.items() if value is not UNSET}
        if field.kind == "rows":
            filled = [(inner_name(name, index), row) for index, row in enumerate(typed) if not is_blank(row)]
            rows = [self.value(field.row, row, row_name, (*path, at)) for at, (row_name, row) in enumerate(filled)]
            return [None if row is UNSET else row for row in rows]
        try:
            value = self._single(field, typed)
            data.check(value)
        except ValueError as error:
            self.errors[name] = error.problems[0].message if isinstance(error, Invalid) else str(error)
            return UNSET
        return value

    def place(self, problem: Problem) -> None:
        """Puts a problem that the schema found beside its control, or beside the nearest one around it."""
        path = problem.path
        while path and path not in self._sources:
            path = path[:-1]
        name, field = self._sources.get(path) or self._sources[("data",)]
        if path == problem.path:
            self.errors.setdefault(name, _words(problem, field, self.numbers))
        else:
            self.errors.setdefault(name, str(Problem(problem.code, problem.message, problem.path[len(path) :])))

    def _single(self, field: Field, typed: Typed) -> Json:
        if field.kind == "choices":
            return [_option(field, text) for text in typed]
        readers: dict[str, Callable[[str], Json]] = {
            "number": self.numbers.read_float,
            "integer": self.numbers.read_integer,
            "checkbox": bool,
            "choice": lambda text: _option(field, text),
            "date": _date,
            "moment": _moment,
            "json": data.parse,
        }
        return readers.get(field.kind, str)(typed.strip())


_READ_ANYWAY = object()


def _when_blank(field: Field) -> Json:
    """A field with a default is not simply left out when it is emptied, because the default would come back."""
    insists = field.required or field.rules.get("default") is not None
    if field.kind == "checkbox":
        return False if field.required or "const" not in field.rules else UNSET
    if not insists:
        return UNSET
    if field.kind in ("group", "rows", "choices"):
        return _READ_ANYWAY
    if allows_null(field):
        return None
    return "" if field.kind in ("text", "long_text") and not field.required else UNSET


def _option(field: Field, text: str) -> Json:
    for value, _label in field.options:
        if option_text(value) == text:
            return value
    raise ValueError(_("Choose one of the options."))


def _date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ValueError(_("Enter a date, like 2030-01-31.")) from None


def _moment(text: str) -> str:
    try:
        return data.timestamp_text(from_current_timezone(datetime.fromisoformat(text)))
    except ValidationError:
        raise ValueError(_("The clocks change then, so this time comes twice or never. Choose another.")) from None
    except (ValueError, OverflowError):
        raise ValueError(_("Enter a date and a time, like 2030-01-31 09:00.")) from None


def _words(problem: Problem, field: Field, numbers: NumberStyle) -> str:
    """The validator's own words are for programmers."""
    bound = field.rules.get(problem.code)
    bounded = {
        "minimum": _("Enter %(bound)s or more."),
        "maximum": _("Enter %(bound)s or less."),
        "exclusiveMinimum": _("Enter more than %(bound)s."),
        "exclusiveMaximum": _("Enter less than %(bound)s."),
        "multipleOf": _("Enter a multiple of %(bound)s."),
        "minLength": _("Enter at least %(bound)s characters."),
        "maxLength": _("Enter at most %(bound)s characters."),
        "minItems": _("Give at least %(bound)s."),
        "maxItems": _("Give at most %(bound)s."),
    }
    if problem.code in bounded and isinstance(bound, int | float):
        return bounded[problem.code] % {"bound": numbers.write(bound)}
    words = {
        ("format", "email"): _("Enter an e-mail address, like name@example.com."),
        ("const", "checkbox"): _("Tick this box to go on."),
        ("required", field.kind): _("This field is required."),
        ("pattern", field.kind): _("This is not in the expected format."),
        ("uniqueItems", field.kind): _("Each entry can appear only once."),
    }
    return words.get((problem.code, field.kind), problem.message)
