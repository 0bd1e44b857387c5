"""Filters that several lists share."""

import re
from datetime import datetime
from typing import Any

from django import forms
from django_filters import rest_framework as filters

from workflows.language.durations import parse_timestamp

_PLUS = re.compile(r" ([0-9]{2}:[0-9]{2})$")  # in a query string, an offset's `+` arrives as a space


class _TimeField(forms.Field):
    """Django's own takes offsets that PostgreSQL refuses."""

    def to_python(self, value: Any) -> datetime | None:
        try:
            return parse_timestamp(_PLUS.sub(r"+\1", value)) if value else None
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


class TimeFilter(filters.IsoDateTimeFilter):  # type: ignore[misc]
    field_class = _TimeField
