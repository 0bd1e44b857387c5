"""Where other apps add to the portal's own pages, when Django starts."""

from collections.abc import Callable

from django.http import HttpRequest

from workflows.models import Run

run_panels: list[
    Callable[[HttpRequest, Run], str]
] = []  # each gives a rendered `<section class="sw-card">`, or nothing
