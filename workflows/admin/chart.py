"""The chart of runs over time. Its measures are percentages, so that it fills any width and its text keeps its size."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.urls import reverse
from django.utils.http import urlencode

from workflows.finding.dashboard import Count
from workflows.finding.run_counts import Bucket
from workflows.finding.runs import OPEN
from workflows.language.data import timestamp_text

# From the bottom up. What went wrong stands on the axis, where a small bar is easiest to compare.
_SERIES = (
    ("Failed", "bad", ("failed",)),
    ("Incident", "stopped", ("incident",)),
    ("Cancelled or terminated", "plain", ("cancelled", "terminated")),
    ("Completed", "good", ("completed",)),
    ("Still open", "busy", tuple(status for status in OPEN if status != "incident")),
)
_LEAST_HEIGHT = 1.5  # so that one failure among thousands still shows
_FILLED = 0.76  # of a column's width
_TICKS = 5


@dataclass(frozen=True)
class Part:
    label: str
    tone: str
    count: Count
    link: str
    y: float = 0
    height: float = 0


def runs_link(**filters: Any) -> str:
    texts = {name: timestamp_text(value) if isinstance(value, datetime) else value for name, value in filters.items()}
    return f"{reverse('admin:workflows_run_changelist')}?{urlencode(texts, doseq=True)}"


def draw(buckets: list[Bucket]) -> dict[str, Any]:
    totals = [sum(bucket.counts.values(), Count(0)) for bucket in buckets]
    top, width = _round_up(max(total.value for total in totals)), 100 / len(buckets)
    columns = [
        {
            "bucket": bucket,
            "total": total,
            "link": runs_link(created_after=bucket.start, created_before=bucket.end),
            "x": round(place * width, 2),
            "bar_x": round((place + (1 - _FILLED) / 2) * width, 2),
            "parts": _stack(bucket, top),
        }
        for place, (bucket, total) in enumerate(zip(buckets, totals, strict=True))
        if total
    ]
    every = math.ceil(len(buckets) / _TICKS)
    return {
        "columns": columns,
        "width": round(width, 2),
        "bar_width": round(width * _FILLED, 2),
        "levels": [(y, f"{top * (100 - y) // 100:,}") for y in (0, 50, 100)],
        "ticks": [(round(place * width, 2), bucket.start) for place, bucket in enumerate(buckets)][::every],
        "total": sum(totals, Count(0)),
        "link": runs_link(created_after=buckets[0].start),
        "legend": [
            Part(label, tone, _sum(buckets, statuses), runs_link(status=statuses, created_after=buckets[0].start))
            for label, tone, statuses in reversed(_SERIES)
        ],
    }


def _stack(bucket: Bucket, top: int) -> list[Part]:
    parts, y = [], 100.0
    for label, tone, statuses in _SERIES:
        if count := _sum([bucket], statuses):
            y -= (height := max(100 * count.value / top, _LEAST_HEIGHT))
            link = runs_link(status=statuses, created_after=bucket.start, created_before=bucket.end)
            parts.append(Part(label, tone, count, link, round(y, 2), round(height, 2)))
    return parts


def _sum(buckets: list[Bucket], statuses: tuple[str, ...]) -> Count:
    return sum((bucket.counts[status] for bucket in buckets for status in statuses), Count(0))


def _round_up(highest: int) -> int:
    """To a number whose half is round too."""
    scale: int = 10 ** (len(str(highest)) - 1)
    return next(top for times in (2, 4, 6, 8, 10) if (top := times * scale) >= highest)
