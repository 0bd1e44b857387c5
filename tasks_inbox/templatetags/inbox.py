"""What the inbox's templates say about times, priorities and events."""

from datetime import datetime, timedelta

from babel.dates import format_timedelta
from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _

from tasks_inbox.pages import wording
from tasks_inbox.pages.selection import HIGH_PRIORITY
from workflows.forms.fields import humanize, outcome_label
from workflows.language.file_format import size_text

_LOW_PRIORITY = 30
_NEAR = timedelta(days=14)

register = template.Library()
for words in (wording.moment, outcome_label, wording.acting, wording.ending, wording.sentence, wording.remark):
    register.filter(words)
for edge in (wording.start_of, wording.end_of, wording.day):
    register.filter(edge)
register.filter(size_text)


@register.filter
def relative(at: datetime, now: datetime) -> SafeString:
    """Like "in 3 hours", with the exact time on hover. A distant time is spelled out."""
    if abs(at - now) > _NEAR:
        text = wording.moment(at)
    elif abs(at - now) < timedelta(minutes=1):
        text = _("in a moment") if at > now else _("just now")
    else:
        # A unit is used from two of it on, so that 47 hours are not one day.
        length = format_timedelta(at - now, granularity="minute", threshold=2, locale="en")
        text = (_("in %(length)s") if at > now else _("%(length)s ago")) % {"length": length}
    return format_html('<time datetime="{}" title="{}">{}</time>', at.isoformat(), wording.moment(at), text)


@register.filter
def priority_badge(priority: int) -> SafeString:
    level, label = "normal", _("Normal")
    if priority >= HIGH_PRIORITY:
        level, label = "high", _("High")
    elif priority <= _LOW_PRIORITY:
        level, label = "low", _("Low")
    hint = _("Priority %(priority)d of 100") % {"priority": priority}
    return format_html('<span class="priority {}" title="{}">{}</span>', level, hint, label)


@register.filter
def labelled_parts(parts: dict[str, str] | None) -> list[tuple[str, str]]:
    return [(humanize(name), value) for name, value in (parts or {}).items()]


@register.filter
def part_values(parts: dict[str, str]) -> str:
    return " · ".join(filter(None, parts.values()))
