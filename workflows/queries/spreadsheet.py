"""CSV export, protected against formula injection."""

import csv
import io
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from workflows.language import data, numbers

FORMAT, CSV = "format", "csv"  # the parameter that asks a list for it
_BEGINS_A_FORMULA = ("=", "+", "-", "@")


class _Plain(float):
    """A number, which the writer leaves unquoted, and without an exponent."""

    def __repr__(self) -> str:
        return numbers.text(float(self))


def cell(value: Any) -> str | int | float:
    """A value as a cell. Text that would run as a formula, or begins with an apostrophe, gets one in front."""
    if value is None:
        return ""
    if isinstance(value, bool | dict | list):
        return data.without_exponents(data.encode(value).decode())
    if isinstance(value, int | float):
        return _Plain(value) if isinstance(value, float) else value
    text = data.timestamp_text(value) if isinstance(value, datetime) else str(value)
    first = next((char for char in text if not unicodedata.category(char).startswith(("C", "Z"))), "")
    risky = text.startswith(("\t", "\r", "\n", "'")) or unicodedata.normalize("NFKC", first) in _BEGINS_A_FORMULA
    return f"'{text}" if risky else text


def response(
    name: str, header: Sequence[str], batches: Iterable[Iterable[Iterable[Any]]], *, for_excel: bool = False
) -> StreamingHttpResponse:
    """Streams a CSV file. `for_excel` adds the byte order mark that Excel needs, and programs do not expect."""
    return StreamingHttpResponse(
        chain(["\ufeff"] if for_excel else [], _lines(chain([[header]], batches))),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": str(content_disposition_header(True, f"{name}.csv"))},
    )


def _lines(batches: Iterable[Iterable[Iterable[Any]]]) -> Iterator[str]:
    for rows in batches:
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(cell, row) for row in rows)
        yield text.getvalue()
