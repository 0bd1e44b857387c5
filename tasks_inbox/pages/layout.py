"""Data laid out for reading: an object as labelled values, and a list of flat objects as a table. All of it is text."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from django.utils import formats
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from tasks_inbox.pages.wording import moment
from workflows.forms import files
from workflows.forms.fields import humanize
from workflows.forms.numbers import NumberStyle
from workflows.forms.titles import Title
from workflows.language.data import Json, JsonObject, as_text
from workflows.language.durations import parse_timestamp
from workflows.language.files import is_file

_WIDEST_TABLE = 8


@dataclass
class Layout:
    """Lays data out. Without `numbers`, names and values are shown exactly as they are written."""

    numbers: NumberStyle | None = None
    exact_text: Callable[[Json], str] = as_text
    files_url: str | None = None  # where someone without an account finds the files

    def html(self, value: Json) -> SafeString:
        if value is None or value in ("", [], {}):
            return format_html('<span class="nothing">{}</span>', "—" if self.numbers else as_text(value) or '""')
        if is_file(value):
            return files.html(value | {"name": self.exact_text(value["name"])}, self.files_url)
        if isinstance(value, dict):
            pairs = ((_shape(inner), self._label(key), self.html(inner)) for key, inner in value.items())
            return format_html('<dl class="data">{}</dl>', _each('<div class="{}"><dt>{}</dt><dd>{}</dd></div>', pairs))
        if isinstance(value, list):
            items = ((self.html(item),) for item in value)
            return self._table(value) or format_html('<ul class="items">{}</ul>', _each("<li>{}</li>", items))
        return format_html('<span class="text" dir="auto">{}</span>', self._text(value))

    def _table(self, rows: list[Json]) -> SafeString | None:
        if any(map(is_file, rows)) or not all(
            isinstance(row, dict) and not any(_shape(cell) == "nested" for cell in row.values()) for row in rows
        ):
            return None
        keys = list(dict.fromkeys(key for row in rows for key in row))
        if not 0 < len(keys) <= _WIDEST_TABLE:
            return None
        kinds = {key: "number" if all(type(row.get(key, 0)) in (int, float) for row in rows) else "" for key in keys}
        head = _each('<th scope="col" class="{}">{}</th>', ((kinds[key], self._label(key)) for key in keys))
        body = _each("<tr>{}</tr>", ((self._cells(row, kinds),) for row in rows))
        table = format_html('<table class="data"><thead><tr>{}</tr></thead><tbody>{}</tbody></table>', head, body)
        return format_html('<div class="scroll" tabindex="0">{}</div>', table)

    def _cells(self, row: JsonObject, kinds: dict[str, str]) -> SafeString:
        cells = ((kind, self.html(row[key]) if key in row else "") for key, kind in kinds.items())
        return _each('<td class="{}">{}</td>', cells)

    def _label(self, key: str | Title) -> str:
        if isinstance(key, Title):
            return key.text
        return humanize(key) if self.numbers else self.exact_text(key)

    def _text(self, value: Json) -> str:
        """Formats a value. Integers are not grouped, since one may be a year or a policy number."""
        if self.numbers is None:
            return self.exact_text(value)
        if isinstance(value, bool):
            return _("Yes") if value else _("No")
        if isinstance(value, float) and 1e-9 < abs(value) < 1e15:
            return self.numbers.write(value, grouped=True)
        if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d(T\d\d:\d\d.{1,20})?", value):
            with suppress(ValueError):
                if "T" in value:
                    return moment(parse_timestamp(value))
                return formats.date_format(date.fromisoformat(value), _("j M Y"))
        return as_text(value)


def spelled_out(value: Json) -> str:
    """Escapes invisible characters as JSON does. One of them can make `0001` read as `1000`."""
    return "".join(
        json.dumps(each)[1:-1] if each not in "\n\t" and unicodedata.category(each) in ("Cc", "Cf") else each
        for each in as_text(value)
    )


def _shape(value: Json) -> str:
    inner = value if isinstance(value, list) else [value]
    return "nested" if any(isinstance(item, dict | list) and item and not is_file(item) for item in inner) else "plain"


def _each(pattern: str, arguments: Iterable[tuple[str, ...]]) -> SafeString:
    return format_html_join("", pattern, arguments)
