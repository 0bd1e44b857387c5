"""The buttons on a run's page."""

from collections.abc import Callable

from workflows.admin.actions import Action
from workflows.engine import events
from workflows.models import Run
from workflows.runtime import orders


def _order(
    name: str, order: type[events.Order], explanation: str, applies: Callable[[Run], bool], *, dangerous: bool = False
) -> Action:
    return Action(
        name,
        explanation,
        lambda member, run, form: orders.give(member.tenant_id, run.id, order(reason=form["reason"]), member.username),
        lambda run: run.ended_at is None and applies(run),
        dangerous=dangerous,
    )


ACTIONS = (
    _order(
        "pause",
        events.Pause,
        "Nothing new starts. What arrives or falls due is kept.",
        lambda run: run.status != "paused",
    ),
    _order(
        "resume",
        events.Resume,
        "The run goes on with whatever arrived meanwhile.",
        lambda run: run.status == "paused",
    ),
    _order(
        "cancel",
        events.Cancel,
        "Live steps are withdrawn, and finished steps that name a compensation are undone.",
        lambda run: True,
        dangerous=True,
    ),
    _order(
        "terminate",
        events.Terminate,
        "The run and its children end at once. Nothing is undone.",
        lambda run: True,
        dangerous=True,
    ),
)
