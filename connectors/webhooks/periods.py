"""How long deliveries are kept. A wrong setting stops Stepwell when it starts, before anything is deleted."""

import os
from datetime import timedelta

from django.core.exceptions import ImproperlyConfigured

_MOST_DAYS = 36_500


def _days(variable: str, default: int) -> timedelta:
    given = os.environ.get(variable, "").strip()
    if given and not (given.isdecimal() and 1 <= int(given) <= _MOST_DAYS):
        raise ImproperlyConfigured(f"{variable} must be a number of days from 1 to {_MOST_DAYS}, not {given!r}.")
    return timedelta(days=int(given or default))


USUAL = _days("STEPWELL_DELIVERY_DAYS", 90)
HELD = _days("STEPWELL_HELD_DELIVERY_DAYS", 2_557)  # 7 years
