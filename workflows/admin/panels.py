"""The extra cards on a run's page. Each app lists its own in its `extensions.py`."""

from collections.abc import Callable

from django.http import HttpRequest

from workflows.models import Run

# Each returns a rendered `<section class="sw-card">`, or an empty string.
run_panels: list[Callable[[HttpRequest, Run], str]] = []
