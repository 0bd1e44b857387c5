"""A `date-time` or a `time` is kept with its offset, and shown and typed in the person's zone."""

import re
from contextlib import suppress
from datetime import datetime, time

from django.core.exceptions import ValidationError
from django.forms.utils import from_current_timezone
from django.utils import timezone
from django.utils.translation import gettext as _

from workflows.language.data import timestamp_text

KINDS = ("moment", "time")
_DOTTED = re.compile(r"(?<![\d:.])(\d\d?)\.(\d\d)$")  # Python would read 08.05 as 8 o'clock and 0.05 seconds


def shown(kind: str, text: str) -> str:
    """The stored value in the format of the browser's control."""
    with suppress(ValueError, OverflowError):
        moment = _parsed(kind, text)
        local = timezone.localtime(moment).replace(tzinfo=None) if moment.tzinfo else moment
        return (local if kind == "moment" else local.time()).isoformat(
            timespec="seconds" if local.second else "minutes"
        )
    return text


def entered(kind: str, text: str, before: str) -> str:
    """The value to store. The control drops the offset and fraction, so an unedited one keeps its original."""
    if before and shown(kind, text) == shown(kind, before):
        return before
    with suppress(ValueError, OverflowError, ValidationError):
        return _stored(kind, _parsed(kind, text))
    return text


def read(kind: str, text: str) -> str:
    try:
        moment = _parsed(kind, text)
        return text if moment.tzinfo else _stored(kind, moment)
    except ValidationError:
        raise ValueError(_("The clocks change then, so this time comes twice or never. Choose another.")) from None
    except (ValueError, OverflowError):
        examples = {
            "moment": _("Enter a date and a time, like 2030-01-31 09:00."),
            "time": _("Enter a time, like 08:05."),
        }
        raise ValueError(examples[kind]) from None


def _stored(kind: str, moment: datetime) -> str:
    if kind == "moment":
        return timestamp_text(from_current_timezone(moment))
    aware = moment if moment.tzinfo else timezone.make_aware(moment)
    return aware.isoformat().partition("T")[2].replace("+00:00", "Z")


def _parsed(kind: str, text: str) -> datetime:
    """Parses a value. A time of day gets today's date."""
    text = _DOTTED.sub(r"\1:\2", text.strip().upper())
    if kind == "moment":
        return datetime.fromisoformat(text)
    return datetime.combine(timezone.localdate(), time.fromisoformat(f"0{text}" if text[1:2] == ":" else text))
