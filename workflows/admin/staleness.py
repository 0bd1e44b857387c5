"""Keeps a stale page from acting on a run that has moved.

A button's address, and then its form, carry the number of the last event that the page showed.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from django.core.exceptions import BadRequest
from django.http import HttpRequest

from workflows.models import Incident, Run
from workflows.runtime import operator_actions

_MOST_EVENTS = 8


def _run_of(row: Any) -> Run | None:
    return row if isinstance(row, Run) else row.run if isinstance(row, Incident) else None


class StaleCheck:
    """Checks whether a row's run has changed since its page was shown. It applies only to runs and incidents."""

    def __init__(self, request: HttpRequest, row: Any) -> None:
        self._run, self._anyway = _run_of(row), "anyway" in request.POST
        seen = request.POST.get("seen") or request.GET.get("seen")
        if seen and not (seen.isascii() and seen.isdecimal() and len(seen) < 10):
            raise BadRequest("`seen` must be the number of an event.")
        self._seen = int(seen) if seen else None

    @staticmethod
    def query(row: Any) -> str:
        return f"?seen={run.last_sequence}" if (run := _run_of(row)) else ""

    def unmoved(self) -> AbstractContextManager[None]:
        """Refuses if the run has changed. After one refusal, `anyway` allows it, for a run that never stands still."""
        if self._run is None:
            return nullcontext()
        return operator_actions.unmoved(self._run.tenant_id, self._run.id, None if self._anyway else self._seen)

    def context(self, row: Any, applies: Callable[[Any], bool]) -> dict[str, Any]:
        """The template's context, with the events since the page was shown, to be read before submitting again."""
        if (run := _run_of(row)) is None:
            return {}
        since = run.events.filter(sequence__gt=self._seen or run.last_sequence, sequence__lte=run.last_sequence)
        return {
            "run": run,
            "missed": list(since.order_by("-sequence")[:_MOST_EVENTS])[::-1],
            "too_late": not applies(row),
        }
