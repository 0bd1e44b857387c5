"""Keyset pagination: a page costs the same anywhere in a list, and nothing is counted."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.contrib.postgres.expressions import ArraySubquery
from django.core.exceptions import ValidationError
from django.db import connection
from django.db.models import BooleanField, DateTimeField, Expression, Field, Func, PositiveIntegerField, Q, QuerySet

from workflows.errors import invalid
from workflows.language import data
from workflows.language.durations import parse_timestamp
from workflows.models import Run
from workflows.queries.filters import time_of

RUNS_READ = 100_000  # how many runs one page looks through, for what no index can find
RUNS_JOINED = 5_000  # and if it must also read each one's steps, timers or compensation entries
_BATCH = 1_000
FOREIGN_CURSOR = "It is not one that this list gave out."
_Key = tuple["Field[Any, Any]", bool]  # and whether it descends


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    next: str | None
    reached: datetime | None = None  # it is short because it looked no further than the runs that started then


@dataclass(frozen=True)
class Walk:
    """Bounds a filter that no index serves: each page scans only so many runs, the newest first."""

    runs: QuerySet[Run]
    most: int


def walk_of(filterset: Any, tenant: str) -> Walk | None:
    """The filterset's `Walk`, if it has a `walk` method."""
    return filterset.walk(tenant) if hasattr(filterset, "walk") and filterset.is_valid() else None


class Among(Func):
    """Like `IN`, but with an array, which keeps the planner from choosing a scan of the whole table."""

    template, arg_joiner, output_field = "%(expressions)s)", " = ANY(", BooleanField()

    def __init__(self, field: str, values: QuerySet[Any, Any] | Expression) -> None:
        super().__init__(field, values if isinstance(values, Expression) else ArraySubquery(values))


def page(rows: QuerySet[Any], cursor: str | None, size: int, walk: Walk | None = None) -> Page:
    if walk:
        return _by_run(rows, cursor, size, walk)
    if (keys := _keys(rows)) is None:
        return _by_offset(rows, cursor, size)
    return _by_key(rows, keys, _read(cursor, [field for field, _ in keys]), size)


def batches(rows: QuerySet[Any], walk: Walk | None = None) -> Iterator[list[Any]]:
    """Yields all rows in batches. A slow reader holds neither a transaction nor a connection."""
    cursor = None
    while True:
        found = page(rows, cursor, _BATCH, walk)
        if not connection.in_atomic_block:
            connection.close()
        yield found.rows
        if (cursor := found.next) is None:
            return


def _keys(rows: QuerySet[Any]) -> list[_Key] | None:
    """The sort keys, made unique. None unless each is a non-null column of the table itself."""
    meta = rows.model._meta
    columns = {field.attname: field for field in meta.concrete_fields if not field.null} | {"pk": meta.pk}
    keys: dict[Any, bool] = {}
    for name in (*rows.query.order_by, *(f"-{field.attname}" for field in meta.pk_fields)):
        if not isinstance(name, str) or (field := columns.get(name.removeprefix("-"))) is None:
            return None
        keys.setdefault(field, name.startswith("-"))
        if keys.keys() >= set(meta.pk_fields):
            break
    return list(keys.items())


def _by_key(rows: QuerySet[Any], keys: list[_Key], last: list[Any], size: int) -> Page:
    after = None
    for (field, descends), value in reversed(list(zip(keys, last, strict=False))):
        beyond = f"{field.attname}__{'lt' if descends else 'gt'}"
        after = Q((beyond, value)) if after is None else Q((f"{beyond}e", value)) & (Q((beyond, value)) | after)
    order = [f"{'-' if descends else ''}{field.attname}" for field, descends in keys]
    found = list(rows.filter(after or Q()).order_by(*order)[: size + 1])
    if len(found) <= size:
        return Page(found, None)
    return Page(found[:size], _write(*(getattr(found[size - 1], field.attname) for field, _ in keys)))


def _by_offset(rows: QuerySet[Any], cursor: str | None, size: int) -> Page:
    (start,) = _read(cursor, [PositiveIntegerField()]) or [0]
    found = list(rows.order_by(*rows.query.order_by, "-pk")[start : start + size + 1])
    return Page(found[:size], _write(start + size) if len(found) > size else None)


def _by_run(rows: QuerySet[Any], cursor: str | None, size: int, walk: Walk) -> Page:
    are_runs = rows.model is Run
    keys = _keys(rows.order_by("-id" if are_runs else "-run_id"))
    assert keys
    last = _read(cursor, [field for field, _ in keys])
    window = (walk.runs.filter(id__lte=last[0]) if last else walk.runs).order_by("-id").values_list("id", flat=True)
    edge = list(window[walk.most - 1 : walk.most + 1])  # its last run, and one more if the list goes on
    if are_runs:
        found = _by_key(rows.filter(id__gte=edge[0]) if edge else rows, keys, last, size)
    else:
        found = _by_key(rows.filter(Among("run_id", window[: walk.most])), keys, last, size)
    if found.next or len(edge) < 2:
        return found
    return Page(found.rows, _write(*[edge[0], UUID(int=0)][: len(keys)]), time_of(edge[0]))


def _write(*values: Any) -> str:
    return base64.urlsafe_b64encode(data.encode([str(value) for value in values])).decode().rstrip("=")


def _read(cursor: str | None, fields: list[Any]) -> list[Any]:
    if not cursor:
        return []
    try:
        texts = data.parse(base64.urlsafe_b64decode(f"{cursor}=="))
        return [_value(field, text) for field, text in zip(fields, texts, strict=True)]
    except (ValueError, TypeError, ValidationError):
        raise invalid("cursor", FOREIGN_CURSOR) from None


def _value(field: Any, text: Any) -> Any:
    if not isinstance(text, str):
        raise TypeError
    value = parse_timestamp(text) if isinstance(field, DateTimeField) else field.to_python(text)
    field.run_validators(value)
    return value
