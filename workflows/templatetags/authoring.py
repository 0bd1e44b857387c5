"""Small pieces of the pages about workflows and their triggers."""

from datetime import datetime
from zoneinfo import ZoneInfo

from django import template
from django.utils.html import format_html, format_html_join

register = template.Library()


@register.filter
def quoting(message: str) -> str:
    """A message, with what stands between backticks set as code."""
    parts = (
        format_html("<code>{}</code>", part) if place % 2 else part for place, part in enumerate(message.split("`"))
    )
    return format_html_join("", "{}", ((part,) for part in parts))


@register.filter
def wall_clock(at: datetime, timezone: str) -> str:
    return f"{at.astimezone(ZoneInfo(timezone)):%a %Y-%m-%d %H:%M:%S %Z}"
